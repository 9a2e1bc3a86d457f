"""GPU kernels under their roofs."""

import plotly.graph_objects as go

from perfloom.diagnose.roofline import roofline as kernel_points
from perfloom.errors import UsageError
from perfloom.model.kernels import Kernels
from perfloom.model.units import format_value
from perfloom.report.plots.palette import INK, QUIET, Palette
from perfloom.report.plots.parts import Names, figure

_MOST_KERNELS, _MOST_CEILINGS = 200, 12


def roofline(report: Kernels, *more: Kernels) -> go.Figure:
    """Each kernel's rate against its arithmetic intensity. `more` are further reports on the same program."""
    if not all(isinstance(each, Kernels) for each in (report, *more)):
        raise UsageError("a roofline needs a report on GPU kernels, such as Nsight Compute's")
    points = kernel_points([report, *more])
    if points.is_empty():
        raise UsageError("a roofline needs each kernel's time, floating-point operations and DRAM traffic")
    shown, colour, named = points.head(_MOST_KERNELS), Palette(report), Names(report, *more)
    intensities = shown["intensity"].to_numpy()
    least, most = intensities.min() / 10, intensities.max() * 10
    peaks: list[float] = []
    for peak in shown["bandwidth"].drop_nulls():
        # Peaks that are derived from a load differ a little from kernel to kernel.
        if peak and all(abs(other / peak - 1) >= 0.1 for other in peaks):
            peaks.append(peak)
    roof = {"mode": "lines", "hoverinfo": "skip"}
    lines = [
        go.Scatter(
            name=f"DRAM's peak, {format_value(peak, 'B')}/s",
            x=[least, most],
            y=[least * peak, most * peak],
            line={"color": QUIET},
            **roof,
        )
        for peak in peaks
    ]
    for place, (name, intensity, rate, bandwidth, ceiling) in enumerate(shown.iter_rows()):
        if ceiling and place < _MOST_CEILINGS:
            ridge, dashed = (
                ceiling / bandwidth if bandwidth else least,
                {"color": colour(name), "dash": "dash"},
            )
            ends = [ridge, max(most, ridge * 2)]
            lines.append(
                go.Scatter(
                    x=ends, y=[ceiling] * 2, line=dashed, legendgroup=str(place), showlegend=False, **roof
                )
            )
        lines.append(
            go.Scatter(
                name=named.short(name),
                legendgroup=str(place),
                x=[intensity],
                y=[rate],
                mode="markers",
                marker={"color": colour(name), "size": 12, "line": {"color": INK, "width": 1}},
                hovertext=named.hover(name, f"{rate / 1e9:,.4g} GFLOP/s at {intensity:.3g} FLOP/B"),
                hoverinfo="text",
            )
        )
    notes = [
        "at a dashed line, a kernel's busiest pipeline would be full" if shown["ceiling"].count() else "",
        f"{shown.height} of {points.height:,} kernels" if shown.height < points.height else "",
    ]
    return figure(
        "Roofline",
        lines,
        notes,
        showlegend=True,
        xaxis={
            "title": "arithmetic intensity (FLOP for each byte to or from DRAM)",
            "type": "log",
            "dtick": 1,
        },
        yaxis={"title": "performance (FLOP/s)", "type": "log", "dtick": 1, "exponentformat": "SI"},
    )
