"""From Nsight Compute's metrics to the vendor-neutral measures. Each has fallbacks, the most exact first."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import polars as pl

from perfloom.formats.ncu.vocabulary import ACTIVE, ELAPSED, stall
from perfloom.model.kernels import share_of

Stage: TypeAlias = dict[str, pl.Expr]
_WARP = 32
_SECTOR = 32
_SCHEDULERS = 4
_FAST_FP64 = [6.0, 7.0, 8.0, 9.0, 10.0]  # compute capabilities
_HALF_WIDTH = [6.0, 7.0, 7.2, 7.5, 8.0]  # those with 64 FP32 lanes in a processor, not 128
_SPECIAL_RATE = 0.5  # instructions a cycle and processor
_ASSUMED_ACCESS_BYTES = 8
_LOADS = 0.75  # their assumed share of the accesses, where those were not counted
_NARROW_SHARED = 7.5  # the compute capability whose shared memory takes two cycles for a pass
_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_{}.sum"
_REQUESTS = "l1tex__t_requests_pipe_lsu_mem_{}.sum"
_ATOMIC = ("global_op_atom", "global_op_red")
_PLAIN = ("global_op_ld", "global_op_st")
_LOCAL = ("local_op_ld", "local_op_st")
col = pl.col


def with_measures(table: pl.DataFrame) -> pl.DataFrame:
    """`table` has a column for each metric, in base units, and `capability`."""
    table = table.with_columns(pl.lit(None, pl.Float64).alias(it) for it in needed() - set(table.columns))
    for stage in _STAGES:
        table = table.with_columns(**stage())
    return table


@cache
def needed() -> frozenset[str]:
    """The metrics that some measure uses."""
    used, made = set[str](), set[str]()
    for stage in _STAGES:
        measures = stage()
        used |= {name for each in measures.values() for name in each.meta.root_names()} - made
        made |= set(measures)
    return frozenset(used)


def _sum(template: str, *parts: str) -> pl.Expr:
    """Null only if all are."""
    names = [template.format(part) for part in parts]
    return pl.when(pl.coalesce(names).is_not_null()).then(pl.sum_horizontal(names))


def _load(*units: str) -> pl.Expr:
    while_active = (col(unit + ACTIVE) * col("active").fill_null(1) for unit in units)
    return pl.coalesce(*(unit + ELAPSED for unit in units), *while_active).clip(0, 1)


def _launch() -> Stage:
    limits = {"registers": "registers", "shared": "shared_mem", "warps": "warps", "slots": "blocks"}
    resident = pl.min_horizontal(f"launch__occupancy_limit_{limit}" for limit in limits.values())
    blocks, waves = pl.coalesce("launch__grid_size", "grid"), col("launch__waves_per_multiprocessor")
    cycles = pl.coalesce("gpc__cycles_elapsed.max", "sm__cycles_elapsed.max", "sm__cycles_elapsed.avg")
    clock = col("sm__cycles_elapsed.avg.per_second")
    peak = "sm__sass_thread_inst_executed_op_{}fma_pred_on.sum.peak_sustained"
    return {
        "time": pl.coalesce(*(f"gpu__time_duration{it}" for it in (".sum", ".avg", "")), cycles / clock),
        "blocks": blocks,
        "block_threads": pl.coalesce("launch__block_size", "block"),
        "warp_threads": pl.lit(_WARP),
        "registers": col("launch__registers_per_thread"),
        "shared_bytes": _sum("launch__shared_mem_per_block_{}", "static", "dynamic"),
        "processors": pl.coalesce(
            "launch__sm_count",
            "device__attribute_multiprocessor_count",
            (col("smsp__inst_executed.sum") / col("smsp__inst_executed.avg") / _SCHEDULERS)
            .fill_nan(None)
            .round(),
            pl.when(waves >= 0.05).then((blocks / waves / resident).round()),
        ),
        "cycles": cycles,
        "fp64_slowdown": pl.coalesce(
            col(peak.format("f")) / col(peak.format("d")),
            "fp64 slowdown",
            pl.when(col("capability").is_in(_FAST_FP64)).then(2).when(col("capability") >= 8).then(64),
            pl.when(col("capability").is_not_null()).then(32),
        ),
        "waves": waves,
        "occupancy": col(f"sm__warps_active{ACTIVE}"),
        "occupancy_limit": col("sm__maximum_warps_per_active_cycle_pct"),
        "active": share_of(col("sm__cycles_active.avg"), cycles),
        **{f"blocks_by_{ours}": col(f"launch__occupancy_limit_{theirs}") for ours, theirs in limits.items()},
    }


def _loads() -> Stage:
    passes = "l1tex__data_pipe_lsu_wavefronts_mem_shared"
    conflicts = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared"
    by_source, ideal = col("memory_l1_wavefronts_shared"), col("memory_l1_wavefronts_shared_ideal")
    # The counter of conflicts also counts clashes with other clients of L1, so the source's figure is first.
    conflict_passes = pl.coalesce(
        by_source - ideal,
        "derived__memory_l1_wavefronts_shared_excessive",
        f"{conflicts}.sum",
        _sum(conflicts + "_op_{}.sum", "ld", "st"),
    )
    accesses = pl.coalesce(
        _sum("smsp__inst_executed_op_shared_{}.sum", "ld", "st"),
        _sum("smsp__sass_inst_executed_op_shared_{}.sum", "ld", "st"),
    )
    shared_passes = pl.coalesce(
        by_source, f"{passes}.sum", _sum(passes + "_op_{}.sum", "ld", "st"), accesses + conflict_passes
    )
    cycles_a_pass = pl.when(col("capability") == _NARROW_SHARED).then(2).otherwise(1)
    return {
        "compute_load": _load("sm__throughput"),
        "memory_load": _load("gpu__compute_memory_throughput"),
        "issue_load": pl.coalesce(
            _load("sm__issue_active", "smsp__issue_active", "sm__inst_issued"),
            col("sm__inst_executed.avg.per_cycle_elapsed") / _SCHEDULERS,
        ),
        "fp64_load": _load("sm__pipe_fp64_cycles_active", "sm__inst_executed_pipe_fp64"),
        "special_load": _load("sm__inst_executed_pipe_xu"),
        "l1_load": _load("l1tex__throughput"),
        "l2_load": _load("lts__throughput"),
        "dram_load": _load("gpu__dram_throughput", "dram__throughput"),
        "atomic_load": pl.max_horizontal(
            _load("lts__d_atomic_input_cycles_active"),
            "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed",
        ),
        "shared_load": share_of(shared_passes * cycles_a_pass, col("cycles") * col("processors")),
        "shared_atomic_load": col(f"{passes}_op_atom.sum.pct_of_peak_sustained_elapsed"),
        "shared_passes": shared_passes,
        "conflict_passes": conflict_passes,
        "shared_waste": pl.coalesce(share_of(conflict_passes, shared_passes), _has_no_complaint()),
    }


def _has_no_complaint() -> pl.Expr:
    """0 on a details page whose source counters were checked, since it mentions them only if they are bad."""
    return col("smsp__inst_executed_op_branch.sum") * col("has remarks") * 0


def _waste_by_requests() -> pl.Expr:
    """From L1's counters. Threads that read one address leave a sector unused too, but need only one."""
    sizes = {size: col(f"smsp__sass_inst_executed_op_memory_{8 * size}b.sum") for size in (1, 2, 4, 8, 16)}
    mean_size = pl.sum_horizontal(size * it for size, it in sizes.items()) / pl.sum_horizontal(sizes.values())
    size = pl.coalesce(mean_size.fill_nan(None), "access bytes")
    per_request = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_{}.ratio"
    sectors = pl.coalesce(
        (_sum(_SECTORS, *_PLAIN) / _sum(_REQUESTS, *_PLAIN)).fill_nan(0), _of_loads_and_stores(per_request)
    )
    per_sector = "smsp__sass_average_data_bytes_per_sector_mem_global_op_{}"
    loads, stores = col("bytes used by loads"), col("bytes used by stores")
    remarked = _LOADS * loads.fill_null(_SECTOR) + (1 - _LOADS) * stores.fill_null(_SECTOR)
    used = pl.coalesce(
        _over_sectors(f"{per_sector}.pct"),
        _over_sectors(f"{per_sector}.ratio") / _SECTOR,
        pl.when(pl.coalesce(loads, stores).is_not_null()).then(remarked / _SECTOR),
    )
    # A warp's coalesced access takes as many sectors as each thread's has bytes.
    ideal = pl.coalesce(size, pl.when(used.is_null()).then(_ASSUMED_ACCESS_BYTES).otherwise(1))
    return pl.min_horizontal(share_of(sectors - ideal, sectors), 1 - used)


def _over_sectors(template: str) -> pl.Expr:
    """Scattered stores may take most of the sectors, however few they are."""
    loads, stores = (col(_SECTORS.format(part)) for part in _PLAIN)
    total = loads * col(template.format("ld")) + stores * col(template.format("st"))
    return pl.coalesce((total / (loads + stores)).fill_nan(None), _of_loads_and_stores(template))


def _of_loads_and_stores(template: str) -> pl.Expr:
    """A kernel without accesses of one kind has a ratio of 0 for them."""
    loads, stores = (col(template.format(way)).replace(0, None) for way in ("ld", "st"))
    return pl.coalesce(_LOADS * loads + (1 - _LOADS) * stores, loads, stores)


def _traffic() -> Stage:
    def dram(way: str) -> pl.Expr:
        name = f"dram__bytes_{way}.sum"
        return pl.coalesce(
            name, col(f"dram__sectors_{way}.sum") * _SECTOR, col(f"{name}.per_second") * col("time")
        )

    sectors = pl.coalesce("memory_l2_theoretical_sectors_global", _sum(_SECTORS, *_PLAIN))
    waste = pl.coalesce(
        share_of(sectors - col("memory_l2_theoretical_sectors_global_ideal"), sectors),
        share_of(col("derived__memory_l2_theoretical_sectors_global_excessive"), sectors),
        share_of(col("actual sectors") - col("expected sectors"), col("actual sectors")),
        _has_no_complaint(),
        _waste_by_requests(),
    )
    local, atomic = _sum(_SECTORS, *_LOCAL), _sum(_REQUESTS, *_ATOMIC)
    return {
        "dram_read_bytes": dram("read"),
        "dram_write_bytes": dram("write"),
        "dram_bytes": pl.coalesce(
            dram("read") + dram("write"), "dram__bytes.sum", col("dram__bytes.sum.per_second") * col("time")
        ),
        "l2_bytes": pl.coalesce(col("lts__t_sectors.sum") * _SECTOR, "lts__t_bytes.sum"),
        "l1_hit": col("l1tex__t_sector_hit_rate.pct"),
        "l2_hit": col("lts__t_sector_hit_rate.pct"),
        "l2_read_bytes": pl.coalesce(f"lts__t_sectors_{it}op_read.sum" for it in ("srcunit_tex_", ""))
        * _SECTOR,
        "useful_bytes": sectors * _SECTOR * (1 - waste),
        "global_waste": waste,
        "local_share": pl.coalesce(share_of(local, local + _sum(_SECTORS, *_PLAIN, *_ATOMIC)), "local share"),
        "atomic_share": share_of(atomic, atomic + _sum(_REQUESTS, *_PLAIN)),
        "atomics": pl.coalesce(_sum(_SECTORS, *_ATOMIC), atomic),
    }


def _instructions() -> Stage:
    def operations(precision: str, fused: int) -> pl.Expr:
        """Summed over the threads."""

        def count(kind: str) -> pl.Expr:
            name = f"__sass_thread_inst_executed_op_{precision}{kind}_pred_on.sum"
            return pl.coalesce(
                f"smsp{name}", f"sm{name}", col(f"smsp{name}.per_cycle_elapsed") * col("cycles")
            )

        return count("add") + count("mul") + fused * count("fma")

    def stalled(*reasons: str) -> pl.Expr:
        between = col("smsp__average_warp_latency_per_inst_issued.ratio")
        by_warp = _sum("smsp__warp_issue_stalled_{}_per_warp_active.pct", *reasons)
        return pl.coalesce(share_of(_sum("{}", *map(stall, reasons)), between), by_warp)

    single, double = operations("f", 2), operations("d", 2)
    slots = col("cycles") * col("processors")
    fp32_rate = pl.when(col("capability").is_in(_HALF_WIDTH)).then(64 / _WARP).otherwise(128 / _WARP)
    instructions = pl.coalesce(
        "smsp__inst_executed.sum", "sm__inst_executed.sum", col("issue_load") * slots * _SCHEDULERS
    )
    return {
        "instructions": instructions,
        "local_instructions": pl.coalesce(
            _sum("sass__inst_executed_local_{}", "loads", "stores"),
            _sum(_REQUESTS, *_LOCAL),
            col("local instruction share") * instructions,
            "sass__inst_executed_register_spilling_mem_local",
        ),
        "fp64_instructions": pl.coalesce(
            col("fp64_load") * slots * fp32_rate / col("fp64_slowdown"),
            col("fp64 fused") + col("fp64 unfused"),
        ),
        "fp32_instructions": operations("f", 1) / _WARP,
        "flops": pl.coalesce(single + double, single, double),
        "special_instructions": col("special_load") * slots * _SPECIAL_RATE,
        "fp64_divisions": col("fp64 divisions"),
        "other_divisions": col("other divisions"),
        "fp64_conversions": col("fp64 conversions"),
        "active_lanes": pl.coalesce(
            f"smsp__thread_inst_executed_{it}per_inst_executed.ratio" for it in ("pred_on_", "")
        )
        / _WARP,
        "memory_stall": stalled("long_scoreboard", "lg_throttle"),
        "barrier_stall": stalled("barrier"),
    }


_STAGES: tuple[Callable[[], Stage], ...] = (_launch, _loads, _traffic, _instructions)
