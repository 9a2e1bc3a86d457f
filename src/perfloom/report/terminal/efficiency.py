"""The view of `perfloom trace efficiency`: POP's table, with a column for each run."""

from rich.console import RenderableType
from rich.text import Text

from perfloom.analysis.pop import Efficiency
from perfloom.model.units import format_count, format_seconds
from perfloom.report.terminal.parts import plain, table

# A factor is the product of those indented under it.
_FACTORS = {
    "global_efficiency": "Global efficiency",
    "parallel_efficiency": "  Parallel efficiency",
    "load_balance": "    Load balance",
    "communication_efficiency": "    Communication",
    "serialization_efficiency": "      Serialisation",
    "transfer_efficiency": "      Transfer",
    "computation_scalability": "  Computation scalability",
    "instruction_scalability": "    Instructions",
    "ipc_scalability": "    Instructions a cycle",
    "frequency_scalability": "    Frequency",
}
_WORTH_A_LOOK = 0.8


def efficiency_view(result: Efficiency) -> RenderableType:
    runs = result.runs.sort("threads", maintain_order=True)
    several = runs.height > 1
    headings = [
        f">{format_count(ranks, 'rank')}" + (f", {threads:,} threads" if threads > ranks else "")
        for ranks, threads in runs.select("ranks", "threads").iter_rows()
    ]
    grid = table("", *headings)
    for column, label in _FACTORS.items():
        is_scaling = column.endswith("scalability") or column == "global_efficiency"
        if not is_scaling or (several and runs[column].count()):
            grid.add_row(label if several else label[2:], *map(_factor, runs[column]))
    grid.add_row("Run time", *(format_seconds(time) for time in runs["run_time_s"]), style="dim")
    if several:
        grid.add_row("Speed-up", *(f"{speedup:.2f}" for speedup in runs["speedup"]), style="dim")
    return grid


def _factor(value: float | None) -> Text:
    if value is None:
        return plain("-")
    return plain(f"{value:.1%}", "bold red" if value < _WORTH_A_LOOK else "")
