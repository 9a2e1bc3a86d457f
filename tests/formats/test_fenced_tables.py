"""Tables that were pasted into Markdown."""

import pytest

import perfloom as pf
from tests.support.counters import FORMS, LIKWID, LIKWID_CSV
from tests.support.gpu import spans_of
from tests.support.kernel_reports import details_csv, details_text, loaded, raw_csv
from tests.support.nsight import GPU
from tests.support.rocprof import STATISTICS, TIMES

ROWS = [(name, [("Duration", "us", "5.00")]) for name in ("solve", "pack")]


def launches(path):
    kernels = pf.read(path)
    return kernels.launches.rows(), kernels.warnings


def spans(path):
    return spans_of(pf.read(path))


def counts(path):
    counters = pf.read_counters(path)
    return dict(counters.totals), counters.elapsed, counters.warnings


TABLES = {
    "ncu details": (details_csv(ROWS), launches),
    "ncu details without quotes": (details_csv(ROWS).replace(", 1, 1", "").replace('"', ""), launches),
    "ncu text": (details_text(ROWS), launches),
    "ncu raw": (raw_csv([("solve", loaded())]), launches),
    "rocprof": (TIMES, launches),
    "rocprof statistics": (STATISTICS, launches),
    "nsys": (GPU, spans),
    "perf stat": (FORMS["C"], counts),
    "LIKWID": (LIKWID, counts),
    "LIKWID as CSV": (LIKWID_CSV, counts),
}


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize("form", TABLES)
def test_a_fence_changes_nothing(tmp_path, form, end):
    text, read = TABLES[form]
    (tmp_path / "plain").write_text(text)
    (tmp_path / "notes.md").write_text(f"# Before the fix\n\n```text\n{text.rstrip()}\n```{end}")
    assert read(tmp_path / "notes.md") == read(tmp_path / "plain")
