"""Fuzzing. `python -m tests.fuzz` is guided by coverage; `test_seeded.py` is the quick version.

A target is a function in a module of `targets`. It writes samples into a folder and yields their paths. One
file of a sample is changed at a time, and the sample is parsed. Anything but a result or a `PerfloomError` is
a failure, NumPy's warnings of overflow and invalid values included.
"""

import importlib
import pkgutil
import tempfile
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import perfloom as pf  # lazy, so nothing is loaded before coverage is on

_TARGETS = {}


def read_and_report(path):
    """What reads must also be fit for the analyses."""
    data = pf.read(path)
    pf.analysis.info(data)
    pf.analysis.top(data)
    pf.diagnose.run(data)


@dataclass(frozen=True)
class Target:
    name: str
    write_samples: Callable[[Path], Iterable[Path]]
    parse: Callable[[Path], object]
    native: bool  # it reaches a decoder of the native core, so it is run under the sanitizers


def target(parse=read_and_report, *, native=False):
    def register(write_samples):
        name = write_samples.__name__
        assert name not in _TARGETS, f"two targets are named {name}"
        _TARGETS[name] = Target(name, write_samples, parse, native)
        return write_samples

    return register


def all_targets():
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("targets"))]):
        importlib.import_module(f"{__name__}.targets.{module.name}")
    return dict(_TARGETS)


def scratch_folder():
    """In memory where that can be had, since every trial writes a file."""
    return tempfile.TemporaryDirectory(prefix="fuzz-", dir="/dev/shm" if Path("/dev/shm").is_dir() else None)


class Trials:
    """An input is one byte that chooses a file of a sample, and then that file's new content."""

    def __init__(self, target, samples):
        self._parse = target.parse
        self.samples = [Path(sample) for sample in samples]
        self._slots = [
            (sample, file, file.read_bytes())
            for sample in self.samples
            for file in (sorted(filter(Path.is_file, sample.rglob("*"))) if sample.is_dir() else [sample])
        ][:256]

    @property
    def seeds(self):
        return [bytes([number]) + content for number, (_, _, content) in enumerate(self._slots)]

    def file_of(self, data):
        return self._slots[data[0] % len(self._slots)][1]

    def run(self, data):
        """Whether the input was accepted."""
        sample, file, original = self._slots[data[0] % len(self._slots)]
        _replace(file, data[1:])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                self._parse(sample)
        except pf.PerfloomError:
            return False
        finally:
            _replace(file, original)
        return True


def _replace(file, content):
    # A new file, since a reader may still have the old one mapped.
    file.unlink()
    file.write_bytes(content)
