"""The page of `perfloom omp advise`."""

import math
import os

from perfloom.openmp import Advice
from perfloom.report.page.render import render_page
from perfloom.report.terminal.omp_variants import left_out_lines, verdict_lines
from perfloom.report.text import format_microseconds


def write_advice_page(advice: Advice, path: str | os.PathLike[str]) -> None:
    """Each loop's variants with their predicted and measured times, and the patch."""
    loops = []
    for loop in advice.loops:
        title, *notes = (it.plain for it in (*verdict_lines(loop.verdict), *left_out_lines(loop.verdict)))
        times = [it.high_us for it in loop.ranking]
        times += [it.measured.time_us for it in loop.ranking if it.measured and it.measured.time_us]
        least = min([*times, *(it.low_us for it in loop.ranking)], default=0)
        loops.append(
            (loop, title, [note.lstrip(" -") for note in notes], _Axis(least, max(times, default=0)))
        )
    render_page(
        "advice.html",
        path,
        filters={"time": format_microseconds},
        advice=advice,
        loops=loops,
        patch=advice.patch.decode(errors="replace").splitlines(),
    )


class _Axis:
    """Logarithmic, because the serial loop may take a thousand times as long as the best variant."""

    def __init__(self, least: float, most: float) -> None:
        self.least, self.most = least, most

    def percent(self, value: float) -> float:
        if not 0 < self.least < self.most:
            return 0
        return round(100 * math.log(value / self.least) / math.log(self.most / self.least), 2)
