"""One measurement among those of a file, and the sum of several."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Run:
    name: str = ""
    totals: dict[str, float] = field(default_factory=dict)
    elapsed: float | None = None
    cpus: int | None = None
    uncounted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, count: float) -> None:
        self.totals[name] = self.totals.get(name, 0) + count


def combined(runs: list[Run]) -> Run:
    """An event that only some runs counted is scaled up to the whole time, so that its rate is kept."""
    whole = Run(runs[0].name, cpus=max(run.cpus or 0 for run in runs) or None)
    if all(run.elapsed for run in runs):
        whole.elapsed = sum(run.elapsed or 0 for run in runs)
    counted_s: dict[str, float] = defaultdict(float)
    for run in runs:
        for name, total in run.totals.items():
            whole.add(name, total)
            counted_s[name] += run.elapsed or 0
    if whole.elapsed:
        whole.totals = {name: whole.elapsed / counted_s[name] * it for name, it in whole.totals.items()}
    uncounted = (name for run in runs for name in run.uncounted if name not in whole.totals)
    whole.uncounted = list(dict.fromkeys(uncounted))
    whole.warnings = list(dict.fromkeys(warning for run in runs for warning in run.warnings))
    return whole
