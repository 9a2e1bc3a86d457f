"""Counters, tables, logs of batch systems, plans, batch scripts and pragmas."""

import json
from collections.abc import Iterable
from pathlib import Path

import perfloom as pf
from benchmarks.growth import case
from perfloom import colocate


def _written(folder: Path, lines: Iterable[str], name: str = "input") -> Path:
    (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return folder / name


def _counters(path: Path) -> None:
    pf.read_counters(path).features()


@case(3000, _counters)
def perf_stat_intervals(folder: Path, size: int) -> Path:
    rows = (f"{at // 6 + 1}.000000000,CPU{at % 2},5,,event{at % 3},9,100.00,," for at in range(size))
    return _written(folder, rows)


@case(1500, _counters)
def perf_stat_runs_of_other_events(folder: Path, size: int) -> Path:
    run = " Performance counter stats for 'a':\n 1,234 event{}\n 1.5 seconds time elapsed"
    return _written(folder, map(run.format, range(size)))


@case(2000, _counters)
def likwid_regions(folder: Path, size: int) -> Path:
    table = "TABLE,Region r{0},Group 1 Raw,X,1\nEvent,Counter,Core 0,Core 1\nEVENT_{0},PMC0,5,7"
    return _written(folder, map(table.format, range(size)))


def _log(path: Path) -> None:
    from perfloom.colocate.workloads import read_log

    read_log(path, ["a"])


@case(8000, _log)
def swf_jobs(folder: Path, size: int) -> Path:
    jobs = (f"\n{at} {at} -1 60 4 -1 -1 -1 -1 -1 {1 + at % 3} {at} 1 1 -1 -1 -1 -1" for at in range(size))
    return _written(folder, jobs)


@case(20_000, colocate.read_pairs)
def sheet_rows(folder: Path, size: int) -> Path:
    return _written(folder, ["job;partner;solo_s;corun_s", *(f"j{at};k;1.000,5;7,5" for at in range(size))])


@case(30, colocate.read_jobs)
def sheet_columns(folder: Path, size: int) -> Path:
    header = ",".join(["job", *(f"counter {at}" for at in range(size))])
    return _written(folder, [header, *(f"j{at}" + ",1.250" * size for at in range(20))])


@case(3000, colocate.read_queue)
def queue_commands(folder: Path, size: int) -> Path:
    return _written(folder, ["job,command", *(f"a,./a 'run {at}'" for at in range(size))])


def _runs(path: Path) -> None:
    from perfloom.openmp.table import read_table

    read_table(path, timed=True)


@case(8000, _runs)
def openmp_rows(folder: Path, size: int) -> Path:
    rows = (f"k.c,k,cpu,N={at};M=2,1.5" for at in range(size))
    return _written(folder, ["source_file,function,variant,sizes,runtime_us", *rows])


@case(3000, colocate.load_plan)
def plan_jobs(folder: Path, size: int) -> Path:
    jobs = tuple(
        colocate.PlannedJob(
            queued=colocate.QueuedJob(id=str(at), job="a"),
            nodes=(0,),
            halves=(),
            after=(str(at - 1),) * (at > 0),
            start_s=at,
            end_s=at + 1,
        )
        for at in range(size)
    )
    colocate.save_plan(colocate.Plan(cluster=colocate.Cluster(), jobs=jobs), folder / "plan")
    return folder / "plan"


def _script(path: Path) -> None:
    from perfloom.colocate.slurm.scripts import read_script

    read_script(str(path))


@case(4000, _script)
def batch_script_options(folder: Path, size: int) -> Path:
    return _written(folder, ["#!/bin/sh", *["#SBATCH --output='a b' -n4"] * size])


def _source(path: Path) -> None:
    from perfloom.openmp.frontend import parse

    parse(path)


@case(200, _source)
def pragmas_and_macros(folder: Path, size: int) -> Path:
    block = "#define M{0} M{1}\n#if 0\n#endif\n#pragma omp declare simd simdlen(4)\nint f{0}(void);"
    return _written(folder, (block.format(at + 1, at) for at in range(size)), "k.c")


def _flags(path: Path) -> None:
    from perfloom.openmp.frontend.flags import Flags

    path.touch()  # or the entries would be remembered
    Flags(compile_commands=path).arguments(path.with_name("0.c"))


@case(30_000, _flags)
def compile_commands(folder: Path, size: int) -> Path:
    entries = [{"directory": ".", "file": f"{at}.c", "command": "cc -DA -Ib"} for at in range(size)]
    return _written(folder, [json.dumps(entries)])
