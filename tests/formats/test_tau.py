import gzip
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from tests.support import capped
from tests.support.builders import costs_of
from tests.support.damage import refusals
from tests.support.tau import timer_rows, write_thread

COSTS = {"main": 1e6, "main;a": 2e6, "main;a;x": 3e6, "main;a;x;MPI_Wait()": 4e6, "main;b": 5e6}
SECONDS = {path: cost / 1e6 for path, cost in COSTS.items()}


def by_function(costs):
    sums = Counter()
    for path, cost in costs.items():
        sums[path.rpartition(";")[2]] += cost
    return {name: cost for name, cost in sums.items() if cost}


@pytest.mark.parametrize("depth", [2, 3, 100])
def test_call_paths_do_not_repeat_flat_rows_and_are_joined_where_cut(tmp_path, depth):
    profile = pf.read(write_thread(tmp_path, timer_rows(COSTS, depth)))
    assert costs_of(profile) == pytest.approx(SECONDS)
    assert (profile.total("calls"), profile.estimated, profile.warnings) == (5, False, ())


def test_a_cut_path_is_shared_among_the_callers_on_its_own_thread(tmp_path):
    both = {"main": 0, "main;a": 0, "main;b": 0, "main;a;x": 1e6, "main;b;x": 3e6}
    write_thread(tmp_path, timer_rows({**both, "main;a;x;y": 2e6, "main;b;x;y": 6e6}, 2))
    write_thread(
        tmp_path, timer_rows({"main": 0, "main;a": 0, "main;a;x": 0, "main;a;x;y": 9e6}, 2), "profile.1.0.0"
    )
    profile = pf.read(tmp_path)
    assert [costs_of(profile)[f"main;{caller};x;y"] for caller in "ab"] == pytest.approx([11, 6])
    assert profile.call_edges.filter(caller="x").rows() == [("x", "y", 3, 17)]
    assert "TAU_CALLPATH_DEPTH" in profile.warnings[0]


@given(
    st.lists(
        st.lists(st.lists(st.sampled_from("abc"), max_size=6), min_size=1, max_size=6), min_size=1, max_size=2
    ),
    st.integers(1, 8),
)
def test_each_function_keeps_its_cost_at_any_depth(tmp_path_factory, threads, depth):
    folder, expected = tmp_path_factory.mktemp("tau"), Counter()
    for thread, stacks in enumerate(threads):
        paths = [";".join(["main", *stack[:end]]) for stack in stacks for end in range(len(stack) + 1)]
        costs = {path: 1e6 * number for number, path in enumerate(paths, 1)}
        write_thread(folder, timer_rows(costs, depth), f"profile.0.0.{thread}")
        expected.update({path: cost / 1e6 for path, cost in costs.items()})
    profile = pf.read(folder)
    assert by_function(costs_of(profile)) == pytest.approx(by_function(expected))
    assert profile.inclusive()[0] == pytest.approx(expected.total())
    if depth > 1 and not profile.estimated and all(path.count(";") < depth for path in expected):
        assert costs_of(profile) == pytest.approx(dict(expected))


def test_a_flat_profile_hangs_below_its_top_timer(tmp_path):
    profile = pf.read(write_thread(tmp_path, timer_rows(COSTS, 1)))
    assert costs_of(profile) == pytest.approx(
        {"main": 1, "main;a": 2, "main;x": 3, "main;MPI_Wait()": 4, "main;b": 5}
    )
    assert profile.inclusive("inclusive time").tolist() == pytest.approx([15, 9, 7, 4, 5])
    assert "TAU_CALLPATH=1" in profile.warnings[0]


def test_timers_that_enclose_nothing_stay_roots(tmp_path):
    assert costs_of(pf.read(write_thread(tmp_path, timer_rows({"a": 1e6, "b": 2e6}, 1)))) == {"a": 1, "b": 2}


def test_samples_are_not_added_to_timers(tmp_path):
    below, sample = "main => b  => [CONTEXT] b", "[SAMPLE] exp [{/src/e.c} {7}]"
    unwound = "[UNWIND] /src/e.c.7 [@] f(int) [{/src/f.c} {3}]"
    rows = [
        *timer_rows(COSTS, 100),
        *((name, 40, 0, 4e6) for name in ("[CONTEXT] b", below, unwound)),
        *((name, 40, 4e6, 4e6) for name in (sample, f"{below} => {unwound} => {sample}")),
    ]
    profile = pf.read(write_thread(tmp_path, rows))
    assert (profile.total(), profile.total("calls"), profile.total("samples")) == (15, 5, 40)
    sampled = {path: cost for path, cost in costs_of(profile, "sampled time").items() if cost}
    assert sampled == {"main;b;f(int);exp;e.c:7": 4}


def test_samples_without_call_paths(tmp_path):
    profile = pf.read(write_thread(tmp_path, [("main", 1, 5e6, 5e6), ("[SAMPLE] exp [{} {0}]", 4, 4e6, 4e6)]))
    assert costs_of(profile, "sampled time") == {"main": 0, "exp": 4}


def test_rows_by_parameter_and_call_site_are_repeats(tmp_path):
    repeats = [
        ("b [ <n> = <4> ]", 1, 5e6, 5e6, "TAU_PARAM"),
        ("main => [CALLSITE] b", 1, 5e6, 5e6, "TAU_CALLSITE"),
    ]
    assert costs_of(pf.read(write_thread(tmp_path, timer_rows(COSTS, 9) + repeats))) == pytest.approx(SECONDS)


def test_names_files_and_lines(tmp_path):
    timers = ["int f(char *) C [{f.c} {3,1}-{9,1}]  ", 'say "hi" ', "operator<=>(A) [THROTTLED]"]
    timers += [f"Loop: f [{{/src/f.c}} {{{line},1}}-{{8,1}}]" for line in (4, 6)]
    profile = pf.read(write_thread(tmp_path, [(timer, 1, 1, 1) for timer in timers]))
    assert profile.tree.table().select("name", "file", "line").rows() == [
        ("int f(char *)", "f.c", 3),
        ('say "hi"', None, None),
        ("operator<=>(A)", None, None),
        ("Loop: f [f.c:4]", "/src/f.c", 4),
        ("Loop: f [f.c:6]", "/src/f.c", 6),
    ]
    assert "throttled 1 timer" in profile.warnings[1]


def test_oparis_constructs_have_a_place_and_its_barriers_are_idle(tmp_path):
    place = "[OpenMP location: file:/src/f.c <4, 9>]"
    timers = [f"for (loop body) {place}", f"for (barrier enter/exit) {place}", "barrier enter/exit [OpenMP]"]
    profile = pf.read(write_thread(tmp_path, [(timer, 1, 1, 1) for timer in timers]))
    assert profile.tree.table().select("name", "kind", "file", "line").rows() == [
        ("for (loop body)", "function", "/src/f.c", 4),
        ("for (barrier enter/exit)", "idle", "/src/f.c", 4),
        ("barrier enter/exit [OpenMP]", "idle", None, None),
    ]


def test_a_folder_for_each_metric(tmp_path):
    for metric, factor in (("PAPI_FP_OPS", 3), ("TIME", 1)):
        rows = timer_rows({path: cost * factor for path, cost in COSTS.items()}, 9)
        for name in ("profile.10.0.0", "profile.2.0.1", "profile.2.0.0"):
            write_thread(tmp_path / f"MULTI__{metric}", rows, name, metric)
    profile = pf.read(tmp_path)
    assert [(metric.name, metric.unit, profile.total(metric)) for metric in profile.metrics] == [
        ("time", "s", pytest.approx(45)),
        ("PAPI_FP_OPS", "count", 135e6),
        ("calls", "count", 15),
    ]
    assert profile.locations.select("rank", "thread", "host").rows() == [
        (2, 0, "n1"),
        (2, 1, "n1"),
        (10, 0, "n1"),
    ]
    assert profile.metadata["Command Line"] == "./app <in"
    assert pf.analysis.time_by_rank(profile)["mpi"].to_list() == pytest.approx([4, 4])
    assert pf.read(tmp_path / "MULTI__PAPI_FP_OPS").default_metric.name == "PAPI_FP_OPS"

    alone = pf.read(tmp_path / "MULTI__TIME" / "profile.10.0.0")
    assert (alone.locations["rank"].to_list(), alone.total()) == ([10], pytest.approx(15))
    assert alone.warnings == ("only this thread is read; give the folder to read all 3",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_saved_another_way(tmp_path, encoding):
    text = write_thread(tmp_path, [("é", 1, 2.5, 2.5)]).read_text("utf-8")
    content = f"output\n{text}".replace("2.5", "2,5").replace("\n", "\r\n").encode(encoding)
    (tmp_path / "renamed").write_bytes(gzip.compress(content))
    assert costs_of(pf.read(tmp_path / "renamed")) == pytest.approx({"é": 2.5e-6})


def test_the_oldest_layout_and_a_thread_without_timers(tmp_path):
    head = "templated_functions\n# Name Calls Subrs Excl Incl ProfileCalls\n"
    (tmp_path / "profile.0.0.0").write_text(f'1 {head}"main" 1 0 2E+06 2E+06 0\n0 aggregates\n')
    (tmp_path / "profile.0.0.1").write_text(f"0 {head}0 aggregates\n")
    assert pf.read(tmp_path).cells().by_location(2).tolist() == [2, 0]


def test_metadata_in_cdata(tmp_path):
    file = write_thread(tmp_path, timer_rows(COSTS, 9))
    file.write_text(file.read_text().replace("./app &lt;in", "<![CDATA[./app <in 2>&1 &amp;]]>"))
    assert pf.read(file).metadata["Command Line"] == "./app <in 2>&1 &amp;"


@pytest.mark.parametrize("clock", ["time", "PAPI_TIME", "BGL_TIMERS"])
def test_clocks_count_microseconds(tmp_path, clock):
    profile = pf.read(write_thread(tmp_path, timer_rows(COSTS, 9), metric=clock))
    assert (profile.default_metric.unit, profile.total()) == ("s", pytest.approx(15))


def test_node_minus_one_is_a_serial_run_or_else_no_rank(tmp_path):
    for name in ("profile.-1.0.0", "profile.-1.0.1"):
        write_thread(tmp_path, timer_rows(COSTS, 9), name)
    assert pf.read(tmp_path).locations.select("rank", "thread").rows() == [(0, 0), (0, 1)]
    write_thread(tmp_path, timer_rows(COSTS, 9), "profile.3.0.0")
    assert pf.read(tmp_path).locations["rank"].to_list() == [3]


def test_a_copy_of_a_metrics_folder_does_not_count_twice(tmp_path):
    for name in ("MULTI__TIME", "MULTI__TIME copy"):
        write_thread(tmp_path / name, timer_rows(COSTS, 9))
    with pytest.raises(pf.InputError, match="hold the same metric"):
        pf.read(tmp_path)


def test_many_callers_of_a_function_with_many_callees_are_not_all_paired(tmp_path):
    rows = [(name, 1, 1e6, 1e6) for n in range(10_000) for name in (f"a{n} => x", f"x => b{n}")]
    done = capped.run("top", write_thread(tmp_path, rows), "--json")
    assert json.loads(done.stdout)["total"] == pytest.approx(20_000)


def test_rows_that_only_call_each_other_keep_their_cost(tmp_path):
    rows = [(name, 1, 1e6, 1e6) for n in range(30) for name in (f"a{n} => b{n}", f"b{n} => a{n}")]
    assert pf.read(write_thread(tmp_path, rows)).total() == pytest.approx(60)


def test_a_bad_file_is_named(tmp_path, cli):
    text = write_thread(tmp_path, timer_rows(COSTS, 9)).read_text()
    for content, cause in (
        ("", "the file is empty"),
        (text[: text.index('"b"')], "is cut short"),
        (text.replace("2000000", "2x", 1), "line 4: '1 0 2x 9000000 0' is not a row"),
    ):
        (tmp_path / "profile.1.0.0").write_text(content)
        assert f"profile.1.0.0: {cause}" in cli("top", tmp_path).refusal()


def test_damage_gives_an_input_error(tmp_path):
    assert len(refusals(write_thread(tmp_path, timer_rows(COSTS, 2)), tmp_path)) >= 15


def test_real_timers_and_samples_each_cover_the_run_once(corpus):
    folder = corpus / "profiles/tau/lulesh-2of64"
    lines = [line for file in folder.iterdir() for line in file.read_text().split("\n") if " => " not in line]

    def flat(start, field):
        return sum(float(line.split()[field]) for line in lines if line.startswith(start)) / 1e6

    profile = pf.read(folder)
    assert profile.total() == pytest.approx(flat('".TAU application"', -3))
    assert profile.total("sampled time") == pytest.approx(flat('"[SAMPLE]', -4))
    assert profile.tree.children(-1).tolist() == [0]
