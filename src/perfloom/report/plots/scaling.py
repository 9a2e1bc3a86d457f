"""Cost against the number of ranks."""

from collections.abc import Iterator

import plotly.graph_objects as go

from perfloom.analysis.scaling_curves import Curve, ScalingCurves
from perfloom.analysis.scaling_curves import scaling_curves as measured_and_modelled
from perfloom.errors import UsageError
from perfloom.model.ensemble import Ensemble
from perfloom.model.units import format_value
from perfloom.report.plots.palette import INK, QUIET, Palette
from perfloom.report.plots.parts import Names, figure, hover, quantity


def scaling_curves(ensemble: Ensemble, metric: str | None = None, *, n: int = 5) -> go.Figure:
    """The whole run and the `n` call paths that lose most, as measured and as modelled."""
    if not isinstance(ensemble, Ensemble):
        raise UsageError("scaling curves need an ensemble of runs; read_ensemble gives one")
    if n < 0:
        raise UsageError(f"the number of call paths must be 0 or more, not {n}")
    curves = measured_and_modelled(ensemble, metric, most_paths=n)
    limits, colour = curves.limits, Palette(max(ensemble, key=lambda run: run.ranks))
    named = Names(*ensemble)
    ideal = {"color": QUIET, "dash": "dash", "width": 1}
    lines = [
        go.Scatter(
            name=f"perfect {limits.mode} scaling",
            x=curves.grid,
            y=curves.ideal,
            mode="lines",
            line=ideal,
            hoverinfo="skip",
        )
    ]
    for place, curve in enumerate([curves.whole, *curves.paths]):
        lines += _lines(curves, curve, named, str(place), colour(curve.path[-1]) if curve.path else INK)
    return figure(
        "Scaling",
        lines,
        [
            "dots are measured",
            "models need runs of four sizes" if curves.whole.modelled is None else "solid lines are models",
        ],
        xaxis={
            "title": "ranks",
            "type": "log",
            "tickvals": [*limits.sizes["size"], curves.grid[-1]],
            "tickformat": ",.0f",
        },
        yaxis={
            "title": quantity(f"{limits.metric} per rank", limits.unit),
            "type": "log",
            "tickformat": ".3~g",
        },
    )


def _lines(
    curves: ScalingCurves, curve: Curve, named: Names, group: str, colour: str
) -> Iterator[go.Scatter]:
    sizes, unit = curves.limits.sizes["size"].to_list(), curves.limits.unit
    path = " in ".join(curve.path[:-3:-1]) or "the whole run"
    yield go.Scatter(
        name=" in ".join(map(named.short, curve.path[:-3:-1])) or path,
        legendgroup=group,
        x=sizes,
        y=curve.measured,
        mode="lines+markers" if curve.modelled is None else "markers",
        line={"color": colour, "dash": "dot"},
        marker={"size": 8},
        hovertext=[
            hover(path, f"{format_value(value, unit)} on {size:,.0f} ranks", curve.model or "")
            for size, value in zip(sizes, curve.measured.tolist(), strict=True)
        ],
        hoverinfo="text",
    )
    if curve.modelled is not None:
        yield go.Scatter(
            legendgroup=group,
            showlegend=False,
            x=curves.grid,
            y=curve.modelled,
            mode="lines",
            line={"color": colour},
            hoverinfo="skip",
        )
