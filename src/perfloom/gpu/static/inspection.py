"""Disassembles a binary, and counts the signs of each cause by kernel and source line."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from perfloom import parallel
from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.elf import section_headers
from perfloom.formats.source import decode_name
from perfloom.gpu.libraries import is_library_kernel
from perfloom.gpu.static.causes import CAUSES
from perfloom.gpu.static.cubins import Cubin, is_binary, read_cubins
from perfloom.gpu.static.findings import Site, findings_of
from perfloom.gpu.static.frames import own_frames
from perfloom.gpu.static.listing import instructions
from perfloom.gpu.static.programs import run_utility
from perfloom.gpu.static.resources import Resources, kernel_resources
from perfloom.model.finding import Finding
from perfloom.names import short_name
from perfloom.names.demangling import demangled
from perfloom.scratch import scratch_folder

# A loop is taken to run this often, and deeper ones than these to add nothing.
_TRIPS, _DEEPEST = 8, 3
_KERNELS = {
    "name": pl.String,
    "short_name": pl.String,
    "architecture": pl.String,
    "registers": pl.Int64,
    "stack_bytes": pl.Int64,
}


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """Nothing has run, so no finding has a gain."""

    path: str
    kernels: pl.DataFrame  # `name`, `short_name`, `architecture`, `registers`, `stack_bytes`
    findings: tuple[Finding, ...]  # the likeliest to matter first
    warnings: tuple[str, ...]


class Part(NamedTuple):
    """What one cubin shows."""

    architecture: str | None
    kernels: dict[str, Resources]
    signs: pl.DataFrame
    unlined: set[str]  # kernels without line information
    is_debug_build: bool


def inspect(path: str | os.PathLike[str], *, sources: Iterable[str | os.PathLike[str]] = ()) -> Inspection:
    """Finds spills, local arrays, FP64 conversions, divisions and atomics in a cubin or a CUDA binary.

    With `sources`, only lines in those folders count as the user's. Otherwise all but known libraries do.
    """
    warnings: list[str] = []
    folders = [Path(folder).resolve() for folder in sources]
    if missing := [folder for folder in folders if not folder.exists()]:
        raise InputError(missing[0], "no such folder")
    try:
        Path(path).stat()
        if not is_binary(path):
            raise InvalidDataError("is not a cubin, an executable, a library or an object file")
        cubins = list(dict.fromkeys(read_cubins(Path(path), warnings)))
        parts = [part for part in parallel.map_ordered(_disassemble, cubins, "Disassembling") if part]
        if not any(part.kernels for part in parts):
            raise InvalidDataError(f"has no kernels in machine code{''.join(f': {w}' for w in warnings)}")
    except InvalidDataError as error:
        raise InputError(path, str(error)) from None
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    found = of_parts(path, parts, folders)
    return replace(found, warnings=(*warnings, *found.warnings))


def of_parts(path: str | os.PathLike[str], parts: Sequence[Part], sources: Sequence[Path]) -> Inspection:
    kernels = _kernel_table(parts)
    findings = findings_of(_sites(parts, sources), kernels)
    return Inspection(path=os.fspath(path), kernels=kernels, findings=findings, warnings=(*_doubts(parts),))


def _disassemble(cubin: Cubin) -> Part | None:
    with scratch_folder() as folder:
        code = cubin.unpacked(folder)
        sections, kernels = [section.name for section in section_headers(code)], kernel_resources(code)
        if not any(name.startswith(".text.") for name in sections):
            return None
        (folder / "code").write_bytes(code)
        listing = decode_name(run_utility("nvdisasm", ["-c", "-gi", "code"], folder, len(code)).read_bytes())
    return part_of(listing, kernels, is_debug_build=".debug_info" in sections)


def part_of(listing: str, kernels: dict[str, Resources], *, is_debug_build: bool = False) -> Part:
    target = re.search(r"(?:\.target\s+sm_|EF_CUDA_SM)(\d+\w?)", listing[:1000])
    table = instructions(listing)
    return Part(
        f"sm_{target[1]}" if target else None,
        kernels,
        _count_signs(table),
        unlined=kernels.keys() - table.filter(pl.col("frames") != "")["kernel"].unique(),
        is_debug_build=is_debug_build,
    )


def _count_signs(code: pl.DataFrame) -> pl.DataFrame:
    repeats = _TRIPS ** pl.col("loops").clip(upper_bound=_DEEPEST)
    counts = [
        code.lazy()
        .filter(sign.shows)
        .group_by("kernel", "frames", maintain_order=True)
        .agg(count=pl.len(), loops=pl.col("loops").max(), weight=repeats.sum() * sign.cost)
        .with_columns(rule=pl.lit(cause.rule), sign=pl.lit(sign.name))
        for cause in CAUSES
        for sign in cause.signs
    ]
    return pl.concat(counts).collect()


def _sites(parts: Sequence[Part], sources: Sequence[Path]) -> list[Site]:
    own = cache(partial(own_frames, sources=sources))
    sites, seen = [], set[str]()
    for part in parts:
        # A template's kernel is compiled again in each source that uses it.
        sites += [
            Site(rule, sign, demangled(kernel), tuple(own(frames)), count, loops, weight)
            for kernel, frames, count, loops, weight, rule, sign in part.signs.rows()
            if kernel not in seen
            and (own(frames) or (kernel in part.unlined and not is_library_kernel(kernel)))
        ]
        seen.update(part.signs["kernel"])
    return sites


def _kernel_table(parts: Sequence[Part]) -> pl.DataFrame:
    rows = [
        (demangled(symbol), short_name(symbol), part.architecture, *resources)
        for part in parts
        for symbol, resources in part.kernels.items()
    ]
    return pl.DataFrame(rows, schema=_KERNELS, orient="row").unique("name", keep="first").sort("name")


def _doubts(parts: Sequence[Part]) -> list[str]:
    doubts = []
    if unlined := len({kernel for part in parts for kernel in part.unlined}):
        doubts.append(f"{unlined} of its kernels have no source lines; build with -lineinfo")
    if any(part.is_debug_build for part in parts):
        doubts.append("it was built with -G, which turns optimisation off; build with -lineinfo instead")
    return doubts
