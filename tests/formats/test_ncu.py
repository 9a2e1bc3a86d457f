import contextlib
import gzip
import random
import sys
from unittest.mock import Mock

import pytest

import perfloom as pf
from tests.support import capped
from tests.support.kernel_reports import details_csv, details_text, loaded, raw_csv

SOLVE = "void solve<float>(float *, int)"
# Separators of thousands and decimal marks: C, en_US, de_DE, fr_FR and de_CH.
LOCALES = [("", "."), (",", "."), (".", ","), ("\u202f", ","), ("'", ".")]


def read(tmp_path, text):
    (tmp_path / "report").write_text(text)
    return pf.read(tmp_path / "report")


def spelled(number, digits, locale):
    return f"{number:,.{digits}f}".translate({ord(","): locale[0], ord("."): locale[1]})


@pytest.mark.parametrize("page", [details_csv, details_text])
@pytest.mark.parametrize("locale", LOCALES)
def test_numbers_in_any_locale(tmp_path, page, locale):
    draw = random.Random(1).randrange
    values = [(draw(1, 10 ** draw(1, 12)), draw(1, 10 ** draw(1, 9)) / 100) for _ in range(200)]
    launches = [
        (
            SOLVE,
            [
                ("Elapsed Cycles", "cycle", spelled(cycles, 0, locale)),
                ("Duration", "us", spelled(time, 2, locale)),
            ],
        )
        for cycles, time in values
    ]
    found = read(tmp_path, page(launches)).launches.select("cycles", "time").rows()
    assert found == [(cycles, pytest.approx(time / 1e6)) for cycles, time in values]


@pytest.mark.parametrize("page", [details_csv, details_text])
def test_units_labels_and_sentences(tmp_path, page):
    first = [
        ("Memory Throughput", "%", "61.50"),
        ("Duration", "msecond", "2.00"),
        ("Memory Throughput", "Gbyte/second", "500.00"),
        ("Static Shared Memory Per Block", "Kbyte/block", "4.10"),
        "It has uncoalesced accesses resulting in a total of 600 excessive sectors (75% of the total 800 "
        "sectors).",
    ]
    old = [("SOL FB", "%", "12.00"), ("Duration", "ns", "3,000"), ("Waves Per SM", "", "0.25")]
    kernels = read(
        tmp_path, 'step 1 of "3\n==PROF== Connected\n' + page([(SOLVE, first), ("pack", old), ("pack", old)])
    )
    columns = ("memory_load", "dram_bytes", "shared_bytes", "global_waste", "dram_load", "waves", "blocks")
    assert kernels.launches.select(columns).rows()[:2] == [
        pytest.approx((0.615, 1e9, 4100, 0.75, None, None, 40000)),
        pytest.approx((None, None, None, None, 0.12, 0.25, 40000)),
    ]
    assert pf.analysis.top(kernels).rows.select("name", "exclusive").rows() == [
        (SOLVE, 2e-3),
        ("pack", pytest.approx(6e-6)),
    ]


def test_a_lone_store_is_not_taken_for_waste_where_the_source_was_checked(tmp_path):
    remark = "The pattern for global stores is poor. On average, only 4.0 of the 32 bytes are used."
    checked = [("Branch Instructions", "inst", "12"), remark]
    kernels = read(tmp_path, details_csv([("a", checked), ("b", [("Duration", "us", "5"), remark])]))
    assert kernels.launches["global_waste"].to_list() == [0, pytest.approx(0.25 * 28 / 32)]


def test_results_after_much_progress(tmp_path):
    progress = '==PROF== Profiling "solve": 0%....50%....100% - 9 passes\n' * 3000
    for page in (details_csv, details_text):
        assert read(tmp_path, progress + page([(SOLVE, [("Duration", "us", "5.00")])])).total(
            "time"
        ) == pytest.approx(5e-6)


def test_runs_appended_to_one_file(tmp_path):
    page = raw_csv([(SOLVE, loaded(10))])
    assert read(tmp_path, f"{page}done\n{page}").total("launches") == 2


def test_a_summary_counts_its_invocations(tmp_path):
    header = (
        '"Process ID","Kernel Name","Invocations","Metric Name","Metric Unit","Minimum","Maximum","Average"\n'
    )
    table = read(tmp_path, header + '"4","solve","30","Duration","us","1.00","3.00","2.00"\n')
    text = read(
        tmp_path,
        "  solve (9, 1, 1)x(64, 1, 1), Device 0, CC 9.0, Invocations 30\n    Section: Speed\n    ------\n"
        "    Metric Name Metric Unit Minimum Maximum Average\n    Duration us 1.00 3.00 2.00\n    ------\n",
    )
    for kernels in (table, text):
        assert (kernels.total("launches"), kernels.total("time")) == (30, pytest.approx(60e-6))


def test_the_innermost_range_is_the_label(tmp_path, cli):
    ranges = (
        '7  ""<default domain>:main:none:none:none:none:none:none""  '
        '""app:Heat::flux:none:none:RGB:0xff:ASCII:Heat::flux"" '
    )
    header = "ID,Process ID,thread Domain:Push/Pop_Range:Msg,Kernel Name,Metric Name,Metric Unit,Metric Value"
    read(tmp_path, f'{header}\n"0","7","{ranges}","solve(int)","Duration","us","9"\n')
    assert cli("top", tmp_path, "--json").json["rows"][0]["short_name"] == "solve [Heat::flux]"
    for command in (["top"], ["report"], ["gpu", "diagnose"]):
        assert "solve [Heat::flux]" in cli(*command, tmp_path).out


def test_without_durations_there_is_no_time(tmp_path):
    kernels = read(tmp_path, raw_csv([(SOLVE, {"smsp__inst_executed.sum": 5})]))
    assert [metric.name for metric in kernels.metrics] == ["launches", "instructions"]
    assert kernels.warnings == ("the duration of 1 kernel run is unknown",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (details_csv([]), "holds no kernels"),
        (raw_csv([]), "holds no kernels"),
        ("==PROF== Connected\n==WARNING== No kernels were profiled.\n", "said: No kernels were profiled"),
        (details_csv([(SOLVE, [("Duration", "us", "12.50")])])[:-4], "cut short"),
        (details_csv([(SOLVE, [("Duration", "us", "fast")])]), "'fast' of Duration is not a number"),
        (details_csv([(SOLVE, [("Duration", "us", "-4.00")])]), "negative duration"),
        (details_csv([(SOLVE, [("Duration", "fortnight", "4.00")])]), "unit 'fortnight'"),
        (details_csv([(SOLVE, [("Duration", "us", "1e308")])]), "'1e308' of Duration is out of range"),
        (
            "Kernel Name,Invocations,Metric Name\nsolve,many,Duration\n",
            "'many' is not a number of invocations",
        ),
        (details_csv([]) * 10_001, "10,001 runs, and the limit is 10,000"),
        ("==PROF== Connected\n==PROF== Report: run.ncu-rep\n", "only Nsight Compute's progress"),
    ],
    ids=range(11),
)
def test_bad_reports(tmp_path, cli, text, cause):
    (tmp_path / "report").write_text(text)
    line = cli("gpu", "diagnose", tmp_path / "report").refusal()
    assert cause in line and "report" in line


def test_text_that_ends_within_a_number_drops_it(tmp_path):
    text = details_text([("a", [("Duration", "us", "5.00")]), ("b", [("Duration", "us", "125.00")])])
    kernels = read(tmp_path, text[: text.index("125") + 2])
    assert kernels.launches["time"].to_list() == [pytest.approx(5e-6), None]
    assert "cut short" in kernels.warnings[0]


@pytest.mark.parametrize("page", [details_csv, details_text, raw_csv])
def test_a_report_that_ends_anywhere_gives_no_wrong_time(tmp_path, page):
    values = {"gpu__time_duration.sum": 125.75} if page is raw_csv else [("Duration", "us", "125.75")]
    text = page([("first", values), ("second", values)])
    for end in range(len(text) - 90, len(text), 3):
        with contextlib.suppress(pf.InputError):
            times = read(tmp_path, text[:end]).launches["time"].drop_nulls().to_list()
            assert times == pytest.approx([125.75e-6] * len(times))


def test_the_binary_report_says_what_to_install(tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    (tmp_path / "run.gz").write_bytes(gzip.compress(b"NVR\0\2\0\0\0"))
    assert "'.[ncu]'" in cli("info", tmp_path / "run.gz").refusal()


def test_tables_of_other_things_are_no_kernels(tmp_path):
    """As --print-details all has them."""
    *first, last = details_csv([(SOLVE, [("Duration", "us", "5.00"), ("# SMs", "SM", "56")])]).splitlines(
        True
    )
    numa = '"GPU ID","GPU Name","NUMA ID","CPU Affinity","NUMA ID by Memory"\n"0","P620","0","0-15","0"\n'
    kernels = read(tmp_path, "".join([*first, numa, last]))
    assert kernels.launches.select("name", "processors").rows() == [(SOLVE, 56)]


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_headings_in_any_case(tmp_path, case):
    header, rows = raw_csv([(SOLVE, loaded(10))]).split("\n", 1)
    assert read(tmp_path, f"{case(header)}\n{rows}").total("time") == pytest.approx(1e-5)


def test_a_summary_in_french_from_processes_without_names(tmp_path):
    summary = (
        "[{}]  @node\n  solve (9, 1, 1)x(64, 1, 1), Device 0, CC 9.0, Invocations 2\n    Section: Speed\n"
        "    Metric Name Metric Unit Minimum Maximum Average\n"
        "    Duration ns 1\u202f000,00 3\u202f500,00 2\u202f250,00\n\n"
    )
    kernels = read(tmp_path, summary.format(7) + summary.format(8))
    assert (kernels.ranks, kernels.total("time")) == (2, pytest.approx(9e-6))


def test_a_series_with_a_device_name_on_two_lines(tmp_path):
    rows = [("device__attribute_display_name", "", "GeForce RTX"), ("", "", "3070")]
    kernels = read(tmp_path, details_text([(SOLVE, rows)]).replace("Stream 7", "Stream 7, Series ID 1"))
    assert (kernels.launches["name"][0], kernels.metadata["device"]) == (SOLVE, "GeForce RTX 3070")


def test_a_wide_header_over_short_rows_is_refused(tmp_path):
    (tmp_path / "wide").write_text("Process ID,Kernel Name" + ",x" * 20_000 + "\n1" * 200_000)
    assert "far fewer cells" in capped.refusal("info", tmp_path / "wide")


def test_a_launch_whose_line_is_spoilt_is_not_lost_in_silence(tmp_path):
    text = details_text([("a", [("Duration", "us", "5.00")]), ("b", [("# SMs", "SM", "56")])])
    kernels = read(tmp_path, "Str".join(text.rsplit("Stream", 1)))
    assert kernels.launches["name", "processors"].rows() == [("a", None)]
    assert kernels.warnings == ("left out: 1 kernel run without a line that names it",)


def test_a_launch_whose_line_is_broken_after_the_name(tmp_path):
    text = details_text([(name, [("Duration", "us", "5.00")]) for name in (SOLVE, "pack")])
    kernels = read(tmp_path, text.replace(" (40000", "\n  (40000"))
    assert kernels.launches["name", "blocks"].rows() == [(SOLVE, 40000), ("pack", 40000)]
    kernels = read(tmp_path, text.replace("pack", ""))
    assert kernels.launches["name"].to_list() == [SOLVE] and "left out: 1" in kernels.warnings[0]


def test_rows_that_were_picked_from_their_table(tmp_path):
    text = details_text([(SOLVE, [("Duration", "us", "5.00"), ("Waves Per SM", "", "0.25")])])
    picked = "".join(line for line in text.splitlines(True) if "---" not in line)
    kernels = read(tmp_path, picked + "Duration 12\n")  # the program's own line
    assert kernels.launches["time", "waves"].rows() == [pytest.approx((5e-6, 0.25))]
    summary = "solve (9, 1, 1)x(64, 1, 1), Invocations 3\nSection: Speed\nDuration us 1.00 3.00 2.00\n"
    assert read(tmp_path, summary).total("time") == pytest.approx(6e-6)


def test_waste_is_weighted_by_the_sectors_of_loads_and_stores(tmp_path):
    used = "smsp__sass_average_data_bytes_per_sector_mem_global_op_{}.pct"
    metrics = {used.format("ld"): 100, used.format("st"): 12.5}
    for way, sectors in (("ld", 400), ("st", 3200)):
        metrics[f"l1tex__t_sectors_pipe_lsu_mem_global_op_{way}.sum"] = sectors
        metrics[f"l1tex__t_requests_pipe_lsu_mem_global_op_{way}.sum"] = 100
    waste = read(tmp_path, raw_csv([(SOLVE, metrics)])).launches["global_waste"][0]
    assert waste == pytest.approx(2800 / 3600)


def test_a_binary_report_without_units(tmp_path, monkeypatch):
    values = {"gpu__time_duration": 2500.0, "sm__maximum_warps_per_active_cycle_pct": 25.0}
    metrics = {
        name: Mock(**{"value.return_value": it, "unit.return_value": ""}) for name, it in values.items()
    }
    action = Mock(metric_by_name=metrics.get, **{"name.return_value": SOLVE, "nvtx_state.return_value": None})
    monkeypatch.setitem(sys.modules, "ncu_report", Mock())
    monkeypatch.setattr("perfloom.formats.ncu.report._actions", lambda _: [action])
    assert read(tmp_path, "NVR\0").launches["time", "occupancy_limit"].rows() == [
        pytest.approx((2.5e-6, 0.25))
    ]


def test_the_summary_of_older_versions(tmp_path):
    text = (
        f"  {SOLVE}, Block Size 128, Grid Size 9, Device 0, 4 invocations \n    Section: Speed\n"
        "    Metric Name            Metric Unit Minimum  Maximum  Average \n    ------ ------\n"
        "    gpu__time_duration.sum msecond     1.000000 3.000000 2.500000\n\n"
    )
    table = (
        "Kernel Name,Block Size,Grid Size,Invocations,Metric Name,Metric Unit,Average\n"
        f'"{SOLVE}",128,9,4,gpu__time_duration.sum,msecond,2.500000\n'
    )
    for page in (text, table):
        launches = read(tmp_path, page).launches["name", "count", "time", "blocks", "block_threads"]
        assert launches.rows() == [(SOLVE, 4, 2.5e-3, 9, 128)]
