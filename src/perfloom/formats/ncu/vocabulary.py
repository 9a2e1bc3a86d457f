"""The metrics behind the labels of the details page, in versions from 2019 on."""

import re

DEVICE_NAME = "device__attribute_display_name"
ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
ACTIVE = ".avg.pct_of_peak_sustained_active"


def stall(reason: str) -> str:
    return f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"


_LABELS = {
    "gpu__time_duration.sum": "Duration",
    "gpc__cycles_elapsed.max": "Elapsed Cycles",
    "sm__cycles_active.avg": "SM Active Cycles",
    f"sm__throughput{ELAPSED}": "Compute (SM) Throughput|Compute (SM) [%]|SM [%]|SOL SM",
    f"gpu__compute_memory_throughput{ELAPSED}": "Memory Throughput|Memory [%]|SOL Memory",
    f"gpu__dram_throughput{ELAPSED}": "DRAM Throughput|SOL DRAM|SOL FB",
    f"lts__throughput{ELAPSED}": "L2 Cache Throughput|SOL L2 Cache|SOL L2",
    f"l1tex__throughput{ACTIVE}": "L1/TEX Cache Throughput|SOL L1/TEX Cache|SOL TEX",
    f"sm__issue_active{ELAPSED}": "SM: Issue Active|SOL SM: Issue Active",
    f"sm__pipe_fp64_cycles_active{ELAPSED}": "SM: Pipe Fp64 Cycles Active|SOL SM: Pipe Fp64 Cycles Active",
    f"sm__inst_executed_pipe_xu{ELAPSED}": "SM: Inst Executed Pipe Xu|SOL SM: Inst Executed Pipe Xu",
    f"lts__d_atomic_input_cycles_active{ELAPSED}": "L2: D Atomic Input Cycles Active",
    "sm__inst_executed.avg.per_cycle_elapsed": "Executed Ipc Elapsed",
    "l1tex__t_sector_hit_rate.pct": "L1/TEX Hit Rate|L1 Hit Rate",
    "lts__t_sector_hit_rate.pct": "L2 Hit Rate",
    "sass__inst_executed_register_spilling_mem_local": "Local Memory Spilling Requests",
    "smsp__average_warp_latency_per_inst_issued.ratio": "Warp Cycles Per Issued Instruction",
    "smsp__thread_inst_executed_per_inst_executed.ratio": "Avg. Active Threads Per Warp",
    "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio": "Avg. Not Predicated Off Threads Per Warp",
    "smsp__inst_executed_op_branch.sum": "Branch Instructions",
    "smsp__inst_executed.sum": "Executed Instructions",
    "smsp__inst_executed.avg": "Avg. Executed Instructions Per Scheduler",
    stall("long_scoreboard"): "Stall Long Scoreboard",
    stall("lg_throttle"): "Stall LG Throttle",
    stall("barrier"): "Stall Barrier",
    "launch__grid_size": "Grid Size",
    "launch__block_size": "Block Size",
    "launch__registers_per_thread": "Registers Per Thread",
    "launch__shared_mem_per_block_static": "Static Shared Memory Per Block",
    "launch__shared_mem_per_block_dynamic": "Dynamic Shared Memory Per Block",
    "launch__sm_count": "# SMs",
    "launch__waves_per_multiprocessor": "Waves Per SM",
    "launch__occupancy_limit_registers": "Block Limit Registers",
    "launch__occupancy_limit_shared_mem": "Block Limit Shared Mem",
    "launch__occupancy_limit_warps": "Block Limit Warps",
    "launch__occupancy_limit_blocks": "Block Limit SM",
    "sm__maximum_warps_per_active_cycle_pct": "Theoretical Occupancy",
    f"sm__warps_active{ACTIVE}": "Achieved Occupancy",
}
_METRIC_OF = {label: metric for metric, labels in _LABELS.items() for label in labels.split("|")}
# `--print-metric-name label-name` prints both.
_WORD = re.compile(r"[^\s()]+")


def metric_name(label: str, unit: str) -> str:
    label = label.strip()
    if label == "Memory Throughput" and "/" in unit:
        return "dram__bytes.sum.per_second"
    return next((word for word in _WORD.findall(label) if "__" in word), _METRIC_OF.get(label, label))
