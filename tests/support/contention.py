"""A made-up cluster whose slowdowns are known by construction."""

import numpy as np
import polars as pl

from perfloom import colocate

# The share of a node's memory bandwidth that each application uses.
USE = dict(zip("abcdefgh", np.linspace(0.05, 0.95, 8).tolist(), strict=True))
JOBS = {f"{name}.{size}": use + 0.02 * size for name, use in USE.items() for size in (1, 2)}


def slowdown(job, partner):
    return 1 + 0.8 * JOBS[job] * JOBS[partner]


def jobs_table(counters=True):
    table = pl.DataFrame({"job": list(JOBS), "application": [it[0] for it in JOBS], "solo_s": 100.0})
    idle = np.random.default_rng(0).random(len(JOBS))
    return table.with_columns(traffic=np.array([*JOBS.values()]) * 1e10, idle=idle) if counters else table


def pairs_table(keep=lambda job, partner: True):
    rows = [(a, b, 100.0, 100 * slowdown(a, b)) for a in JOBS for b in JOBS if keep(a, b)]
    return pl.DataFrame(rows, ["job", "partner", "solo_s", "corun_s"], orient="row")


def slowdowns(names, ratios):
    return colocate.Slowdowns(tuple(names), np.array(ratios, float), np.array(ratios, float))


def swf_line(number, submit, run, procs=2, status=1, user=1):
    return f"{number} {submit} -1 {run} {procs} -1 -1 -1 -1 -1 {status} {user} 1 1 -1 -1 -1 -1"
