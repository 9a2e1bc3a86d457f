"""The bundled kernels. Each is the function of its own name, in the C file of that name."""

from collections.abc import Collection
from pathlib import Path

from perfloom.errors import UsageError
from perfloom.openmp.collect.collecting import Kernel

STEPS = 6
# The family, and each macro's smallest and largest value. No kernel needs much over 1 GB.
KERNELS: dict[str, tuple[str, dict[str, tuple[int, int]]]] = {
    "axpby": ("dense", {"N": (2_000, 60_000_000)}),
    "matrix_product": ("dense", {"N": (16, 1_200)}),
    "matrix_vector": ("dense", {"ROWS": (100, 40_000), "COLUMNS": (20, 2_000)}),
    "transpose": ("dense", {"ROWS": (60, 9_000), "COLUMNS": (40, 6_000)}),
    "outer_product": ("dense", {"ROWS": (3, 15), "COLUMNS": (800, 4_000_000)}),
    "gram_triangle": ("dense", {"POINTS": (24, 3_000), "DIMENSIONS": (8, 200)}),
    "gravity": ("dense", {"N": (32, 20_000)}),
    "damped_wave": ("dense", {"N": (300, 20_000_000)}),
    "smooth_line": ("stencil", {"N": (2_000, 60_000_000)}),
    "diffuse_plate": ("stencil", {"N": (48, 7_000)}),
    "sound_volume": ("stencil", {"N": (14, 380)}),
    "blur_image": ("stencil", {"HEIGHT": (12, 4_000), "WIDTH": (20, 6_000)}),
    "filter_signal": ("stencil", {"N": (300, 4_000_000), "TAPS": (8, 200)}),
    "coarsen_grid": ("stencil", {"N": (24, 4_000)}),
    "dot_product": ("reduction", {"N": (2_000, 60_000_000)}),
    "largest_change": ("reduction", {"N": (48, 7_000)}),
    "moments": ("reduction", {"N": (2_000, 100_000_000)}),
    "column_sums": ("reduction", {"ROWS": (30, 5_000), "COLUMNS": (70, 12_000)}),
    "quadrature": ("reduction", {"N": (32, 20_000)}),
    "close_pairs": ("reduction", {"N": (64, 40_000)}),
    "gather": ("irregular", {"N": (1_500, 40_000_000)}),
    "neighbour_mean": ("irregular", {"N": (200, 8_000_000)}),
    "random_walk": ("irregular", {"N": (200, 4_000_000), "HOPS": (8, 24)}),
    "nearest_centre": ("irregular", {"N": (200, 4_000_000), "CENTRES": (8, 100)}),
    "sparse_product": ("irregular", {"N": (200, 6_000_000)}),
}


def suite_kernels(only: Collection[str] = (), smallest: int | None = None) -> list[Kernel]:
    """Those named in `only`, or of a family named there. Each has the `smallest` of its six sizes."""
    families = dict.fromkeys(family for family, _ in KERNELS.values())
    if unknown := [it for it in only if it not in KERNELS and it not in families]:
        raise UsageError(f"the suite has no {unknown[0]!r}; it has {', '.join([*families, *KERNELS])}")
    steps = STEPS if smallest is None else smallest
    if not 1 <= steps <= STEPS:
        raise UsageError(f"the suite has 1 to {STEPS} sizes, not {steps}")
    return [
        Kernel(Path(__file__).with_name(f"{name}.c"), [_sizes(ranges, it) for it in range(steps)], name)
        for name, (family, ranges) in KERNELS.items()
        if not only or name in only or family in only
    ]


def _sizes(ranges: dict[str, tuple[int, int]], step: int) -> dict[str, int]:
    share = step / (STEPS - 1)
    return {name: round(low * (high / low) ** share) for name, (low, high) in ranges.items()}
