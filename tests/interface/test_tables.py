"""Holds the columns of the tables that the library returns to the released ones."""

import dataclasses
import inspect

import polars as pl

import perfloom as pf
from perfloom import analysis
from tests.interface import hold_to_release
from tests.support import EXAMPLES, merging
from tests.support.gpu import Kineto
from tests.support.runs import study, summed_run
from tests.support.saved import sample_kernels, sample_profile


def columns(name, value):
    """Integers may get wider, so only the family of a column's type is held."""
    if isinstance(value, pl.DataFrame):
        for column, dtype in value.schema.items():
            family = "integer" if dtype.is_integer() else dtype.base_type().__name__.lower()
            yield f"{name}: {column}, {family}"
    elif dataclasses.is_dataclass(value) and not isinstance(value, pf.Profile | pf.Trace | pf.CallTree):
        for field in dataclasses.fields(value):
            if not field.name.startswith("_"):
                yield from columns(f"{name}.{field.name}", getattr(value, field.name))


def hold(name, tables):
    hold_to_release(f"tables-{name}", (line for each in tables.items() for line in columns(*each)))


def two_gpus(folder):
    for rank in range(2):
        file = Kineto(rank)
        file.gpu("solve", 10, 300 * (rank + 1), launch=(0, 5))
        file.gpu("ncclKernel_AllReduce", 300 * (rank + 1), 1000)
        file.write(folder / f"{rank}.json")
    return pf.read_trace(folder)


def test_the_columns_of_every_analysis_are_kept(tmp_path):
    trace, gpus = pf.read_trace(EXAMPLES / "late_sender/traces/before"), two_gpus(tmp_path)
    scaled = study(lambda ranks: {"main;solve": 96 / ranks, "main;sort": ranks})
    groups = pf.Ensemble(summed_run({"main": cost}, version=cost // 3) for cost in range(6))
    special = {
        "call_graph": [sample_profile()],
        "compare_groups": [groups, "version"],
        "correlate": [trace],
        **dict.fromkeys(("gpu_breakdown", "launch_delays", "stragglers"), (gpus,)),
        **dict.fromkeys(("multirun", "node_stats", "scaling_limits", "scaling_models", "speedup"), (scaled,)),
    }
    functions = {name: getattr(analysis, name) for name in analysis.__all__ if name != "what_if"}
    results = {
        name: function(*special.get(name, [trace]))
        for name, function in functions.items()
        if inspect.isfunction(function)
    }
    results["scaling_models.predict"] = results["scaling_models"].predict(64)
    hold("analysis", results)


def test_the_columns_of_the_model_are_kept():
    trace, profile = pf.read_trace(EXAMPLES / "late_sender/traces/before"), sample_profile()
    kernels, ensemble = sample_kernels(), study(lambda ranks: {"main": ranks})
    names = ("spans", "sends", "receives", "collectives", "samples", "states", "instants", "attributes")
    tables = {
        **{f"Trace.table({name})": trace.table(name) for name in names},
        "Trace.locations": trace.locations,
        "Trace.frames": trace.frames,
        "CallTree.table": profile.tree.table(),
        "Profile.table": trace.to_profile().table(),
        "Profile.call_edges": profile.call_edges,
        "Kernels.launches": kernels.launches,
        "Kernels.lines": kernels.lines,
        "Ensemble.metadata": ensemble.metadata,
        "Ensemble.table": ensemble.table(),
    }
    hold("model", tables)


def test_the_columns_of_diff_and_merge_are_kept(tmp_path):
    runs = [
        merging.write_run(
            tmp_path / f"{counter}.prv", [merging.iterations(range(4))], ["PAPI_TOT_INS", counter]
        )
        for counter in ("PAPI_TOT_CYC", "PAPI_L1_DCM")
    ]
    merged = pf.merge.runs(*runs)
    tables = {
        "diff": pf.compare.diff(*(EXAMPLES / f"imbalance/traces/{name}" for name in ("before", "after"))),
        "bursts": pf.merge.bursts(pf.read_trace(runs[0])),
        **{f"Merged.{name}": getattr(merged, name)() for name in ("bursts", "disagreement", "matched")},
    }
    hold("workflows", tables)
