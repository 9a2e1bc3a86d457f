"""The CSV trace reports of `nsys stats`. Pipit's Nsight CSV is one of them."""

import re
from pathlib import Path

from perfloom.formats.nsight.sections import find_headers
from perfloom.formats.source import Source
from perfloom.model.trace import Trace

# `nsys stats -o RUN` writes RUN_REPORT.csv for each report, or RUN_REPORT_ARGUMENTS.csv.
_FILE_NAME = re.compile(r"(.*?)_?(?:cuda|gpu|nvtx|mpi|kern)[a-z_]*trace[-\w]*\.[ct]sv(?:\.\w+)?")


def sniff(source: Source) -> bool:
    return any(find_headers(source.head_text))


def read(source: Source) -> Trace:
    from perfloom.formats.nsight.report_events import read_reports

    return read_reports([source])


def sniff_folder(folder: Path) -> bool:
    reports = _reports(folder)
    kinds = {next(find_headers(source.head_text)).report for source in reports}
    return len(kinds) == len(reports) > 1 and len(set(reports.values())) == 1


def read_folder(folder: Path) -> Trace:
    from perfloom.formats.nsight.report_events import read_reports

    return read_reports(list(_reports(folder)))


def _reports(folder: Path) -> dict[Source, str]:
    """Each with the name of its run."""
    named = {Source(path): _FILE_NAME.fullmatch(path.name) for path in sorted(folder.glob("[!.]*trace*.*"))}
    return {
        source: found[1]
        for source, found in named.items()
        if found and source.path.is_file() and sniff(source)
    }
