"""The report as one HTML file that needs no network."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perfloom.diagnose import Diagnosis

_MOST_ROWS = 200
_MOST_RUNS = 12
_SCRIPTS = (
    *("palette", "axes", "flame", "flames", "timeline_marks", "timeline_moves", "timeline", "phases", "heat"),
    *("ranks", "matrix", "sizes", "roofline", "scaling", "tables", "start"),
)


def write_page(diagnoses: "Diagnosis | Sequence[Diagnosis]", path: str | os.PathLike[str]) -> None:
    """Several runs are listed in a table. Up to twelve are then shown in full; of more, the largest."""
    # The other pages of this package need none of these.
    from perfloom.diagnose.evidence import Evidence, scaling_evidence
    from perfloom.report.headline import activity_shares, featured, run_facts
    from perfloom.report.page import views
    from perfloom.report.page.flame import LONGEST_NAME
    from perfloom.report.page.render import render_page
    from perfloom.report.text import format_gain, format_load

    all_runs = list(diagnoses) if isinstance(diagnoses, Sequence) else [diagnoses]
    listed = sorted(all_runs, key=lambda each: each.info.ranks)
    # The largest run has the findings on scaling, so it comes first and has the curves.
    runs = sorted(featured(all_runs, _MOST_RUNS), key=lambda each: -each.info.ranks)
    shown = []
    for run in runs:
        evidence = Evidence(run, len(runs))
        data = views.view_data(evidence, scaling_evidence(all_runs) if run is runs[0] else None)
        shown.append((run, evidence.efficiency(), data, views.leads(run, data)))
    render_page(
        "page.html",
        path,
        scripts=[f"{name}.js" for name in _SCRIPTS],
        filters={"facts": run_facts, "activities": activity_shares, "gain": format_gain, "load": format_load},
        all_runs=[(run, next((at for at, it in enumerate(runs, 1) if it is run), None)) for run in listed],
        runs=shown,
        leading=views.leading_functions([run.top for run in runs]),
        titles=views.TITLES,
        most_rows=_MOST_ROWS,
        longest_name=LONGEST_NAME,
    )
