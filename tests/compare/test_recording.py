"""`record` and the recipes, with a profiler whose output is known."""

import gzip
import os

import pytest

import perfloom as pf
from perfloom.compare.launching import Job
from tests.support.builders import costs_of

pytestmark = pytest.mark.usefixtures("workplace")


def left(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_recording_gets_a_name_that_is_free(cli, workplace):
    first = cli("record", "--tool", "mock", "--json", "--", "true").json
    shown = cli("record", "--tool", "mock", "--interval", "0.5", "--", "true").out
    assert (first["path"], first["format"], first["interval_ms"]) == ("true.mock.txt", "folded", 2)
    assert "Next: perfloom report true.mock.2.txt" in shown
    assert [costs_of(pf.read(name))["main;work"] for name in left(workplace)] == [500, 2000]


def test_the_programs_words_and_environment_are_its_own(cli, workplace):
    script = 'printf "%s|" "$@" "$POLARS_MAX_THREADS" > seen'
    os.environ.pop("POLARS_MAX_THREADS", None)
    words = ["{scratch}", "a b", "$HOME", "--json", "--"]
    for launcher in ([], ["--launcher", "launch -n 1"]):
        assert cli("record", "-t", "mock", *launcher, "--", "sh", "-c", script, "sh", *words).status == 0
        assert (workplace / "seen").read_text().split("|") == [*words, "", ""]


def test_files_of_ranks_are_joined_under_their_true_numbers():
    recorded = pf.compare.record(["true"], "mock", ranks=12, launcher="launch -n {ranks}")
    profile = pf.read(recorded.path)
    assert (profile.ranks, recorded.warnings) == (12, ())
    cells = profile.values[profile.default_metric]
    ranks = profile.locations["rank"].gather(cells.location)
    named = set(zip(profile.tree.names.gather(cells.node), ranks, strict=True))
    assert named == {(name, rank) for rank in range(12) for name in ("work", f"rank{rank}")}


def test_variables_reach_the_ranks_and_missing_ranks_are_noticed(workplace):
    (workplace / "r.toml").write_text('[own.instrumentation]\nenv = { OUT = "{scratch}/f" }\nresult = "f"')
    command = ["sh", "-c", 'echo "main;a 1" > "$OUT"']
    recorded = pf.compare.record(command, "own", launcher="launch -n 2", recipes="r.toml")
    assert recorded.warnings == ("it has only 1 of 2 ranks",)


@pytest.mark.parametrize(
    ("words", "launcher", "ranks"),
    [
        ("mpirun -np 4 true -n 9", "mpirun -np 4", 4),
        ("mpirun -np 2 --oversubscribe sh x", "mpirun -np 2 --oversubscribe", 2),
        ("srun -n8 sh x", "srun -n8", 8),
        ("srun --ntasks=3 --exact /bin/sh", "srun --ntasks=3 --exact", 3),
        ("srun sh", "srun", None),
        ("sh srun", "", 1),
    ],
)
def test_a_launcher_is_told_from_its_program(words, launcher, ranks, workplace):
    for name in ("mpirun", "srun"):
        (workplace / name).touch(0o755)
    job = Job.plan(words.split(), None, None, {"PATH": f"{workplace}:{os.defpath}"}, None)
    assert (" ".join(job.launcher), job.ranks) == (launcher, ranks)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-t absent -- true", "no-such-profiler is not installed"),
        ("-t vtune -- true", "there is no recipe for 'vtune'; there are: perf,"),
        ("-t gprof:sampling -- true", "gprof has no mode 'sampling'"),
        ("-t gprof --interval 1 -- true", "no sampling interval"),
        ("-t mock --interval 0 -- true", "an interval is from"),
        ("-t mock -- ./none", "./none: no such file"),
        ("-t mock -o . -- true", "is a folder that exists"),
        ("-t mock -o none/out -- true", "none: cannot be written to"),
        ("-t mock -o /bin/true -- /bin/true", "is an input"),
        ("-t mock --ranks 0 -- true", "at least 1"),
        ("-t mock --ranks 2 --launcher launch -- true", "needs a place for the number"),
        ("-t mock -- srun -p test app", "cannot tell which word"),
        ("-t cprofile -- true", "needs a command of the form 'python"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(arguments, message, cli, workplace):
    assert message in cli("record", *arguments.split()).refusal()
    assert left(workplace) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-- false", "false under mock exited with status 1"), ("--timeout 1 -- sleep 600", "time limit")],
)
def test_a_failed_run_is_kept_apart(arguments, message, cli, workplace):
    (workplace / "out").write_text("earlier")
    refusal = cli("record", "-t", "mock", "-o", "out", *arguments.split()).refusal()
    assert message in refusal
    assert refusal.endswith(".mock.failed.txt")
    assert pf.read(refusal.split()[-1]).format == "folded"
    assert (workplace / "out").read_text() == "earlier"


def test_conversions_run_in_the_plain_locale(workplace, monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    step = """{ command = ["sh", "-c", 'echo "$LC_ALL 1"'], stdout = "f" }"""
    (workplace / "r.toml").write_text(f'[own.instrumentation]\nconvert = [{step}]\nresult = "f"')
    assert costs_of(pf.read(pf.compare.record(["true"], "own", recipes="r.toml").path)) == {"C": 1}


def test_raw_data_that_cannot_be_read_are_kept(cli, workplace):
    assert "the raw data are in true.garbled.raw" in cli("record", "-t", "garbled", "--", "true").refusal()
    assert (workplace / "true.garbled.raw/out").read_text() == "nonsense\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[x", "is not valid TOML"),
        ('[x]\nresult = "a"', "the recipe for x"),
        ('[x.sampling]\nresult = "a"\ncolour = 1', "unknown field `colour`"),
        ('[x.sampling]\nresult = "../a"', "result"),
        ('[x.sampling]\nresult = "a"\ncommand = ["t", "{out}", "{command}"]', "{out} is no placeholder"),
        ('[x.sampling]\nresult = "a"\ncommand = ["t", "{hz}", "{command}"]', "{hz} needs interval_ms"),
        ('[x.sampling]\nresult = "a"\nserial_command = ["t"]', "neither {command} nor"),
        ('[x.sampling]\nresult = "a"\nenv = { "A B" = "" }', "cannot be the name of a variable"),
        ('[x.sampling]\nresult = "a\\u0000"', "null character"),
        ('[x.sampling]\nresult = "a"\nhere = "/"', "not a key"),
        ('[x.sampling]\nresult = "a"\ncommand = ["{arguments}"]', "starts with a program"),
        ('[x.sampling]\nresult = "a"\nconvert = [{ command = ["t"], stdout = "a/b" }]', "stdout"),
        pytest.param(f"x = {'9' * 5000}", "is not valid TOML", id="long number"),
        pytest.param(f"x = {'[' * 5000}", "nested too deeply", id="deep"),
        pytest.param(f"{'x.' * 10**5}x = 1", "line 1 has more than 256 dots", id="long key"),
        pytest.param("\n" * 10**6, "larger than 256 KiB", id="large"),
    ],
)
def test_a_faulty_recipe_is_refused(text, message, cli, workplace):
    (workplace / "r.toml").write_text(text)
    refusal = cli("record", "--recipes", "r.toml", "--", "true").refusal()
    assert refusal.startswith("perfloom: r.toml: ")
    assert message in refusal


@pytest.mark.parametrize(
    "save", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_a_users_recipe_replaces_a_built_in_one(save, workplace):
    recipe = '[perf.sampling]\r\nenv = { OUT = "{scratch}/f" }\r\nresult = "f"\r\n'
    (workplace / "r.toml").write_bytes(save(recipe))
    recorded = pf.compare.record(["sh", "-c", 'echo "own 1" > "$OUT"'], "perf", recipes="r.toml")
    assert costs_of(pf.read(recorded.path)) == {"own": 1}
