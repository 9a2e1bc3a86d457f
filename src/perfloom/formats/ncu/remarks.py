"""The measurements that the details page gives only within the sentences of its rules.

The rules' verdicts and estimates are not used.
"""

import polars as pl

from perfloom.formats.ncu.vocabulary import ACTIVE, stall

_NUMBER = r"([0-9]{1,20}(?:\.[0-9]{1,20})?)"
_STALLED = rf"spends {_NUMBER} cycles being stalled waiting (?:for|on) "
_CONFLICTS = rf"results in {_NUMBER} bank conflicts"
_PASSES = rf"of the overall {_NUMBER} wavefronts for shared "
_SECTORS_A_REQUEST = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op"
# The metric, or a name of our own with a space in it, and the sentence with its value.
_QUOTED = {
    "derived__memory_l2_theoretical_sectors_global_excessive": rf"total of {_NUMBER} excessive sectors",
    "memory_l2_theoretical_sectors_global": rf"% of the total {_NUMBER} sectors",
    "derived__memory_l1_wavefronts_shared_excessive": rf"total of {_NUMBER} excessive wavefronts",
    "memory_l1_wavefronts_shared": rf"% of the total {_NUMBER} wavefronts",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum": rf"{_CONFLICTS}.*shared loads",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum": rf"{_CONFLICTS}.*shared stores",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum": rf"{_PASSES}loads",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum": rf"{_PASSES}stores",
    "bytes used by loads": rf"global loads.*only {_NUMBER} of the 32",
    "bytes used by stores": rf"global stores.*only {_NUMBER} of the 32",
    f"{_SECTORS_A_REQUEST}_ld.ratio": rf"global loads.*? {_NUMBER} sectors per request",
    "access bytes": rf"global loads.*accesses {_NUMBER} bytes per thread",
    "expected sectors": rf"Uncoalesced global access, expected {_NUMBER} (?:sectors|transactions)",
    "actual sectors": rf"Uncoalesced global access, expected \d+ \w+, got {_NUMBER}",
    "fp64 slowdown": rf"performance on this device is {_NUMBER}:1",
    "fp64 fused": rf"executes {_NUMBER} fused and \d+ non-fused FP64",
    "fp64 unfused": rf"executes \d+ fused and {_NUMBER} non-fused FP64",
    stall("long_scoreboard"): _STALLED + "a scoreboard dependency on a L1TEX",
    stall("lg_throttle"): _STALLED + r"the (?:local/global|L1 instruction queue for local)",
    stall("barrier"): _STALLED + "sibling warps",
}
_QUOTED_PERCENTAGES = {
    f"sm__pipe_fp64_cycles_active{ACTIVE}": rf"FP64[^.]{{0,20}} highest-utilized pipeline \({_NUMBER}%",
    f"sm__inst_executed_pipe_xu{ACTIVE}": rf"highest utilized pipeline \({_NUMBER}%\) is XU",
    "local share": rf"accounting for {_NUMBER}% of all sectors requested in L1TEX",
    "local instruction share": rf"local memory accesses of this \w+ amount to {_NUMBER}% of all executed",
}


def quoted_values(remarks: pl.DataFrame) -> pl.DataFrame:
    """From `launch` and `text` to `launch`, `metric` and `value`. Sentences are in no locale."""
    texts = remarks.select("launch", pl.col("text").str.replace_all(r"\s+", " "))
    values = {
        metric: pl.col("text").str.extract(pattern).cast(pl.Float64) * factor
        for patterns, factor in ((_QUOTED, 1), (_QUOTED_PERCENTAGES, 0.01))
        for metric, pattern in patterns.items()
    }
    values["has remarks"] = pl.lit(1.0)
    rows = texts.select("launch", **values).unpivot(index="launch", variable_name="metric").drop_nulls()
    # Old versions have a sentence for each instruction that is not coalesced.
    adds_up = pl.col("metric").is_in(["expected sectors", "actual sectors"])
    return rows.with_columns(
        value=pl.when(adds_up).then(pl.col("value").sum().over("launch", "metric")).otherwise("value")
    )
