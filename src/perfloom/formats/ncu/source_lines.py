"""A launch's counts for each machine instruction, summed by source line."""

import re
from collections import Counter, defaultdict
from typing import Any

from perfloom.text import valid_text

_STALLED = "smsp__pcsamp_warps_issue_stalled_"
# Each weight is a sum of metrics, with these factors.
_SUMS = {
    "samples": {"smsp__pcsamp_sample_count": 1},
    "global_waste": {
        "memory_l2_theoretical_sectors_global": 1,
        "memory_l2_theoretical_sectors_global_ideal": -1,
    },
    "shared_waste": {"memory_l1_wavefronts_shared": 1, "memory_l1_wavefronts_shared_ideal": -1},
    "local": {"memory_l2_theoretical_sectors_local": 1},
    "idle_lanes": {"inst_executed": 32, "thread_inst_executed_true": -1},
    "memory_stall": {f"{_STALLED}long_scoreboard": 1, f"{_STALLED}lg_throttle": 1},
    "barrier_stall": {f"{_STALLED}barrier": 1},
}
_OPCODES = {
    "atomics": re.compile(r"\b(?:ATOM[GS]?|REDG?)\."),
    "fp64": re.compile(r"\bD(?:ADD|MUL|FMA|SETP)\b|\.F64\b"),
    "divisions": re.compile(r"\bMUFU\.R(?:CP|SQ)"),
}


def weights_by_line(action: Any) -> list[dict[str, Any]]:
    """Rows of `file`, `line` and the weights. There are none without `-lineinfo`."""
    by_address: dict[int, Counter[str]] = defaultdict(Counter)
    for weight, terms in _SUMS.items():
        for metric, factor in terms.items():
            for address, value in _instances(action, metric).items():
                by_address[address][weight] += factor * value
    executed = _instances(action, "inst_executed")
    by_line: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for address, weights in by_address.items():
        if (place := action.source_info(address)) is None:
            continue
        code = action.sass_by_pc(address) or ""
        weights.update({kind: executed.get(address, 0) for kind, it in _OPCODES.items() if it.search(code)})
        by_line[valid_text(place.file_name() or ""), place.line()].update(weights)
    return [
        {"file": file, "line": line, **{name: float(value) for name, value in weights.items()}}
        for (file, line), weights in by_line.items()
    ]


def _instances(action: Any, name: str) -> dict[int, int]:
    metric = action.metric_by_name(name)
    if metric is None or not metric.has_correlation_ids():
        return {}
    addresses = metric.correlation_ids()
    return {addresses.as_uint64(at): metric.as_uint64(at) for at in range(metric.num_instances())}
