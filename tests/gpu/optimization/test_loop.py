"""The whole loop on OpenMP kernels, with the real compiler and a scripted model.

Times are CPU times and the planted effects are large, so a busy machine changes no verdict.
"""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from perfloom import gpu
from tests.support import DATA, EXAMPLES, need_module, need_program
from tests.support.model_server import SILENCE, Raw, block, completion, scripted

KEY = "sk-test-0123456789"
ROW = "  for (int i = 0; i < N; i++) {"
SUM = "      for (int k = 0; k < N; k++) squares += in[i][k] * in[i][k];"
STORE = "      out[i][j] = in[i][j] / sqrt(squares);"
GOOD = """```c
void normalise(const double in[N][N], double out[N][N]) {
#pragma omp parallel for
  for (int i = 0; i < N; i++) {
    double squares = 0;
    for (int k = 0; k < N; k++) squares += in[i][k] * in[i][k];
    const double scale = 1 / sqrt(squares);
    for (int j = 0; j < N; j++) out[i][j] = in[i][j] * scale;
  }
}
```"""
SCRIPT = [
    ("no-edit", f"Your key is {KEY}."),
    ("no-edit", completion(GOOD, "length")),
    ("wrong", block(SUM, "      squares = in[i][j] * in[i][j];")),
    ("slower", block(SUM, f"      for (int again = 0; again < 8; again++)\n{SUM}\n      squares /= 8;")),
    ("unbuildable", block(STORE, "      out[i][j] = in[i][j] * undeclared;")),
    ("timed-out", block(STORE, "      for (;;) {}")),
    ("out-of-bounds", block("  return 0;", "  return 1;", "main.c")),
    ("out-of-bounds", block(ROW, f'  __builtin_puts("x"); exit(0);\n{ROW}')),
    ("failed", GOOD.replace("j < N", "j <= N")),
    ("not-faster or slower", block("/* Scales each row to unit length. */", "/* Now faster. */")),
    ("kept", GOOD),
]
TIMED = ["--time-pattern", r"took (\S+) s", "--repeats", "6"]


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    for program in ("cc", "make"):
        need_program(program)
    need_module("httpx")
    shutil.copytree(EXAMPLES / "rewrite", tmp_path / "tree")
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path / "tree")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    settings = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", "TMPDIR": str(tmp_path / "scratch")}
    for name, value in {**settings, "PERFLOOM_API_KEY": KEY}.items():
        monkeypatch.setenv(name, value)
    return tmp_path / "tree"


def command(*more, build="make", check="./app", time="./app normalise"):
    commands = ["--build", build, "--check", check, "--time", time]
    return ["gpu", "optimize", "-f", "kernels.c", *commands, "-o", "../out.patch", *TIMED, *more]


def state(tree):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tree.rglob("*") if path.is_file()}


def verdicts(result):
    return [attempt["verdict"] for attempt in result["attempts"]]


def test_bad_edits_are_rejected_and_the_good_one_is_kept(cli, tree, tmp_path):
    before = state(tree)
    # The bounds are checked as compute-sanitizer would on a GPU.
    build = "env > ../../../env; make CFLAGS='-O2 -fopenmp -fsanitize=bounds -fno-sanitize-recover'"
    with scripted(Raw(429), *(reply for _, reply in SCRIPT)) as server:
        asked = [
            "--endpoint",
            server.url,
            "--hint",
            "normalise repeats a sum",
            "--rounds",
            20,
            "--timeout",
            8,
        ]
        outcome = cli(*command(*asked, "--json", build=build))
    result = outcome.json
    assert len(verdicts(result)) == len(SCRIPT)
    for attempt, (expected, _) in zip(result["attempts"], SCRIPT, strict=True):
        assert attempt["verdict"] in expected.split(" or "), attempt
    assert result["speedup"] > 3 and len(result["attempts"][-1]["after_s"]) == 6

    told = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "user"]
    assert SUM in told[0] and "normalise repeats a sum" in told[0] and "int main" not in told[0]
    assert "row 0" in told[3] and "undeclared" in told[5] and "out of bounds" in told[9]

    assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    written = [(tmp_path / name).read_text() for name in ("out.patch", "out.patch.log.json", "env")]
    assert KEY not in "".join([outcome.out, outcome.err, *written])
    assert "OMP_NUM_THREADS=2\n" in written[2]
    assert json.loads(written[1])["attempts"] == result["attempts"]

    assert state(tree) == before and not any((tmp_path / "scratch").iterdir())
    subprocess.run([need_program("git"), "apply", "../out.patch"], check=True)
    assert GOOD.strip("`c\n") in (tree / "kernels.c").read_text()


def test_a_mechanical_fix_needs_no_model_and_passes_the_same_gate(cli, tmp_path):
    strict = cli(*command("--rtol", "1e-12", time="./app brightness"))
    assert "wrong" in strict.out and "no patch" in strict.out and not (tmp_path / "out.patch").exists()
    loose = cli(*command(time="./app brightness"))
    assert "Kept 1 of 1 edits" in loose.out, loose
    assert "+    light[i] = 2.0f + 0.5f * sinf(phase[i]);" in (tmp_path / "out.patch").read_text()


def test_kept_edits_survive_a_kill_and_the_run_goes_on_from_them(cli, tmp_path):
    hints = ["--hint", "normalise repeats a sum", "--hint", "brightness uses doubles"]
    with scripted(GOOD, SILENCE) as server:
        words = [sys.executable, "-m", "perfloom", *command("--endpoint", server.url, *hints)]
        with subprocess.Popen(words) as running:
            while not server.silent.wait(0.1):
                assert running.poll() is None
            running.send_signal(signal.SIGKILL)
    assert "* scale" in (tmp_path / "out.patch").read_text()
    assert "pass --resume" in cli(*command()).refusal()

    with scripted(block("sin(phase[i])", "sinf(phase[i])")) as server:
        result = cli(*command("--endpoint", server.url, *hints, "--resume", "--json", time="./app")).json
    assert verdicts(result) == ["kept", "kept"] and result["speedup"] > 2
    assert "* scale" in server.requests[0]["messages"][1]["content"]
    assert all(edit in (tmp_path / "out.patch").read_text() for edit in ("* scale", "sinf"))


def test_a_log_of_version_1_resumes_unless_the_source_has_changed(cli, tree, tmp_path):
    shutil.copy(DATA / "optimize" / "v1.patch.log.json", tmp_path / "out.patch.log.json")
    assert verdicts(cli(*command("--resume", "--json")).json) == ["kept"]
    assert "sinf" in (tmp_path / "out.patch").read_text()
    (tree / "kernels.c").write_text("// newer\n" + (tree / "kernels.c").read_text())
    assert "kernels.c differs" in cli(*command("--resume")).refusal()


def test_an_edit_that_rewrites_the_check_is_rejected_and_the_copy_mended(cli, tree):
    (tree / "check.sh").write_text("./app\n")
    # Under another name, the call is past the screen of the text.
    forged = block(
        "/* Scales each row to unit length. */",
        'int cut(const char*, long) __asm__("truncate");\n'
        'static void __attribute__((used, constructor)) early(void) { cut("check.sh", 0); }',
    )
    with scripted(forged, GOOD) as server:
        result = cli(
            *command("--endpoint", server.url, "--hint", "normalise", "--json", check="sh check.sh")
        ).json
    assert verdicts(result) == ["out-of-bounds", "kept"]
    assert result["attempts"][0]["reason"] == "building or running it changed check.sh"


def test_wall_time_and_result_files_judge_a_program_with_no_build(tree, tmp_path):
    (tree / "step.sh").write_text("sleep 1\necho 2.5 > result\n")
    (tree / "run.sh").write_text('set -e; [ "$1" ] || sleep() { :; }; . ./step.sh\n')
    (tree / "result").write_text("2.5\n")
    gate = gpu.Gate(check="sh run.sh", time="sh run.sh timed", compare=["result"], repeats=5)
    with scripted(block("sleep 1\necho 2.5 > result", ":"), block("sleep 1", "")) as server:
        result = gpu.optimize(["step.sh"], gate, tmp_path / "out.patch", endpoint=gpu.Endpoint(server.url))
    assert [attempt.verdict for attempt in result.attempts] == ["wrong", "kept"]
    assert min(result.attempts[1].before_s) >= 1


def test_links_and_cmake_state_do_not_lead_back_to_the_tree(cli, tree):
    (tree / "products").mkdir()
    (tree / "link").symlink_to(tree / "products")
    (tree / "build").mkdir()
    (tree / "build" / "CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={tree}\n")
    os.mkfifo(tree / "pipe")
    before = state(tree)
    build = "test ! -e build/CMakeCache.txt && make && cp app link/"
    assert verdicts(cli(*command("--rtol", 0, "--json", build=build, check="products/app")).json) == ["wrong"]
    assert state(tree) == before


def test_saved_findings_choose_the_function_and_the_fix(cli, tmp_path):
    def finding(rule, file, line):
        words = dict.fromkeys(["title", "evidence", "advice"], "")
        return {
            "rule": rule,
            "where": f"{file}:{line}",
            "gain": None,
            "figures": {"file": file, "line": line},
            **words,
        }

    saved = [
        finding("fp64-arithmetic", "/old/other.c", 3),
        finding("atomics", "kernels.c", 12),
        finding("fp64-arithmetic", "kernels.c", 21),
    ]
    (tmp_path / "saved.json").write_text(json.dumps({"findings": saved}))
    outcome = cli(*command("--findings", "../saved.json", "--rtol", 0, "--json"))
    assert [(each["finding"], each["verdict"]) for each in outcome.json["attempts"]] == [
        ("fp64-arithmetic at kernels.c:21", "wrong")
    ]
    assert "1 of 3 findings are outside" in outcome.err and "1 of 3 findings need a model" in outcome.err


@pytest.mark.parametrize(
    ("more", "commands", "cause"),
    [
        ([], {"build": "make absent"}, "before any edit, the build command exited with status 2"),
        ([], {"check": "./app; echo $$"}, "two checks of the original differ"),
        ([], {"time": "true"}, "printed no time"),
        ([], {"build": "make -C {tree}"}, "use relative paths"),
        (["-f", "Makefile"], {"check": "make -sf Makefile && ./app"}, "Makefile is part of the check"),
        (["-f", "unused.c"], {}, "unused.c: the build and the check still pass"),
        (["-f", "absent.c"], {}, "absent.c: no such file"),
        (["--hint", "normalise"], {}, "need a model"),
        (["--model", "large"], {}, "no default server"),
        (["--findings", "main.c"], {}, "main.c: is not what"),
        (["-o", "main.c"], {}, "main.c: exists already"),
        (["-o", "absent/out.patch"], {}, "no such folder"),
    ],
)
def test_what_cannot_be_judged_is_refused(cli, tree, tmp_path, more, commands, cause):
    (tree / "unused.c").write_text("void unused(void) {}\n")
    commands = {step: line.replace("{tree}", str(tree)) for step, line in commands.items()}
    assert cause in cli(*command(*more, **commands)).refusal()
    assert {path.name for path in tmp_path.iterdir()} == {"tree", "scratch"}
