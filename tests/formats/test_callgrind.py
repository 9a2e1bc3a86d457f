import re
from collections import Counter

import pytest

import perfloom as pf
from tests.support import capped
from tests.support.builders import costs_of
from tests.support.call_graphs import (
    build_program,
    edges_of,
    read_text,
    refusal,
    run,
    self_costs,
)
from tests.support.profile_files import CALLGRIND


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("callgrind"), 100).parent


def record(folder, name, *options, tool="callgrind"):
    run(folder, "valgrind", f"--tool={tool}", f"--{tool}-out-file={name}", *options, "./program")
    return folder / name


def annotated(path):
    """The first event's self cost by function name, according to callgrind_annotate."""
    text = run(path.parent, "callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", path)
    costs = Counter()
    for count, name in re.findall(r"^ *([\d,]+) [\d,. ]*[^\s:]*:(.*?)(?: \[.*\])?$", text, re.MULTILINE):
        costs[name] += int(count.replace(",", ""))
    return {name: cost for name, cost in costs.items() if cost}


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes"),
        ("--compress-strings=no", "--separate-recs=1"),
    ],
)
def test_agrees_with_callgrind_annotate(folder, options):
    path = record(folder, "one", *options)
    profile = pf.read(path)
    assert self_costs(profile) == annotated(path)
    assert (profile.default_metric.name, profile.default_metric.unit, profile.warnings) == ("Ir", "count", ())
    totals = [float(word) for word in path.read_text().rpartition("totals:")[2].split()]
    assert [profile.total(metric) for metric in profile.metrics[: len(totals)]] == totals
    assert self_costs(profile, "calls")["leaf"] == 18
    assert edges_of(profile, "calls")["main", "leaf"] == 1
    below_work = sum(cost for path, cost in costs_of(profile).items() if path.endswith(";work;leaf"))
    assert below_work == edges_of(profile, "Ir")["work", "leaf"]


def test_threads_of_a_combined_dump_are_locations(folder):
    profile = pf.read(record(folder, "threads", "--separate-threads=yes", "--combine-dumps=yes"))
    assert profile.locations.select("rank", "thread").rows() == [(0, 0), (0, 1)]
    cells = profile.cells()
    where = set(zip(profile.tree.names.gather(cells.node), cells.location.tolist(), strict=True))
    assert {pair for pair in where if pair[0] in ("main", "work")} == {("main", 0), ("work", 1)}


def test_cachegrind_has_no_calls(folder):
    path = record(folder, "cache", tool="cachegrind")
    profile = pf.read(path)
    assert profile.total() == float(path.read_text().rpartition("summary:")[2].split()[0])
    assert profile.call_edges.is_empty()
    assert "cut short" in refusal(folder, path.read_text().rpartition("summary:")[0])


def test_compression_inlining_and_functions_of_one_name(tmp_path):
    profile = read_text(tmp_path, "the program's own output\n42\n" + CALLGRIND)
    table = profile.tree.table().with_columns(Ir=profile.exclusive("Ir"), Dr=profile.exclusive("Dr"))
    assert sorted(table.select("name", "file", "depth", "Ir", "Dr").rows()) == [
        ("helper", "main.c", 1, 7, 0),
        ("helper", "util.c", 1, 30, 6),
        ("main", "main.c", 0, 25, 2),
    ]
    assert profile.call_edges.rows() == [("main", "helper", 4, 37, 6)]
    assert (profile.metadata["command"], profile.metadata["event Dr"]) == ("./solver 4", "data reads")


def test_parts_may_have_different_events(tmp_path):
    profile = read_text(tmp_path, "events: A B\nfn=f\n1 1 2\npart: 2\nevents: B calls\nfn=f\n1 10 -4\n")
    assert {metric.name: profile.total(metric) for metric in profile.metrics} == {
        "A": 1,
        "B": 12,
        "calls (metric)": -4,
    }


def test_runs_that_xdebug_appended_are_added_up(tmp_path):
    part = "\n==== NEW PROFILING FILE ====\nversion: 1\nevents: Time\nfl=a.php\nfn=f\n1 4\n"
    assert read_text(tmp_path, part * 2).total() == 8


def test_totals_that_disagree_are_pointed_out(tmp_path):
    assert "totals say 99" in read_text(tmp_path, CALLGRIND.replace("totals: 62", "totals: 99")).warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("totals: 62 8\n", "", "cut short"),
        ("fn=(2)\n0x80", "fn=(9)\n0x80", "line 31 refers to a function that is not defined"),
        ("0x40 20 7", "0x40 20 7x", "line 28 has a cost that is not a number"),
        ("0x40 20 7", "0x40 20 7 1 1", "line 28 has more costs"),
        ("+1 -37 7\n", "", "line 23 has a call without a cost"),
        ("fi=(3)", "oops (3)", "line 19 is not a line"),
    ],
)
def test_damage_is_named(tmp_path, old, new, cause):
    assert cause in refusal(tmp_path, CALLGRIND.replace(old, new))


def test_events_are_counts_whatever_their_names_say(corpus):
    profile = pf.read(corpus / "profiles/callgrind/multiple-event-types.callgrind")
    assert [(metric.name, metric.unit) for metric in profile.metrics[:2]] == [
        ("Time_(10ns)", "count"),
        ("Memory_(bytes)", "count"),
    ]


@pytest.mark.parametrize("name", ["bool", "selinux"])
def test_corpus(corpus, name):
    path = corpus / f"profiles/callgrind/{name}.callgrind"
    assert self_costs(pf.read(path)) == annotated(path)


def test_a_long_name_may_be_referred_to_often_but_not_by_many_functions(tmp_path):
    start = f"events: Ir\nfl=(1) {'x' * 50_000}\n"
    (tmp_path / "often").write_text(start + "fl=(1)\nfn=f\n1 1\n" * 50_000)
    assert '"total":50000' in capped.run("top", tmp_path / "often", "--json").stdout.replace(" ", "")
    assert "500 times its size" in refusal(
        tmp_path, start + "".join(f"fn=f{n}\n1 1\n" for n in range(10_000))
    )


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ("events: " + " ".join(f"e{n}" for n in range(65)), "65 events"),
        ("positions: a b c d\nevents: Ir", "4 positions"),
        ("\n".join(f"events: e{n}" for n in range(65)), "65 layouts"),
        ("\n".join(f"thread: {n}\nevents: Ir" for n in range(8193)), "8,193 threads"),
    ],
    ids=["events", "positions", "layouts", "threads"],
)
def test_headers_are_limited(tmp_path, headers, cause):
    assert cause in refusal(tmp_path, f"# callgrind format\n{headers}\nfn=f\n1 1\n")


def test_threads_are_in_the_order_of_their_numbers(tmp_path):
    places = [(10, 2), (9, 10), (9, 2)]
    text = "".join(
        f"pid: {pid}\nthread: {thread}\nevents: Ir\nfn=f\n1 {pid * thread}\n" for pid, thread in places
    )
    profile = read_text(tmp_path, text)
    assert profile.locations.select("rank", "thread").rows() == [(0, 0), (0, 1), (1, 0)]
    assert profile.cells().by_location(3).tolist() == [18, 90, 20]
