import subprocess
from collections import Counter

import pytest

import perfloom as pf
from perfloom import limits
from perfloom.formats import perf_script
from perfloom.formats.source import Source
from tests.support import capped, need_program
from tests.support.builders import costs_of
from tests.support.call_graphs import build_program, read_text, refusal, run, self_costs
from tests.support.profile_files import PERF_SCRIPT


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = build_program(tmp_path_factory.mktemp("perf"), 300_000).parent
    for name, options in {"chains": ["-g"], "flat": ["-d"]}.items():
        command = [
            need_program("perf"),
            "record",
            "-N",
            "-e",
            "cpu-clock:u,page-faults:u",
            *options,
            "-o",
            name,
        ]
        if subprocess.run([*command, "./program"], cwd=folder, capture_output=True).returncode:
            pytest.skip("this kernel does not let perf record")
    return folder


def reported(folder, data):
    """Each event's samples and periods by symbol, according to perf report."""
    options = ["--stdio", "--no-children", "-g", "none", "-t", "\t", "-F", "sample,period,sym"]
    events = {}
    for line in run(folder, "perf", "report", "-i", data, *options).splitlines():
        if line.startswith("# Samples:"):
            samples, periods = events[line.split("'")[1]] = Counter(), Counter()
        elif line.strip() and not line.startswith("#"):
            count, period, symbol = line.split("\t")[:3]
            samples[symbol.split()[1]] += int(count)
            periods[symbol.split()[1]] += int(period)
    return events


@pytest.mark.parametrize("data", ["chains", "flat"])
@pytest.mark.parametrize(
    "options",
    [
        "--header",
        "--ns --show-task-events --show-mmap-events",
        "-F +pid,+misc",
        "-F comm,tid,period,event,ip,sym,dso",
        "-F period,event,ip,sym",
        "-F time,period,event,ip,sym,symoff",
    ],
)
def test_agrees_with_perf_report(folder, data, options):
    profile = read_text(folder, run(folder, "perf", "script", "-i", data, *options.split()))
    expected = reported(folder, data)
    samples, nanoseconds = expected["cpu-clock:u"]
    assert [metric.name for metric in profile.metrics] == ["cpu-clock:u", "page-faults:u", "samples"]
    assert (profile.default_metric.unit, profile.warnings) == ("s", ())
    assert self_costs(profile)["leaf"] == pytest.approx(nanoseconds["leaf"] / 1e9)
    assert (self_costs(profile, "samples")["leaf"], profile.total("samples")) == (
        samples["leaf"],
        samples.total(),
    )
    assert profile.total("page-faults") == expected["page-faults:u"][1].total()
    assert profile.locations.height == (2 if "tid" in options or "ip" not in options else 1)
    assert any(path.endswith("main;even;odd;even;leaf") for path in costs_of(profile)) == (data == "chains")


@pytest.mark.parametrize("data", ["chains", "flat"])
@pytest.mark.parametrize(
    "fields",
    [
        "ip,sym",
        "comm,ip,sym,dso",
        "tid,ip,sym",
        "comm,pid,tid,period,ip,sym",
        "time,period,ip,sym",
        "tid,time,ip,sym,srcline",
    ],
)
def test_without_the_event(folder, data, fields):
    profile = read_text(folder, run(folder, "perf", "script", "-i", data, "-F", fields))
    samples, periods = (sum(each, Counter()) for each in zip(*reported(folder, data).values(), strict=True))
    assert (self_costs(profile, "samples")["leaf"], profile.total("samples")) == (
        samples["leaf"],
        samples.total(),
    )
    assert profile.total() == (periods if "period" in fields else samples).total()
    assert profile.locations.height == (2 if "tid" in fields else 1)


def test_the_address_of_the_data_is_not_taken_for_the_code(folder):
    plain, more = (
        read_text(folder, run(folder, "perf", "script", "-i", "flat", *each))
        for each in ([], ["-F", "+addr"])
    )
    assert costs_of(more, "page-faults") == costs_of(plain, "page-faults")


def test_events_processes_and_awkward_names(tmp_path):
    profile = read_text(tmp_path, PERF_SCRIPT)
    assert {path: cost for path, cost in costs_of(profile, "time").items() if cost} == {
        "main": 0.003,
        "main;[unknown] ([kernel.kallsyms])": 0.002,
        "(no call chain)": 0.0005,
    }
    assert costs_of(profile, "cycles")["main;run;std::function<void (int)>::operator()(int) const"] == 700
    assert profile.total("samples") == 3
    assert profile.metadata["samples by event"] == {"cycles:u": 1, "cpu-clock": 3}
    assert profile.locations.select("rank", "thread", "name", "tid", "host").rows() == [
        (0, 0, "solver", 4100, "node7"),
        (0, 1, "OMP pool 2", 4102, "node7"),
        (1, 0, "solver", 4200, "node7"),
        (None, 0, "mpirun", 4000, "node7"),
    ]


def test_tracepoints_count_their_samples(tmp_path):
    line = "       app 77 [001]  5.000001: sched:sched_switch: prev_comm=app prev_pid=77 ==> next_pid=0\n"
    assert read_text(tmp_path, line * 3).total("sched:sched_switch") == 3


@pytest.mark.parametrize("closing", ["", " ilen: 4 insn: 48 89 45 f8", " ABI:2    AX:0x1"])
def test_the_size_of_blocks_changes_nothing(tmp_path, monkeypatch, closing):
    whole = read_text(tmp_path, PERF_SCRIPT)
    monkeypatch.setattr(limits, "LONGEST_RECORD", 500)
    blocks = Source.blocks
    for size in (7, 100):
        monkeypatch.setattr(Source, "blocks", lambda self, size=size: blocks(self, size))
        pieces = read_text(tmp_path, PERF_SCRIPT.replace("\n\n", f"\n{closing}\n"))
        assert (costs_of(pieces), pieces.warnings) == (costs_of(whole), ())


@pytest.mark.parametrize(
    "line",
    [
        "            1234567 cycles  # 3.2 GHz",
        "    Duration              123456 usecond",
        "  bash-4100  [003]  17.000100: sched_switch: prev_comm=bash",
    ],
)
def test_tables_and_other_tracers_are_not_claimed(tmp_path, line):
    (tmp_path / "text").write_text(f"{line}\n" * 20)
    assert not perf_script.sniff(Source(tmp_path / "text"))


def test_bad_input(tmp_path):
    assert "line 12 is a frame that belongs to no sample" in refusal(
        tmp_path, PERF_SCRIPT.replace("17.000200:", "?")
    )
    assert "no samples" in refusal(tmp_path, PERF_SCRIPT[: PERF_SCRIPT.index("OMP")])
    assert "cut short" in read_text(tmp_path, PERF_SCRIPT[: PERF_SCRIPT.index("run+")]).warnings[0]
    assert "line 1" in read_text(tmp_path, "Warning: lost 3 chunks\n" + PERF_SCRIPT).warnings[0]


@pytest.mark.parametrize(
    "name", ["forks", "simple-with-header", "system-wide", "vertx-stacks-01", "cycles-instructions-01"]
)
def test_corpus(corpus, name):
    path = corpus / f"profiles/perf/{name}.txt"
    headers = [line for line in path.read_text().splitlines() if line[:1].isalpha()]
    assert pf.read(path).metadata["samples by event"] == Counter(line.split()[-1][:-1] for line in headers)


def test_long_runs_of_blanks_are_matched_in_one_pass(tmp_path):
    blanks = " " * 200_000
    (tmp_path / "long").write_text(f"{PERF_SCRIPT}a{blanks}b 1 18.000000: 1 e:\n\t12 f{blanks}g\n\n\t12 f\n")
    assert "belongs to no sample" in capped.refusal("top", tmp_path / "long")


def test_the_length_of_a_sample_and_the_number_of_events_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_METRICS", 1)
    assert "2 events" in refusal(tmp_path, PERF_SCRIPT)
    monkeypatch.setattr(limits, "LONGEST_RECORD", 1000)
    assert "a sample is longer" in refusal(tmp_path, PERF_SCRIPT + "app 1 18.000000: e:\n" + "\t12 f\n" * 200)


SAMPLE_START = "app  5219  6924.477795:    2500000 cpu-clock:u: "
DETAILS = [
    " ABI:2    AX:0x3990c    BX:0x7ffd60775a98 ",
    " 0x401141/0x401130/P/-/-/0  0x401172/0x401129/M/-/-/12 ",
    " leaf+0x18/leaf+0x7/P/-/-/3/COND/- ",
    " ilen: 2 insn: 75 e5",
]


@pytest.mark.parametrize("details", DETAILS)
def test_what_follows_a_symbol_is_not_part_of_it(tmp_path, details):
    profile = read_text(tmp_path, f"{SAMPLE_START} {0x401141:16x} leaf+0x18{details}\n")
    assert costs_of(profile, "samples") == {"leaf": 1}


@pytest.mark.parametrize("details", [*DETAILS, f"{0x1A2B3C40:16x}", f"{0:16x} 4K 2M", " N/A"])
def test_what_follows_a_call_chain_is_not_part_of_it(tmp_path, details):
    sample = f"{SAMPLE_START}\n\t{0x1141:16x} leaf (/app)\n\t{0x1172:16x} main (/app)\n{details}\n"
    profile = read_text(tmp_path, 2 * sample)
    assert (costs_of(profile, "samples"), profile.warnings) == ({"main": 0, "main;leaf": 2}, ())


def test_the_instructions_of_a_branch_stack_are_not_frames(tmp_path):
    listing = f"\tleaf+7:\n\t{0x401130:016x}\tadd $1, %eax\n\t{0x401133:016x}\tjnz 0x401130\t# PRED\n"
    profile = read_text(tmp_path, f"{SAMPLE_START} {0x401141:16x} leaf (/app)\n{listing}\n")
    assert costs_of(profile, "samples") == {"leaf": 1}


@pytest.mark.parametrize(
    ("pid", "library", "warned"), [("", "libmpi", True), ("7/", "libmpi", False), ("", "libm", False)]
)
def test_the_ranks_of_an_mpi_program_need_process_ids(tmp_path, pid, library, warned):
    samples = (f"app {pid}{tid} 5.000001: 1 cycles:\n\t1f spin (/lib/{library}.so.40)\n\n" for tid in (7, 8))
    (tmp_path / "perf.txt").write_text("".join(samples))
    assert any("-F +pid" in warning for warning in pf.read(tmp_path / "perf.txt").warnings) == warned
