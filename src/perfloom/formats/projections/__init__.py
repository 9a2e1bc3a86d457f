"""Charm++'s Projections traces: names in NAME.sts, and a log NAME.N.log for each processor."""

import re
from pathlib import Path

from perfloom.errors import InvalidDataError
from perfloom.formats.projections.messages import Routes
from perfloom.formats.projections.parts import LogLoader
from perfloom.formats.projections.symbols import Symbols
from perfloom.formats.source import Source
from perfloom.model import units
from perfloom.model.locations import location_table
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace

_SIGNATURE = re.compile(r"^(?:PROJECTIONS_ID\b|VERSION [\d.]+\s+MACHINE )", re.MULTILINE)
_LOG_NAME = re.compile(r"(.*)\.(\d{1,9})\.log")


def sniff(source: Source) -> bool:
    # The summary mode writes such a file too, and no logs.
    return bool(_SIGNATURE.search(source.head_text, 0, 4096)) and not source.plain_path.name.endswith(
        ".sum.sts"
    )


def sniff_folder(folder: Path) -> bool:
    return len(_symbol_files(folder)) == 1


def read_folder(folder: Path) -> Trace:
    return read(_symbol_files(folder)[0])


def read(source: Source) -> Trace:
    symbols = Symbols(source.text())
    logs = _find_logs(source, symbols.processors)
    missing, ranks = symbols.processors - len(logs), units.format_ranks(logs)
    warning = f"{missing:,} of {symbols.processors:,} logs are missing; those of {ranks} are read"
    return Trace(
        frames=symbols.frames,
        locations=location_table(list(logs)),
        load=LogLoader(symbols, list(logs.items()), Routes(logs, symbols.processors)),
        counters=symbols.counters,
        origin=Origin(metadata=symbols.metadata, warnings=(warning,) if missing else ()),
    )


def _symbol_files(folder: Path) -> list[Source]:
    sources = (Source(path) for path in folder.glob("*.sts*") if path.is_file())
    return [source for source in sources if sniff(source)]


def _find_logs(symbols: Source, processors: int) -> dict[int, Path]:
    """By processor. With +trace-subdirs they lie in folders NAME.projdir.N."""
    folder, name = symbols.path.parent, symbols.plain_path.stem
    runs: dict[str, dict[int, Path]] = {}
    for path in sorted([*folder.iterdir(), *folder.glob("*.projdir.*/*")], reverse=True):
        found = _LOG_NAME.fullmatch(Source(path).plain_path.name)
        if found and int(found[2]) < processors and path.is_file():
            runs.setdefault(found[1], {})[int(found[2])] = path
    if name not in runs and len(runs) == 1 and not Source.find(folder / f"{next(iter(runs))}.sts"):
        name = next(iter(runs))  # the .sts file alone was renamed
    if name not in runs:
        raise InvalidDataError(
            f"its logs are missing; they are named {name}.0.log or {name}.0.log.gz and so on"
        )
    return dict(sorted(runs[name].items()))
