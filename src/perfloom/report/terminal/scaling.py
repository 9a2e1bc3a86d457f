"""The view of `perfloom scaling`."""

from rich.console import Group, RenderableType
from rich.text import Text

from perfloom.analysis.limits import ScalingLimits
from perfloom.analysis.normal_form import LEAST_SIZES
from perfloom.model.tree import CallTree
from perfloom.model.units import format_share, format_value
from perfloom.names import short_name
from perfloom.report.terminal.parts import bar, function_name, plain, table

_CALLERS_SHOWN = 2


def scaling_view(limits: ScalingLimits, tree: CallTree) -> RenderableType:
    told = " (told from the runs; see --mode)" if limits.mode_inferred else ""
    title = Text.assemble(
        plain(f"{limits.mode.capitalize()} scaling of {limits.metric} per rank", "bold"), plain(told, "dim")
    )
    losses = _losses(limits, tree) if limits.rows.height else plain("No call path loses time.")
    return Group(title, _sizes(limits), plain(_outlook(limits), "dim"), "", losses)


def _sizes(limits: ScalingLimits) -> RenderableType:
    modelled = [">Model", ">Off by", ""] if limits.at else []
    grid = table(f">{limits.by}", ">Runs", ">Measured", ">Efficiency", "", *modelled)
    for size, runs, value, efficiency, predicted in limits.sizes.rows():
        cells = [_size(size), f"{runs:,}", format_value(value, limits.unit), format_share(efficiency)]
        row = [*map(plain, cells), bar(efficiency)]
        if limits.fitted_up_to is not None:
            off = f"{predicted / value - 1:+.1%}" if value else "-"
            unseen = "not fitted" if size > limits.fitted_up_to else ""
            row += [plain(format_value(predicted, limits.unit)), plain(off), plain(unseen, "dim")]
        grid.add_row(*row)
    return grid


def _outlook(limits: ScalingLimits) -> str:
    if limits.at is None:
        return f"Models and predictions need runs of {LEAST_SIZES} sizes or more."
    text = f"The models predict {format_value(limits.predicted, limits.unit)} at {_size(limits.at)}."
    if limits.trial_error is not None:
        text += f" Fitted without the largest size, they miss it by {limits.trial_error:+.1%}."
    return text


def _losses(limits: ScalingLimits, tree: CallTree) -> RenderableType:
    first, last = (_size(limits.sizes["size"][end]) for end in (0, -1))
    ahead = [] if limits.at is None else [f">At {_size(limits.at)}", ">Lost", "Growth"]
    grid = table(f">At {first}", f">At {last}", ">Lost", *ahead, "*Function, and its callers")
    for row in limits.rows.to_dicts():
        cells = [
            *(format_value(row[end], limits.unit) for end in ("first", "last")),
            format_share(row["lost"]),
        ]
        if ahead:
            growth = "erratic" if row["predicted"] is None else row["growth"]
            cells += [
                format_value(row["predicted"], limits.unit),
                format_share(row["predicted_lost"]),
                growth,
            ]
        callers = tree.path(row["node"])[-2::-1][:_CALLERS_SHOWN]
        name = function_name(row["name"], label=row.get("label"))
        name.append(plain("".join(f" < {short_name(caller)}" for caller in callers), "dim"))
        grid.add_row(*map(plain, cells), name)
    return grid


def _size(size: float) -> str:
    return f"{size:,.0f}" if size == round(size) else f"{size:g}"
