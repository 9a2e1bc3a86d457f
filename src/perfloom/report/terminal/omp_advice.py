"""Variants by their times, and the patch."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from perfloom.openmp import Advice, LoopAdvice, Measurement
from perfloom.report.terminal.omp_variants import left_out_lines, verdict_lines
from perfloom.report.terminal.parts import facts, plain, table
from perfloom.report.text import format_microseconds, printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def advice_view(advice: Advice, output: Path | None, *, applied: bool) -> Group:
    sizes = ", ".join(f"{name}={it}" for name, it in advice.sizes.items())
    parts: list[RenderableType] = [
        facts([("Model", advice.model), *[("Sizes", sizes)] * bool(sizes)]),
        Text(),
    ]
    for loop in advice.loops:
        parts += [*verdict_lines(loop.verdict), *_ranking(loop), *left_out_lines(loop.verdict), Text()]
    if not advice.patch:
        return Group(*parts, plain("Nothing to change."))
    for line in advice.patch.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n"):
        text = "\t".join(map(printable, line.split("\t")))
        parts.append(Text(text, _STYLES.get(line[:1], ""), no_wrap=True, overflow="ignore"))
    state = f"Applied to {advice.path}." if applied else f"{advice.path} is unchanged: --apply changes it."
    return Group(*parts, Text(), plain(state + (f" The patch is in {output}." if output else "")))


def _measured(found: Measurement | None) -> tuple[str, str]:
    if found is None:
        return "-", ""
    if found.time_us is None:
        return found.status.replace("no_gpu", "no GPU"), ""
    return format_microseconds(
        found.time_us
    ), f"{format_microseconds(found.least_us)} to {format_microseconds(found.most_us)}"


def _ranking(loop: LoopAdvice) -> Iterator[RenderableType]:
    if not loop.ranking:
        return
    is_measured = any(it.measured for it in loop.ranking)
    grid = table("  Variant", ">Predicted", ">80% interval", *[">Measured", ">Range"] * is_measured)
    for each in loop.ranking:
        is_chosen = each.variant is loop.chosen
        cells = [f"{'>' if is_chosen else ' '} {each.variant.name}", format_microseconds(each.predicted_us)]
        cells += [
            f"{format_microseconds(each.low_us)} to {format_microseconds(each.high_us)}",
            *_measured(each.measured) * is_measured,
        ]
        grid.add_row(*map(plain, cells), style="bold" if is_chosen else None)
    yield grid
    for each in (it for it in loop.ranking if it.measured and it.measured.cause):
        assert each.measured
        yield plain(f"  {each.variant.name}: {each.measured.cause}", "yellow")
    best, *others = loop.ranking
    if not is_measured and others and others[0].predicted_us < best.high_us:
        yield plain("  The first two are within the model's error; --measure 2 decides.", "dim")
