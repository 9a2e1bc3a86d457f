"""The CSV files of rocprof, rocprofv2, rocprofv3 and rocprof-compute, alone or as the folder of one run."""

import os
import re
from contextlib import suppress
from pathlib import Path

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.rocprof.headers import Header, header_of
from perfloom.formats.source import Source
from perfloom.model.kernels import Kernels

_CSV = re.compile(r"[^.].*\.[ct]sv(?:\.(?:gz|xz|bz2))?")
_MOST_FILES = 64


def sniff(source: Source) -> bool:
    header = header_of(source)
    return header is not None and header.holds_kernels


def read(source: Source) -> Kernels:
    from perfloom.formats.rocprof.assembly import read_run

    return read_run([source], _files(source.path.parent))


def sniff_folder(folder: Path) -> bool:
    """Files are passes over one run if they share a kernel, and no two of them measure the same."""
    if Source.find(folder / "pmc_perf.csv"):
        return bool(_passes(folder, _files(folder)))
    headers = [header for header in _files(folder).values() if header.holds_kernels]
    return (
        len({header.measured for header in headers}) == len(headers) > 1
        and len({header.process for header in headers if header.kind == "counters"} - {None}) < 2
        and all(headers[0].names & header.names for header in headers)
    )


def read_folder(folder: Path) -> Kernels:
    from perfloom.formats.rocprof.assembly import read_run

    files = _files(folder)
    if not (passes := _passes(folder, files)):
        raise InvalidDataError("it holds no kernels")
    return read_run(passes, files)


def _files(folder: Path) -> dict[Source, Header]:
    names = sorted(filter(_CSV.fullmatch, os.listdir(folder)))  # noqa: PTH208 (a folder may have thousands)
    if len(names) > _MOST_FILES:  # not one run, so only what describes the device is of use
        names = [name for name in names if name.startswith("pmc_perf.csv")] + [
            name for name in names if "sysinfo" in name or "agent_info" in name
        ][:1]
    files = {}
    for source in (Source(folder / name) for name in names):
        with suppress(InputError):  # a neighbour that cannot be read is met again on its own
            if source.path.is_file() and (header := header_of(source)):
                files[source] = header
    return files


def _passes(folder: Path, files: dict[Source, Header]) -> list[Source]:
    """rocprof-compute keeps each pass beside the file in which it has joined them."""
    sources = [source for source, header in files.items() if header.holds_kernels]
    joined = [source for source in sources if source.plain_path == folder / "pmc_perf.csv"]
    if joined and "start" not in files[joined[0]].ours:
        joined += [source for source in sources if source.plain_path.name == "timestamps.csv"]
    return joined or sources
