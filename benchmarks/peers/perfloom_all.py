"""What pipit_all.py does, with perfloom."""

import json
import sys
import time

import numpy as np
import numpy.ma  # NumPy imports it on first use, and pandas has done so before Pipit is timed
import polars as pl

import perfloom.formats.otf2  # noqa: F401
from perfloom import read_trace
from perfloom.analysis import (
    comm_by_process,
    comm_matrix,
    comm_over_time,
    flat_profile,
    idle_time,
    message_histogram,
    span_metrics,
    time_profile,
)

started = time.perf_counter()
trace = read_trace(sys.argv[1])
spans = span_metrics(trace)
per_rank = flat_profile(trace, ranks="each")
mean = flat_profile(trace, ranks="mean")
over_time = time_profile(trace)
idle = idle_time(trace, functions=["MPI_Recv"])
matrix = comm_matrix(trace)
by_process = comm_by_process(trace)
traffic = comm_over_time(trace)
sizes = message_histogram(trace, bins=20)
seconds = time.perf_counter() - started

dense = np.zeros((trace.ranks, trace.ranks))
dense[matrix["sender"], matrix["receiver"]] = matrix["bytes"]
largest = spans.select(pl.col(r"^.*\.(inc|exc)$").max()).to_dict(as_series=False)
answers = {
    "largest costs of a span": largest,
    "flat profiles by rank": {f"{name} on {rank}": costs for name, rank, *costs in per_rank.iter_rows()},
    "mean flat profiles": {name: [value] for name, value, _ in mean.iter_rows()},
    "time profiles": {
        name: np.bincount(*over_time.filter(name=name)[["bin", "time_s"]], 50).tolist()
        for name in mean["name"]
    },
    "idle times": {"idle": idle["idle_s"].to_list()},
    "communication matrices": {"bytes": dense.ravel().tolist()},
    "communication by process": {end: by_process[f"bytes_{end}"].to_list() for end in ("sent", "received")},
    "communication over time": {"bytes": traffic["bytes_sent"].to_list()},
    "message histograms": {"messages": sizes["messages"].to_list()},
}
print(json.dumps({"seconds": seconds, "answers": answers}))
