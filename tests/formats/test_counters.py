import re
import subprocess

import pytest

import perfloom as pf
from tests.support import need_program, skip_unless_in_ci
from tests.support.counters import FORMS, LIKWID, LIKWID_CSV


@pytest.fixture
def read(tmp_path):
    def read(text, run=None, encoding="utf-8"):
        (tmp_path / "counts").write_bytes(text.encode(encoding))
        return pf.read_counters(tmp_path / "counts", run)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_and_locale_of_perf_stat(read, form):
    for counters in (read(FORMS[form]), read(FORMS[form].replace("\n", "\r\n"), encoding="utf-16")):
        assert dict(counters.totals) == pytest.approx(
            {"task-clock": 1.9985, "cycles:u": 8e9, "page-faults": 1216}
        )
        assert (counters.elapsed, counters.warnings) == (2, ("not counted: branches",))
        assert counters.features()["cycles_per_s"] == 4e9


@pytest.mark.parametrize("flags", ["", "-x,", "-j", "-I 20", "-I 20 -x;", "-I 20 -j", "-r 2", "-r 2 -x,"])
def test_what_the_real_perf_prints(tmp_path, flags):
    command = [need_program("perf"), "stat", "-e", "page-faults,task-clock,duration_time", *flags.split()]
    filler = ["dd", "if=/dev/zero", "of=/dev/null", "bs=8M", "count=4", "status=none"]
    done = subprocess.run([*command, "--", *filler], capture_output=True, text=True)
    if done.returncode:
        skip_unless_in_ci("perf may not count here")
    (tmp_path / "log").write_text(done.stderr)
    counters = pf.read_counters(tmp_path / "log")
    printed = re.findall(r'(\d[\d,]*)(?:\.0+"[^e]*"event" : "|[,; ]+)page-faults', done.stderr)
    assert sum(counters.totals.get(name, 0) for name in ("page-faults", "page-faults:u")) == sum(
        int(it.replace(",", "")) for it in printed
    )
    assert 0.001 < counters.elapsed < 60 and len(counters.totals) == 2


def test_the_core_types_of_a_hybrid_processor(read):
    # A task that spent a quarter of its time on small cores, at 2 GHz, and the rest at 4 GHz.
    rows = "2000,,cpu_atom/cycles/,1,{},,\n4000,,cpu_core/cycles/,3,{},,\n"
    rows += "7,,cpu/event=0x3c,umask=0/,4,100.00,,\n"
    assert dict(read(rows.format("25.00", "75.00")).totals) == {"cycles": 3500, "cpu/event=0x3c,umask=0/": 7}
    assert read(rows.format("100.00", "100.00")).totals["cycles"] == 6000


def test_a_summary_is_not_added_to_its_intervals(read):
    rows = (
        "1.000000000,5,,cycles,1,100.00,,\n2.000000000,7,,cycles,1,100.00,,\nsummary,12,,cycles,2,100.00,,\n"
    )
    assert read(rows).rates() == {"cycles": 6}


def test_a_line_that_the_programs_output_tore_is_missed_aloud(read):
    rows = [
        f"{time}.000000000,5,,{event},1,100.00,,\n" for time in (1, 2) for event in ("cycles", "branches")
    ]
    assert read("".join(rows)).warnings == ()
    assert "lack lines" in read("".join(rows).replace("5,,", "5step 3\n,,", 1)).warnings[0]


def test_several_runs_keep_each_events_rate(read):
    text = FORMS["C"] + FORMS["C"].replace("cycles:u", "instructions:u").replace("solver 3", "other")
    both = read(text)
    assert (both.elapsed, both.features()["ipc"], both.rates()["cycles:u"]) == (4, 1, 4e9)
    assert "cycles:u" in read(text, 0).totals and "cycles:u" not in read(text, "./other").totals


def plain(*rows, command="'./a':"):
    return "\n".join([f" Performance counter stats for {command}", *rows, " 2.0 seconds time elapsed"])


@pytest.mark.parametrize(
    "text",
    [
        plain("1,500,000,000      task-clock:u     #    0.750 CPUs utilized"),
        plain("1500.000000 task-clock:u (msec)     #    0.750 CPUs utilized"),
        plain("1,500.00 msec task-clock:u          #    0.8 CPUs  CPUs_utilized"),
        "1500000000,,task-clock:u,1500000000,100.00,0.750,CPUs utilized",
        "1500.000000,,task-clock:u,1500000000,100.00,0.750,CPUs utilized",
        '{"counter-value" : "1500000000.000000", "unit" : "", "event" : "task-clock:u", '
        '"metric-value" : "0.750000", "metric-unit" : "CPUs utilized"}',
    ],
)
def test_the_clock_is_in_seconds_whatever_the_version_prints(read, text):
    counters = read(text)
    assert (counters.totals["task-clock:u"], counters.elapsed) == pytest.approx((1.5, 2))
    assert not counters.warnings


def test_an_elapsed_time_from_one_decimal_is_called_rough(read):
    assert "rough" in read("1500.00,msec,task-clock,9,100.00,0.8,CPUs  CPUs_utilized").warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        plain("  5  cycles   batch/a  # 1.0 GHz  (50.00%)", "  7  cycles   batch/b  (50.00%)"),
        plain("  5  cycles [uncore_imc_0]", "  7  cycles [uncore_imc_1]"),
        plain("     Web Content-17        5  cycles", "  a.out-18     7  cycles"),
        plain("S0-D-1-C0   5   cycles", "S0-D-1-C1   7   cycles"),
        plain("  12  cycles  [50.00%]", "  11  cycles  [25.00%]"),
        plain("  12  cycles", command="'sh -c cd run\n./a':"),
        "5,,cycles,a,9,100.00,,\n2000000000,ns,duration_time,a,9,100.00,,\n"
        "7,,cycles,b,9,100.00,,\n2000000000,ns,duration_time,b,9,100.00,,\n",
    ],
)
def test_cgroups_units_and_threads_add_up_to_one_run(read, text):
    counters = read(text)
    assert (dict(counters.totals), counters.elapsed, counters.warnings) == ({"cycles": 12}, 2, ())


def test_likwid_keeps_apart_what_is_not_the_same_count(read):
    counters = read(
        "TABLE,Region a,Group 1 Raw,X,4\nEvent,Counter,n1:0:0\nRegion calls,CTR,3\nSTALLS,PMC1,900\n"
        "STALLS,PMC3:EDGEDETECT,4\nstep,1,0.5\nTABLE,Group 1 Raw,X,1\nEvent,Counter,Core 0\nB,PMC0,nil\n",
        "a",
    )
    assert dict(counters.totals) == {"STALLS": 900, "STALLS:EDGEDETECT": 4}
    assert list(counters.metadata["runs"]) == ["a", ""]


def test_likwid_as_tables_and_as_csv(read):
    for text in (LIKWID, LIKWID_CSV):
        counters = read(text, "solve")
        assert (counters.elapsed, counters.cpus, counters.features()["ipc"]) == (2, 2, 2)
        assert (counters.totals["CAS_COUNT_RD"], counters.rates()["Memory bytes"]) == (40, 250e6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nothing to see\n", "has no output of perf stat or LIKWID"),
        ("<not supported>,,cycles,0,100.00,,\n", r"nothing was counted \(cycles\)"),
        (LIKWID[: LIKWID.index("500 |")], "line 11: a row of LIKWID's table is cut short"),
        (LIKWID.replace("3000", "3OOO", 1), "line 10: a count of LIKWID's is no number"),
        (" Performance counter stats for 'a':\n\n GHz  insn per cycle\n 3.1  1.25\n", "--metric-only"),
        ("main;solve 10\nmain;read 5\n", "holds no hardware counters"),
    ],
)
def test_a_file_without_counts_is_refused(read, text, cause):
    with pytest.raises(pf.InputError, match=cause):
        read(text)


def test_real_files_agree_with_what_the_tools_derived(corpus):
    for path in sorted((corpus / "counters").glob("likwid*")):
        cpi = float(re.search(r"CPI[ |,]+([\d.]+)", path.read_text())[1])
        assert 1 / pf.read_counters(path, 0).features()["ipc"] == pytest.approx(cpi, abs=1e-4)
    for path in sorted((corpus / "counters").glob("perf-plain-aoa*")):
        stated = [float(it.replace(",", ".")) for it in re.findall(r"([\d,]+) +insn per", path.read_text())]
        found = [pf.read_counters(path, run).features()["ipc"] for run in (0, 7, -1)]
        assert found == pytest.approx([stated[0], stated[7], stated[-1]], abs=0.0051)
    hybrid = pf.read_counters(corpus / "counters/perf-plain-de-hybrid-main.profile.txt")
    assert 3.308e9 < hybrid.totals["cycles"] / hybrid.totals["task-clock"] < 4.508e9


def test_likwid_runs_appended_to_one_file(read):
    text = LIKWID + LIKWID.replace("3000", "7000")
    assert [read(text, run).totals["INSTR_RETIRED_ANY"] for run in (0, 1)] == [4000, 8000]
    assert "2 runs or regions are added up" in read(text).warnings[0]
