"""From the counters of AMD's GPUs to the vendor-neutral measures.

What needs the size or the clock of the GPU stays unknown without a file that describes it.
"""

from collections.abc import Callable
from functools import cache

import polars as pl

from perfloom.model.kernels import share_of

_WAVE = 64
_LDS_BYTES = 2**16
_REGISTER_FILE = 512  # for each lane of a SIMD, from MI200 on
_SIMDS = 4
_CYCLES_AN_INSTRUCTION = 4
# A wave's lanes reach the first cache four at a time, and so at best in this many accesses.
_COALESCED_ACCESSES = 16
_ASSUMED_ACCESS_BYTES = 8
col = pl.col


def with_measures(table: pl.DataFrame) -> pl.DataFrame:
    table = table.with_columns(pl.lit(None, pl.Float64).alias(it) for it in _inputs() - set(table.columns))
    for stage in _STAGES:
        table = table.with_columns(**stage())
    return table


@cache
def needed() -> frozenset[str]:
    """The counters that some measure uses, without `_sum`."""
    return frozenset(name for name in _inputs() if name[0].isupper())


def _inputs() -> set[str]:
    return {name for stage in _STAGES for each in stage().values() for name in each.meta.root_names()}


def _launch() -> dict[str, pl.Expr]:
    lanes = pl.coalesce("warp_threads", "device lanes", _WAVE)
    registers = col("vector registers") + col("matrix registers").fill_null(0)
    waves = (col("block_threads") / lanes).ceil()
    by_registers = (_REGISTER_FILE // ((registers / 8).ceil() * 8).clip(8)) * _SIMDS // waves
    shared = pl.coalesce("device shared", _LDS_BYTES)
    limits = {
        "blocks_by_registers": pl.when(col("device has one register file") == 1).then(by_registers),
        "blocks_by_shared": pl.when(col("shared_bytes") > 0).then(shared // col("shared_bytes")),
        "blocks_by_warps": col("device waves") // waves,
    }
    resident = pl.when(col("device waves").is_not_null()).then(pl.min_horizontal(limits.values()).clip(1))
    return {
        "warp_threads": lanes,
        "registers": registers,
        **limits,
        "occupancy_limit": share_of(resident * waves, col("device waves")),
        "waves": col("blocks") / resident / col("processors"),
        # The GPU's count of active cycles includes the profiler's own work, which dwarfs a short kernel.
        "cycles": pl.coalesce(
            col("time") * col("device clock"),
            col("SQ_BUSY_CYCLES") / col("device engines"),
            col("GRBM_GUI_ACTIVE") / col("device dies"),
        ),
    }


def _traffic() -> dict[str, pl.Expr]:
    reads, writes = col("TCC_EA_RDREQ"), col("TCC_EA_WRREQ")
    wide = pl.coalesce("TCC_EA_RDREQ_128B", "TCC_BUBBLE", pl.when(col("device line") == 64).then(0))
    read = pl.coalesce(
        pl.coalesce("FETCH_SIZE", "FetchSize") * 1024,
        64 * (reads + wide) - 32 * col("TCC_EA_RDREQ_32B").fill_null(0),
    )
    written = pl.coalesce(
        pl.coalesce("WRITE_SIZE", "WriteSize") * 1024, 32 * (writes + col("TCC_EA_WRREQ_64B"))
    )
    line, hits, misses = col("device line").fill_null(64), col("TCC_HIT"), col("TCC_MISS")
    l2_hit = pl.coalesce(share_of(hits, hits + misses), col("L2CacheHit") / 100)
    lanes, accesses = col("TCP_TOTAL_ACCESSES"), col("TCP_TOTAL_CACHE_ACCESSES")
    wave_accesses = pl.coalesce(
        "TA_TOTAL_WAVEFRONTS",
        "SQ_INSTS_VMEM",
        col("SQ_INSTS_VMEM_RD") + col("SQ_INSTS_VMEM_WR"),
        lanes / _WAVE,
    )
    atomics = col("TCP_TOTAL_ATOMIC_WITH_RET") + col("TCP_TOTAL_ATOMIC_WITHOUT_RET")
    conflicts = col("SQ_LDS_BANK_CONFLICT")
    # An access of a whole wave takes two passes at least.
    passes = pl.coalesce("SQ_LDS_IDX_ACTIVE", conflicts + 2 * col("SQ_INSTS_LDS"))
    # Before MI300, scratch memory is reached by buffer instructions, which compilers use for little else.
    spills = pl.when(col("scratch_bytes") > 0).then(col("TA_BUFFER_WAVEFRONTS").replace(0, None))
    return {
        "dram_read_bytes": read,
        "dram_write_bytes": written,
        "dram_bytes": read + written,
        "l2_bytes": pl.coalesce("TCC_REQ", hits + misses) * line,
        "l2_hit": l2_hit,
        "l2_read_bytes": pl.coalesce(
            col("TCP_TCC_READ_REQ") * line,
            col("TCC_READ") * line,
            pl.when(l2_hit < 1).then((read + written) / (1 - l2_hit) - written),
        ),
        "useful_bytes": wave_accesses * _WAVE * _ASSUMED_ACCESS_BYTES,
        "global_waste": share_of(accesses - _COALESCED_ACCESSES * wave_accesses, accesses),
        "shared_passes": passes,
        "conflict_passes": conflicts,
        "shared_waste": share_of(conflicts, passes),
        "local_share": pl.when(col("scratch_bytes") == 0).then(0).otherwise(share_of(spills, wave_accesses)),
        "local_instructions": spills,
        "atomic_share": share_of(atomics, lanes),
        "atomics": pl.coalesce("TCC_ATOMIC", atomics / _WAVE),
    }


def _loads() -> dict[str, pl.Expr]:
    def instructions(bits: int, fused: int) -> pl.Expr:
        add, multiply, both = (col(f"SQ_INSTS_VALU_{kind}_F{bits}") for kind in ("ADD", "MUL", "FMA"))
        return add + multiply + fused * both

    slots, valu = col("cycles") * col("processors"), col("SQ_ACTIVE_INST_VALU")
    busy = pl.coalesce("SQ_BUSY_CU_CYCLES", slots)
    issue = pl.coalesce(share_of(valu, slots), col("VALUBusy") / 100)
    shared = share_of(col("shared_passes"), slots)
    caches = {
        "l1_load": pl.max_horizontal(share_of(col("TCP_TOTAL_CACHE_ACCESSES"), slots), shared),
        "l2_load": share_of(col("TCC_REQ"), col("cycles") * col("device channels")),
        "dram_load": share_of(col("dram_bytes"), col("time") * col("dram_peak")),
    }
    fp64, divisions = instructions(64, 1), col("SQ_INSTS_VALU_TRANS_F64")
    return {
        **caches,
        "shared_load": shared,
        "conflict_load": pl.coalesce(share_of(col("conflict_passes"), slots), col("LDSBankConflict") / 100),
        "issue_load": issue,
        "compute_load": pl.max_horizontal(issue, share_of(col("SQ_VALU_MFMA_BUSY_CYCLES"), slots * _SIMDS)),
        "memory_load": pl.when(caches["dram_load"].is_not_null()).then(pl.max_horizontal(caches.values())),
        # One pipeline does all vector arithmetic, and a reciprocal holds it four times as long.
        "fp64_load": share_of(fp64 + 4 * divisions, slots),
        "occupancy": share_of(_CYCLES_AN_INSTRUCTION * col("SQ_WAVE_CYCLES"), busy * col("device waves")),
        "active": share_of(col("SQ_BUSY_CU_CYCLES"), slots),
        "instructions": col("SQ_INSTS_VALU"),
        "fp64_instructions": fp64,
        "fp32_instructions": instructions(32, 1),
        "flops": (instructions(32, 2) + instructions(64, 2)) * col("warp_threads"),
        "fp64_divisions": divisions,
        "active_lanes": pl.coalesce(
            pl.when(valu > 0).then(share_of(col("SQ_THREAD_CYCLES_VALU"), valu * col("warp_threads"))),
            col("VALUUtilization").replace(0, None) / 100,
        ),
        "memory_stall": share_of(col("SQ_WAIT_ANY"), col("SQ_WAVE_CYCLES")),
    }


_STAGES: tuple[Callable[[], dict[str, pl.Expr]], ...] = (_launch, _traffic, _loads)
