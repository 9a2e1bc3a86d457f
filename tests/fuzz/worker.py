"""Fuzzes one target in this process, under the options that `__main__` passes as JSON."""

import hashlib
import json
import os
import random
import resource
import shutil
import signal
import sys
import time
import traceback
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path

import atheris

from tests.fuzz import Trials, all_targets, sanitizers
from tests.fuzz.mutations import mutate

_HANG_SECONDS = 10
_MEMORY = 4 * 2**30


class Hang(BaseException):
    pass


def _raise_hang(*_):
    raise Hang(f"over {_HANG_SECONDS} s of CPU time")


class _SourceFinder:
    """An editable install wraps each loader, and atheris then sees no coverage."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        in_python = name.startswith("perfloom.") and not name.startswith("perfloom._native")
        return PathFinder.find_spec(name, path) if in_python else None


class Campaign:
    """Goes on past a failure, and keeps the shortest input of each kind."""

    def __init__(self, trials, kept, seconds, most_trials):
        self._trials, self._kept, self._seconds, self._most_trials = trials, kept, seconds, most_trials
        self._failures = {}
        self._count = self._accepted = 0
        self._start = time.process_time()

    def step(self, data):
        if data:
            self.attempt(data)
        if time.process_time() - self._start >= self._seconds or self._count == self._most_trials:
            self.end()

    def attempt(self, data):
        self._count += 1
        signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
        try:
            self._accepted += self._trials.run(data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in Polars is no `Exception`
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._keep(data, error)
        signal.setitimer(signal.ITIMER_PROF, 0)

    def _keep(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "/perfloom/" in frame.filename] or frames
        places = [f"{frame.filename.rpartition('/perfloom/')[2]}:{frame.lineno}" for frame in own[::-1][:3]]
        kind = f"{type(error).__name__} at {' < '.join(places)}"
        if kind not in self._failures or len(data) < self._failures[kind][0]:
            path = self._kept / "failures" / hashlib.sha1(kind.encode()).hexdigest()[:8]
            path.write_bytes(data)
            where = f"{path}, which after its first byte is {self._trials.file_of(data).name}"
            self._failures[kind] = (len(data), f"{str(error)[:200]!r}\n      {where}")

    def end(self):
        seconds = time.process_time() - self._start
        with (self._kept / "seconds").open("a+") as record:
            print(seconds, file=record)
            record.seek(0)
            total = sum(map(float, record))
        print(
            f"{self._kept.name}: {self._count} inputs, {self._accepted} accepted, "
            f"{seconds:.0f} s of CPU time ({total:.0f} s in all), {len(self._failures)} kinds of failure"
        )
        for kind, (_, detail) in self._failures.items():
            print(f"  {kind}: {detail}")
        sys.stdout.flush()
        os._exit(1 if self._failures else 0)  # libFuzzer has no other way out


def _mutate(seeds, data, longest, seed):
    chance = random.Random(seed)
    # The files of one sample have equal coverage, so libFuzzer keeps only the shortest as a seed.
    if not data or chance.random() < 0.15:
        data = chance.choice(seeds)
    slot, content = data[:1], data[1:]
    guided = chance.random() < 0.5
    return (slot + (atheris.Mutate(content, longest - 1) if guided else mutate(content, chance)))[:longest]


def _copies(paths, folder):
    for number, path in enumerate(map(Path, paths)):
        copy = folder / f"given-{number}" / path.name
        copy.parent.mkdir()
        yield shutil.copytree(path, copy) if path.is_dir() else shutil.copyfile(path, copy)


def main(name, kept, scratch, seconds, trials, sanitize, replay, sample):
    kept, scratch = Path(kept), Path(scratch)
    if sanitize:
        sanitizers.use()
        # Compilers and profilers that make samples must not load the runtime.
        del os.environ["LD_PRELOAD"]
    else:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    signal.signal(signal.SIGPROF, _raise_hang)
    from perfloom import set_jobs

    set_jobs(1)
    target = all_targets()[name]
    inputs = Trials(target, [*target.write_samples(scratch), *_copies(sample, scratch)])
    for each in inputs.samples:
        target.parse(each)
    for number, seed in enumerate(inputs.seeds):
        (kept / "inputs" / f"seed-{number}").write_bytes(seed)
    campaign = Campaign(inputs, kept, seconds, trials)
    for failure in sorted((kept / "failures").iterdir()):
        data = failure.read_bytes()
        failure.unlink()
        campaign.attempt(data)
    if replay:
        campaign.end()
    flags = {
        "max_len": 2 * max(map(len, inputs.seeds)) + 8192,
        "artifact_prefix": f"{kept / 'failures'}/",
        "timeout": 120,
        "report_slow_units": 120,
        "rss_limit_mb": _MEMORY >> 20,
        "seed": 1 if trials else 0,
    }
    words = [name, str(kept / "inputs"), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(words, campaign.step, custom_mutator=partial(_mutate, inputs.seeds))
    atheris.Fuzz()


if __name__ == "__main__":
    sys.meta_path.insert(0, _SourceFinder)
    # perfloom imports lazily, so the hook stays on throughout.
    with atheris.instrument_imports(include=["perfloom"]):
        main(**json.loads(sys.argv[1]))
