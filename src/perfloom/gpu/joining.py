"""One table of a program's kernels, from its reports and from the timeline that has their true times."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import polars as pl

from perfloom.analysis.gpu_labels import telling_labels
from perfloom.gpu.timeline_rules.run import Run
from perfloom.model.kernels import Kernels, merge_passes
from perfloom.names import labelled_name, short_name
from perfloom.names.kernels import kernel_key, without_descriptor
from perfloom.names.templates import own_name, without_parameters

_SHARES = ("share", "waited", "awaited")
_LONGEST_ARGUMENTS = 40
# From the strictest. Old versions of Nsight Compute print only the function's name.
_KEYS: tuple[Callable[[str], str], ...] = (
    str,
    kernel_key,
    lambda name: short_name(name).rpartition("::")[2],
    lambda name: own_name(kernel_key(name)),
)


def all_launches(reports: Sequence[Kernels]) -> pl.DataFrame:
    """Reports that measure the same are ranks or repeats, and add up. Others are passes over the same run."""
    alike: dict[frozenset[str], list[pl.DataFrame]] = defaultdict(list)
    known: list[str] = []
    for report in reports:
        table = report.launches.filter(pl.col("name").is_in(list(report.tree.names)))
        table = table.with_columns(pl.col("name").replace(matching(table["name"], known, _KEYS[:2])))
        known += table["name"].unique().to_list()
        alike[frozenset(column.name for column in table if column.count())].append(table)
    passes = [pl.concat(tables) for tables in alike.values()]
    return merge_passes(passes) if len(passes) > 1 else passes[0]


def matching(
    names: Sequence[str] | pl.Series,
    others: Sequence[str] | pl.Series,
    keys: Sequence[Callable[[str], str]] = _KEYS,
) -> dict[str, str]:
    """For each name, the other that means the same kernel, if exactly one does."""
    pairs: dict[str, str] = {}
    left, right = set(names), set(others)
    for key in keys:
        if not left or not right:
            break
        ours, theirs = _by_key(left, key), _by_key(right, key)
        found = {it[0]: theirs[at][0] for at, it in ours.items() if len(it) == 1 == len(theirs.get(at, ()))}
        if key not in _KEYS[:2]:  # two instances of a template are two kernels
            found = {one: other for one, other in found.items() if not _both_templates(one, other)}
        pairs |= found
        left, right = left - set(found), right - set(found.values())
    return pairs


def _both_templates(*names: str) -> bool:
    has_lambdas = all("lambda" in name for name in names) and len(set(map(short_name, names))) == 1
    return all("<" in kernel_key(name) for name in names) and not has_lambdas


def _by_key(names: set[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for name in names:
        grouped[key(name)].append(name)
    return grouped


def totals(launches: pl.DataFrame | None, run: Run | None) -> pl.DataFrame:
    """`name`, `label`, `launches`, `total_s` and `share` of the run. The host has `waited` for a part of that
    share, and `awaited` is the part that a fix can save.

    Kernels have the timeline's names and times. One that the timeline lacks has no share.
    """
    tables = []
    if run:
        whole = run.time * run.timeline.devices.height
        kernels = run.timeline.kernels.filter(pl.col("work") != "copy")
        # A host that never waits at all was not recorded in full.
        awaited = pl.when(pl.col("waited_s").sum() > 0).then("waited_s").otherwise("total_s")
        waited = pl.coalesce("waited_s", "total_s")
        shares = {"share": pl.col("total_s") / whole, "waited": waited / whole, "awaited": awaited / whole}
        tables.append(kernels.select("name", "label", "launches", "work", "total_s", **shares))
    if launches is not None:
        count, time = pl.col("count"), pl.col("time")
        total = pl.when(~time.has_nulls()).then((count * time).sum())
        table = launches.group_by("name", maintain_order=True).agg(launches=count.sum(), total_s=total)
        table = table.join(telling_labels(launches), "name", "left", maintain_order="left")
        share = (pl.col("total_s") / launches.select((count * time).sum()).item()).fill_nan(None)
        tables.append(
            table.with_columns(work=pl.lit("compute"), **({} if run else dict.fromkeys(_SHARES, share)))
        )
    both = pl.concat(tables, how="diagonal_relaxed")
    return (
        both.group_by("name", maintain_order=True)
        .agg(pl.col("label").drop_nulls().first(), pl.exclude("label").first())
        .with_columns(pl.col(_SHARES).fill_nan(None).clip(0, 1))
        .sort("share", "total_s", "launches", descending=True, nulls_last=True, maintain_order=True)
    )


def distinct_names(table: pl.DataFrame) -> list[str]:
    """Short names. Those that would be equal get their template arguments if these are short, or a number."""
    names = table["name"].to_list()
    shorts = [labelled_name(*row) for row in table.select("name", "label").iter_rows()]
    repeats = Counter(shorts)
    for at, name in enumerate(names):
        if repeats[shorts[at]] > 1:
            _, bracket, arguments = without_parameters(without_descriptor(name)).partition("<")
            shorts[at] += (bracket + arguments) * (len(arguments) <= _LONGEST_ARGUMENTS)
    repeats, seen = Counter(shorts), Counter[str]()
    for at, short in enumerate(shorts):
        seen[short] += 1
        shorts[at] += f" ({seen[short]})" * (repeats[short] > 1)
    return shorts
