"""Runs every command once, and holds the fields of its JSON to the released ones."""

import pytest

import perfloom as pf
from tests.interface import hold_to_release
from tests.interface.test_flags import commands
from tests.support import manual_files
from tests.support.manual import Command, Shell
from tests.support.runs import study

_BEFORE, _AFTER = "examples/imbalance/traces/before", "examples/imbalance/traces/after"
_TABLES = "--jobs jobs.csv --pairs pairs.csv"
_STALE = "--old-binary app-1.0 --profile app-1.0.fdata --new-binary app-2.0"
_TIMES = "times.csv --sources times_sources"
_TRACE_ANALYSES = (
    "efficiency waits critical-path clocks comm time-profile imbalance idle overlap iterations lateness"
)
# By the function of `manual_files` that makes their files.
SCENES = {
    "profiles": [
        *(f"{name} {_BEFORE}" for name in ("report", "info", "top", "tree")),
        """query run.cali '[{"name": "dot"}]'""",
        "convert run.cali -o run.perfloom",
        "scaling study.perfloom",
        f"diff {_AFTER} {_BEFORE} --fail-above 500",
    ],
    "traces": [
        *(f"trace {name} {_BEFORE}" for name in _TRACE_ANALYSES.split()),
        f"trace what-if {_BEFORE} --balance compute_forces",
        f"trace runs {_BEFORE} {_AFTER}",
        f"trace cut {_BEFORE} --ranks 0 -o part.perfloom",
    ],
    "compare": [
        "compare run.cali profile.cubex --reference run.cali",
        "compare --tools callgrind --repeats 1 -- ./app",
        "record --tool callgrind -- ./app",
    ],
    "merge": ["merge plan PAPI_TOT_INS PAPI_L1_DCM", "merge run0.prv run1.prv -o all.prv"],
    "pgo": [f"pgo match {_STALE} -o app-2.0.fdata", f"pgo inspect {_STALE} --against app-1.0.fdata"],
    "gpu_static": [
        "gpu diagnose app kernels.csv timeline.sqlite",
        "report kernels.csv timeline.sqlite",
        "info kernels.csv",
        "trace gpu timeline.sqlite",
    ],
    "gpu_optimize": [
        "gpu optimize kernels.csv -f src/kernels.cu -o faster.patch --build make --check './app --steps 1' "
        "--time './app --steps 1' --min-speedup 1000 --rounds 1 --endpoint http://localhost:8080/v1 --model m"
    ],
    "openmp": [
        "omp graph solver.c --size n=4000",
        "omp variants solver.c",
        "omp advise solver.c --size n=4000",
        "omp collect --kinds cpu --threads 1,2 --smallest 2 -o times.csv",
        f"omp train {_TIMES} -o cluster.model",
        f"omp predict {_TIMES} --model cluster.model -o predicted.csv",
        f"omp evaluate {_TIMES} --models analytic",
    ],
    "colocation": [
        f"colocate train {_TABLES} -o cluster.model",
        f"colocate evaluate {_TABLES}",
        f"colocate predict {_TABLES} --model cluster.model -o predicted.csv",
        f"colocate simulate queue.csv {_TABLES} --model cluster.model --nodes 2",
    ],
    "colocation_slurm": [
        "colocate measure my-jobs.csv --repeats 1 --no-counters -o tables",
        "colocate train --jobs tables/jobs.csv --pairs tables/pairs.csv -o cluster.model",
        "colocate plan queue.csv --jobs tables/jobs.csv --model cluster.model --nodes 2 -o plan.json",
        "colocate submit plan.json --partition share --dry-run",
    ],
}
# Their keys come from the data.
_MAPPINGS = {"metadata", "solo_s", "totals", "sizes", "left_out", "prices_us"}
_COMMANDS = {name for name, command in commands() if command.params} - {"perfloom"}


class _LenientShell(Shell):
    def instead(self, written, typed):
        if any(written in each.line for each in self.commands):
            super().instead(written, typed)


def command_of(line):
    return max((name for name in _COMMANDS if f"perfloom {line}".startswith(f"{name} ")), key=len)


def fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in _MAPPINGS:
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from fields(item, f"{path}.{key}")


def test_no_command_is_left_out():
    assert {command_of(line) for lines in SCENES.values() for line in lines} == _COMMANDS


@pytest.mark.parametrize("scene", SCENES)
def test_the_released_fields_are_kept(scene, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    manual_files.for_every_page()
    pf.write(study(lambda ranks: {"main;solve": 96 / ranks, "main;sort": ranks}), "study.perfloom")
    found = set()
    with _LenientShell([Command(line, []) for line in SCENES[scene]], monkeypatch) as shell:
        if scene not in ("profiles", "traces"):
            getattr(manual_files, scene)(shell)
        cli = request.getfixturevalue("cli")
        for line, _ in shell.commands:
            words = shell.words(line)
            end = words.index("--") if "--" in words else len(words)
            document = cli(*words[:end], "--json", *words[end:]).json
            found |= {f"{command_of(line)}: {field[1:]}" for field in fields(document)}
    hold_to_release(f"json-{scene}", found)
