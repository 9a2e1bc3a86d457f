"""Builds one loop's variants in a scratch folder, checks them and times them."""

import os
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Literal

import numpy as np

from perfloom import process
from perfloom._native.arrays import Floats
from perfloom.openmp.collect.driver import driver
from perfloom.openmp.collect.probing import difference, outputs_of, probed
from perfloom.openmp.collect.toolchain import Toolchain, usable_cpus
from perfloom.openmp.frontend import Flags, Unit
from perfloom.openmp.frontend.flags import words
from perfloom.openmp.variants.kinds import KINDS
from perfloom.openmp.variants.obstacle import Obstacle
from perfloom.openmp.variants.planning import Planned, Variant
from perfloom.scratch import scratch_folder

_HOST, _CPU_DEVICE, _GPU = range(3)
_SUFFIXES = {"c": ".c", "c++": ".cpp"}
_EMPTY_PROGRAM = b"int perfloom_enter(void);\nint main(void) { return !perfloom_enter(); }\n"
_ERROR = re.compile(r"(?m)^.*(?:\berror\b|undefined reference).*")


@dataclass(frozen=True)
class Measurement:
    # checked: it is right, but on a device that is no GPU, so it has no time
    status: Literal["timed", "checked", "no_gpu", "wrong", "failed"]
    time_us: float | None = None  # of one entry of the loop: the median of the repeats
    least_us: float | None = None
    most_us: float | None = None
    cause: str | None = None


@dataclass(frozen=True)
class _Run:
    entries: int
    time_us: float
    place: int
    values: Floats


class Workshop:
    def __init__(self, folder: Path, toolchain: Toolchain) -> None:
        self.toolchain, self._folder = toolchain, folder
        self._probe = cache(self._build_probe)
        self.missing_device = cache(self._missing_device)

    def build(self, name: str, source: bytes, language: str, flags: Sequence[str], *, on_gpu: bool) -> Path:
        path, program = self._folder / f"{name}{_SUFFIXES[language]}", self._folder / name
        path.write_bytes(source)
        rest: list[process.Word] = [path, self._probe(language, on_gpu), *flags, "-lm"]
        self._compile(language, on_gpu, [*rest, "-o", program])
        return program

    def _build_probe(self, language: str, on_gpu: bool) -> Path:
        path = self._folder / f"probe{_SUFFIXES[language]}"
        path.write_bytes((resources.files(__package__) / "probe.c").read_bytes())
        built = self._folder / f"probe-{language}-{on_gpu}.o"
        self._compile(language, on_gpu, [*["-DPERFLOOM_OFFLOAD"] * on_gpu, "-c", path, "-o", built])
        return built

    def _compile(self, language: str, on_gpu: bool, rest: Sequence[process.Word]) -> None:
        command = self.toolchain.command(language, on_gpu=on_gpu)
        done = process.run([*command, *rest], env={**os.environ, "LC_ALL": "C"})
        if done.status:
            first = _ERROR.search(done.output.replace(f"{self._folder}/", ""))
            raise Obstacle(f"{command[0]} fails{f': {first[0].strip()}' if first else done.last_words}")

    def run(self, program: Path, settings: Mapping[str, object], *, on_gpu: bool) -> _Run:
        report, values = self._folder / "report", self._folder / "values"
        report.unlink(missing_ok=True)
        named = {"host_threads": 1, **settings, "report": report, "values": values}
        env = {**os.environ, **{f"PERFLOOM_{name.upper()}": str(it) for name, it in named.items()}}
        if on_gpu:
            env["OMP_TARGET_OFFLOAD"] = "MANDATORY"
        command = [str(program), *words(self.toolchain.arguments)]
        try:
            process.run(command, env=env, timeout=self.toolchain.timeout).check("the program")
        except process.ProgramError as error:
            raise Obstacle(str(error)) from None
        if not report.exists():
            raise Obstacle("the program ends without running the loop")
        entries, nanoseconds, place = map(int, report.read_text().split())
        return _Run(entries, nanoseconds / 1e3, place, np.fromfile(values))

    def _missing_device(self, language: str) -> str | None:
        """Why target regions run on no device."""
        try:
            program = self.build("device", _EMPTY_PROGRAM, language, (), on_gpu=True)
            is_missing = self.run(program, {}, on_gpu=True).place == _HOST
        except Obstacle as obstacle:
            return f"no device can be used: {obstacle}"
        return (
            "target regions fall back to the host; give a GPU's flags with --offload" if is_missing else None
        )


@contextmanager
def workshop(toolchain: Toolchain) -> Iterator[Workshop]:
    with scratch_folder() as folder:
        yield Workshop(folder, toolchain)


class Bench:
    """Making one runs the serial loop, and raises `Obstacle` if that cannot be done."""

    def __init__(self, shop: Workshop, planned: Planned, flags: Flags, sizes: Mapping[str, int]) -> None:
        self._shop, self._planned, self._unit = shop, planned, planned.loop.unit
        loop, path = planned.loop, self._unit.path
        assert loop.node.function
        if loop.data == "device" or loop.existing.resident:
            raise Obstacle("its data is on the device, where the serial loop cannot check it")
        has_main = any(it.name == "main" for it in self._unit.functions) or _links_main(shop.toolchain)
        self._driver = b"" if has_main else driver(loop.node.function, sizes, loop.lengths)
        self._flags = [f"-I{path.absolute().parent}", *with_sizes(flags, self._unit, sizes).arguments(path)]
        self._flags += words(shop.toolchain.link)
        self._outputs = outputs_of(loop)
        self._program = cache(self._build)
        self._serial = shop.run(self._program(None, False, False), {}, on_gpu=False)

    def serial(self) -> Measurement:
        program, settings = self._program(None, False, False), {"entries": self._serial.entries}
        more = (
            self._shop.run(program, settings, on_gpu=False) for _ in range(self._shop.toolchain.repeats - 1)
        )
        return _timed([self._serial.time_us, *(it.time_us for it in more)])

    def measure(self, variant: Variant) -> Measurement:
        on_gpu = KINDS[variant.kind].on_gpu
        if on_gpu and (cause := self._shop.missing_device(self._unit.language)):
            return Measurement("no_gpu", cause=cause)
        threads = variant.threads or (None if on_gpu else usable_cpus())
        settings = {"entries": self._serial.entries, "teams": variant.teams or 0, "threads": threads or 0}
        settings["host_threads"] = 1 if on_gpu else settings["threads"]
        times = []
        for _ in range(self._shop.toolchain.repeats):
            try:
                program = self._program(variant.kind, bool(variant.teams), bool(threads))
                run = self._shop.run(program, settings, on_gpu=on_gpu)
            except Obstacle as obstacle:
                return Measurement("failed", cause=str(obstacle))
            if cause := difference(self._outputs, self._serial.values, run.values, self._shop.toolchain.rtol):
                return Measurement("wrong", cause=cause)
            if on_gpu and run.place == _CPU_DEVICE:
                return Measurement("checked", cause="the results are right, but the device is no GPU")
            if on_gpu and run.place != _GPU:
                return Measurement("no_gpu", cause="it fell back to the host")
            times.append(run.time_us)
        return _timed(times)

    def _build(self, kind: str | None, has_teams: bool, has_threads: bool) -> Path:
        """The counts are read at run time, so that one build serves all."""
        counts = ("perfloom_teams" if has_teams else None, "perfloom_threads" if has_threads else None)
        directives = self._planned.recipes[kind].directives(*counts) if kind else ()
        source = probed(self._planned.loop, self._outputs, directives) + self._driver
        on_gpu = kind is not None and KINDS[kind].on_gpu
        name = f"{kind or 'serial'}{'_teams' * has_teams}{'_threads' * has_threads}"
        return self._shop.build(name, source, self._unit.language, self._flags, on_gpu=on_gpu)


def with_sizes(flags: Flags, unit: Unit, sizes: Mapping[str, int]) -> Flags:
    """With those of the sizes that the unit has as macros."""
    return flags.with_macros({name: it for name, it in sizes.items() if name in unit.macros.definitions})


def _links_main(toolchain: Toolchain) -> bool:
    """An object has the name in its table of symbols, and a source in its text."""
    files = (Path(it) for it in words(toolchain.link) if not it.startswith("-") and Path(it).is_file())
    return any(re.search(rb"\0main\0|\bint\s+main\s*\(", it.read_bytes()) for it in files)


def _timed(times: list[float]) -> Measurement:
    return Measurement("timed", statistics.median(times), min(times), max(times))
