"""Copies and communication that no computation hides."""

from collections.abc import Iterator

from perfloom.gpu.timeline_rules.run import HIDDEN, Run
from perfloom.model.finding import Finding
from perfloom.model.units import format_seconds, format_share
from perfloom.names import short_name

_ADVICE = {
    "communication": "Start collectives as soon as their data is ready, on a stream of their own, and wait "
    "for them only where the result is needed.",
    "copy": "Copy asynchronously from pinned memory, on a stream of its own, while kernels run.",
}


def find(run: Run) -> Iterator[Finding]:
    for work, what in (("communication", "communication kernels"), ("copy", "copies")):
        total, hidden = run.mean[f"{work}_s"], run.mean[f"{work}_overlap_s"]
        if total <= hidden:
            continue
        exposed, spare = total - hidden, run.mean["compute_s"] - hidden
        rule, advice = "gpu-missing-overlap", _ADVICE[work]
        saved = min(exposed * (run.transferring if work == "communication" else 1), spare)
        outlook = "The gain is for hiding half of what more it could."
        if work == "copy" and exposed > spare:
            rule, saved = "gpu-copy-bound", exposed
            advice = "Keep data on the GPU between kernels, and copy what must move from pinned memory."
            outlook = "There is too little of it to hide them. The gain is for halving the copies."
        name = run.timeline.kernels.filter(work=work)["name"][0]
        yield Finding(
            rule=rule,
            title=f"{run.of_the_run(exposed)} is {what} with no computation beside them",
            where=short_name(name),
            evidence=f"On {run.gpu}, {what} take {format_seconds(total)}, and computation hides "
            f"{format_share(hidden / total)} of that. {outlook}",
            advice=advice,
            gain=HIDDEN * run.share(saved),
            call_path=(name,),
            figures={"work": work, "time": total, "overlap": hidden},
        )
