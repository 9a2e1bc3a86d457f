"""Users' names stay text: in the terminal, and in a spreadsheet."""

import csv
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import perfloom as pf
from perfloom.colocate import updates
from perfloom.colocate.tables import JOBS
from perfloom.formats import sheets
from perfloom.openmp.collect.runs import COLUMNS, Runs
from tests.cli.test_merge import STEPS
from tests.pgo.building import compiled
from tests.support import need_module, need_program
from tests.support.builders import TraceBuilder, profile_of
from tests.support.cuda import nvcc
from tests.support.gpu import Kineto
from tests.support.kernel_reports import loaded, raw_csv, wasting
from tests.support.merging import write_run
from tests.support.model_server import block, scripted
from tests.support.slurm import model_of_three, private_slurm

# Each name, with what must be seen of it.
NAMES = {
    "</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    "[red]a[/x]:tada:": "[red]a[/x]:tada:",
    "\x1b[2Ja\x07\x9b\u202eb": r"\x1b[2Ja\x07\x9b\u202eb",
}
FORMULA = "=SUM(1,2)"
COMMANDS = [
    *("report 2", "report 2 --markdown", "report 2 4 8 16", "top 2", "tree 2", "diff 2 16", "compare 2 4"),
    *("scaling 2 4 8 16", 'query 2 MATCH("*")', "trace waits 2", "trace critical-path 2"),
    *("trace time-profile 2", "trace imbalance 2", "trace runs 2 4", "trace lateness 2"),
    "trace iterations 2",
]


def late_sender(name, ranks):
    builder = TraceBuilder(ranks)
    for rank in range(ranks):
        with builder[rank].region("main"):
            for _ in range(4):
                work = 10**6 * ranks if rank == 0 else 1000
                builder[rank].call(name, work)
                builder[rank].collective("allreduce", 10**6 * ranks - work + 100)
    return builder.build()


@pytest.fixture(scope="module", params=NAMES, ids=["html", "markup", "escapes"])
def named(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for ranks in (2, 4, 8, 16):
        pf.write(late_sender(request.param, ranks), folder / f"{ranks}.perfloom")
    return request.param, folder


@pytest.mark.parametrize("command", COMMANDS)
def test_a_functions_name_shows_as_text(cli, named, command):
    name, folder = named
    shown = cli(*(folder / f"{word}.perfloom" if word.isdecimal() else word for word in command.split()))
    assert shown.status == 0, shown.err
    assert (shown.out + shown.err).replace("\n", "").isprintable()
    assert NAMES[name] in shown.out


# All of them in one, for what takes longer. As a path, it names a file in two folders.
HOSTILE = "=</script><img src=x onerror=f>[red][/x]:tada:\x1b[2J\x9b\u202eb"
HARMLESS = r"=</script><img src=x onerror=f>[red][/x]:tada:\x1b[2J\x9b\u202eb"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("perfloom.report.terminal.parts._WIDTH_OF_A_PIPE", 400)
    Path(HOSTILE).mkdir(parents=True)
    return Path(HOSTILE)


@pytest.fixture
def shows(cli, folder):
    """Runs a command in which `@` stands for the name, and counts where that is seen."""

    def run(command, status=0):
        done = cli(*(word.replace("@", HOSTILE) for word in shlex.split(command)))
        assert done.status == status, done.err
        assert (done.out + done.err).replace("\n", "").isprintable(), command
        return (done.out + done.err).count(HARMLESS)

    return run


def write_table(path, header, *rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])


def test_trace_commands(shows, folder):
    builder = TraceBuilder(2)
    for rank in (0, 1):
        sent = builder[rank].isend(1 - rank, 10)
        builder[rank].call(HOSTILE, 1000 * (1 + rank))
        builder[rank].receive(1 - rank, 1000 * (2 - rank))
        builder[rank].wait(sent)
    trace = builder.build()
    origin = replace(trace.origin, warnings=(HOSTILE,), metadata={"note": HOSTILE})
    pf.write(replace(trace, origin=origin), folder / "run.perfloom")
    # These name no function, so it is the file's name and its warning that they show.
    for command in ("efficiency", "clocks", "comm", "idle", "overlap", "what-if --faster @=2"):
        assert shows(f"trace {command} @/run.perfloom") >= 2, command
    assert shows("trace cut @/run.perfloom --region @ -o @/part.perfloom") >= 3
    assert shows("trace what-if @/run.perfloom --balance @x", status=2) >= 2
    assert shows("info @/run.perfloom") >= 3


def test_gpu_commands(shows, folder):
    file = Kineto()
    file.add("user_annotation", f"{HOSTILE}!", 0, 4)
    file.gpu(HOSTILE, 5, 1000, launch=(1, 2))
    file.host("cudaDeviceSynchronize", 5, 1000)
    file.write(Path("timeline.json"))
    Path("ncu.csv").write_text(raw_csv([(HOSTILE, loaded(l1=80, **wasting(0.5)))]), encoding="utf-8")
    assert shows("trace gpu timeline.json") == 2
    for inputs in ("timeline.json", "ncu.csv", "timeline.json ncu.csv"):
        assert shows(f"gpu diagnose {inputs}") >= 3


def test_gpu_commands_on_source(shows, folder):
    need_module("httpx")
    (folder / "k.cu").write_text("__global__ void halve(float* x) { *x = *x * 0.3 + 0.1; }\n")
    Path("k.cu").write_text(f'#line 1 "{HOSTILE.replace("/", "")}.cu"\n' + (folder / "k.cu").read_text())
    nvcc("-arch=sm_80", "-lineinfo", "-cubin", "k.cu", cwd=".")
    shutil.copy("k.cubin", folder)
    shows("gpu diagnose @/k.cubin")
    with scripted(block("0.3", HOSTILE)) as server:
        gate = "--build 'g++ -D__global__= -x c++ -c k.cu' --check 'echo 1' --time true --rounds 1"
        assert (
            shows(f"gpu optimize --root @ -f k.cu --hint 'halve @' {gate} --endpoint {server.url} -o @/p")
            >= 2
        )


def test_pgo_commands(shows, folder):
    for module in ("capstone", "elftools", "ortools"):
        need_module(module)
    Path("main.c").write_text("int main(void) { return 0; }")
    compiled("app", ["main.c"], "gcc")
    name = HOSTILE.replace(" ", "\\ ")
    Path("app.fdata").write_text(f"1 {name} 0 1 main 0 0 9\n1 {name} 2 1 {name} 8 0 9\n", encoding="utf-8")
    assert shows("pgo inspect --profile app.fdata --new-binary app") >= 1
    Path("app.fdata").write_text("0 [unknown] 0 1 main 0 0 9\n")
    assert shows("pgo match --old-binary app --profile app.fdata --new-binary app -o @/new.fdata") >= 1


def test_omp_commands(shows, folder):
    for module in ("clang.cindex", "torch"):
        need_module(module)
    need_program("gcc")
    comment = f"/* {HOSTILE} */"
    source = f"void f(int n, double *x) {{ {comment}\n  for (int i = 0; i < n; i++) x[i] *= 2;\n}}\n"
    (folder / "f.c").write_text(source, encoding="utf-8")
    assert shows("omp graph @/f.c --size n=9 -o @/f.dot") >= 2
    assert shows("omp variants @/f.c -o @/variants") >= 1
    assert shows("omp advise @/f.c --size n=900000000 --model wombat-a100") >= 3
    options = "--size n=9,99 --kinds cpu --threads 1 --repeats 1"
    assert shows(f"omp collect @/f.c {options} -o @/t.csv") >= 3
    table = pl.read_csv(folder / "t.csv", glob=False)
    pl.concat(table.with_columns(app=pl.lit(f"{HOSTILE}{at}")) for at in range(5)).write_csv("t.csv")
    assert shows("omp train t.csv --sources @/t_sources --steps 0 -o @/m") >= 1
    assert shows("omp predict t.csv --sources @/t_sources --model @/m -o @/p.csv") >= 1
    assert shows("omp evaluate t.csv --sources @/t_sources --steps 0") >= 1


def test_colocate_commands(shows, folder, monkeypatch):
    need_module("rustworkx")
    jobs = [f"{HOSTILE}{at}" for at in range(3)]
    write_table("jobs.csv", "job command", *((job, "true") for job in jobs))
    write_table("pairs.csv", "job partner solo_s corun_s", *((a, b, 10, 11) for a in jobs for b in jobs))
    assert shows("colocate measure jobs.csv -o @ --repeats 1 --partners 1 --no-counters") >= 3
    assert shows("colocate train --pairs pairs.csv -o @/m") >= 1
    assert shows("colocate predict --pairs pairs.csv --model @/m") >= 18
    assert shows("colocate evaluate --pairs pairs.csv") >= 1
    assert shows("colocate plan jobs.csv --model @/m --nodes 1 -o plan.json") >= 3
    assert shows("colocate simulate jobs.csv --pairs pairs.csv --nodes 1 -o @/gantt.html") >= 1
    assert "<img" not in (folder / "gantt.html").read_text(encoding="utf-8")


def test_colocate_submit(request, monkeypatch):
    with private_slurm(pf.colocate.job_submit_lua()) as slurm:
        monkeypatch.setenv("PATH", slurm.path())
        shows = request.getfixturevalue("shows")
        write_table("queue.csv", "job id solo_s command directory", ("hog", HOSTILE, 10, "true", "/"))
        pf.colocate.save_model(model_of_three(), "m")
        shows("colocate plan queue.csv --model m --nodes 1 -o plan.json")
        assert shows("colocate submit plan.json --dry-run") >= 1
        # Slurm's ordinary user must be able to read the records.
        assert shows(f"colocate submit plan.json --state {slurm.folder}/records") >= 1


def test_merge_commands(shows, folder):
    for at, names in enumerate([[HOSTILE], [HOSTILE, "other"]]):
        write_run(folder / f"{at}.prv", STEPS, names)
    assert shows("merge @/0.prv @/1.prv -o @/all.prv") >= 1
    shows("merge plan A B @ --size 3", status=2)


def test_a_folder_whose_name_is_not_utf8(cli, tmp_path):
    folder = tmp_path / os.fsdecode(b"r\xe9s")
    folder.mkdir()
    runs = [folder / f"{ranks}.perfloom" for ranks in (2, 4)]
    for path in runs:
        pf.write(late_sender("solve", int(path.stem)), path)
    for command in ("report", "diff", "compare"):
        assert cli(command, *runs, "-o", folder / "page.html").status == 0, command
        assert "rés" in (folder / "page.html").read_text(encoding="utf-8"), command
    assert "rés" in cli("report", *runs, "--markdown").out
    assert "rés" in cli("report", *runs).out
    for shown in (pf.read(runs[0]), pf.read_ensemble(runs)):
        assert "rés" in shown._repr_html_()


def assert_no_formula(text):
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert f"'{FORMULA}" in cells
    assert [cell for cell in cells if cell.lstrip().startswith("=")] == []


@pytest.mark.parametrize("runs", [["profile"], ["trace"], ["profile", "trace"]], ids=" ".join)
def test_convert_writes_no_formula(cli, tmp_path, runs):
    pf.write(profile_of({f"main;{FORMULA}": 1}), tmp_path / "profile.perfloom")
    pf.write(late_sender(FORMULA, 2), tmp_path / "trace.perfloom")
    assert (
        cli("convert", *(tmp_path / f"{it}.perfloom" for it in runs), "-o", tmp_path / "out.csv").status == 0
    )
    assert_no_formula((tmp_path / "out.csv").read_text())


def test_merge_writes_no_formula(cli, tmp_path):
    runs = [write_run(tmp_path / f"{at}.prv", STEPS, [name]) for at, name in enumerate(["A", FORMULA])]
    assert cli("merge", *runs, "--table", tmp_path / "out.csv").status == 0
    assert_no_formula((tmp_path / "out.csv").read_text())


def test_predictions_hold_no_formula():
    """`omp predict` and `colocate predict` both write through this."""
    assert_no_formula(sheets.to_csv(pl.DataFrame({FORMULA: [FORMULA]})))


def test_measured_pairs_hold_no_formula(tmp_path):
    with updates.editing(tmp_path / "pairs.csv", JOBS, ["job"]) as sheet:
        sheet.add({"job": FORMULA})
    assert_no_formula((tmp_path / "pairs.csv").read_text())


def test_collected_times_hold_no_formula_and_are_resumed(tmp_path):
    row = dict.fromkeys(COLUMNS, "1") | {
        "variant": "cpu",
        "sizes": "n=1",
        "bytes_to": "",
        "compiler": FORMULA,
    }
    Runs(tmp_path / "times.csv", tmp_path).add([(row, b"source")])
    assert_no_formula((tmp_path / "times.csv").read_text())
    assert Runs(tmp_path / "times.csv", tmp_path).has(row, b"source")
