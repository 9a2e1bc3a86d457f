"""The view of `perfloom info`."""

from rich.console import Group, RenderableType

from perfloom.analysis import Info
from perfloom.model import units
from perfloom.model.metric import Metric
from perfloom.report.terminal.parts import facts, plain, table
from perfloom.report.text import cut

_LONGEST_VALUE = 80
_MOST_FACTS = 30


def info_view(info: Info) -> RenderableType:
    rows = [
        ("Kind", f"{info.kind} ({info.format})"),
        ("Ranks", f"{info.ranks:,} on {units.format_count(info.locations, 'location')}"),
        ("Call paths", f"{info.nodes:,}" + (", estimated from a call graph" if info.estimated else "")),
    ]
    if info.kind == "kernels":
        rows[-1] = ("Kernels", f"{info.nodes:,}, launched {units.format_count(info.launches or 0, 'time')}")
    if info.kind == "trace":
        rows += [
            ("Duration", units.format_seconds(info.duration_s)),
            ("Spans", f"{info.spans:,}"),
            ("Messages", f"{info.messages:,} with {units.format_value(info.bytes_sent, units.BYTES)}"),
            ("Collectives", f"{info.collectives:,} calls"),
            ("Counter samples", f"{info.counter_samples:,}"),
        ]
    metrics = table("Metric", "Unit", "")
    for metric in info.metrics:
        metrics.add_row(
            plain(metric.name), plain(metric.unit or "unknown"), plain(_remark(metric, info), "dim")
        )
    views: list[RenderableType] = [plain(info.path or "", "bold"), facts(rows), "", metrics]
    if info.metadata:
        shown = [
            (key, cut(str(value), _LONGEST_VALUE)) for key, value in list(info.metadata.items())[:_MOST_FACTS]
        ]
        if more := len(info.metadata) - len(shown):
            shown.append(("…", f"{more} more; --json lists all"))
        views += ["", plain("Run", "bold"), facts(shown)]
    return Group(*views)


def _remark(metric: Metric, info: Info) -> str:
    if metric.name == info.default_metric:
        return "default"
    return "" if metric.additive else f"{metric.scope} {metric.aggregation}, does not add up"
