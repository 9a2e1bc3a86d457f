"""Objects as a notebook shows them: HTML without scripts, in the colours of the notebook's theme.

Users' text only ever enters through `_text`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from markupsafe import Markup, escape

from perfloom import analysis
from perfloom.analysis.gpu_labels import with_labels
from perfloom.diagnose import Diagnosis
from perfloom.model import units
from perfloom.model.ensemble import Ensemble
from perfloom.model.finding import Finding
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.names import labelled_name
from perfloom.report.headline import (
    FINDINGS_IN_FULL,
    FUNCTIONS_SHOWN,
    NO_FINDING,
    average_rank,
    run_facts,
)
from perfloom.report.text import cut, format_gain, format_shown, printable

_ROWS, _COLUMNS, _WARNINGS = 10, 12, 5
_LONGEST_TEXT, _LONGEST_CELL = 2000, 100
# Without these classes, MathJax takes what lies between two dollar signs for a formula.
_FRAME = Markup('<div class="tex2jax_ignore mathjax_ignore" style="max-width:60rem">{}</div>')
_FINDING = Markup(
    '<div style="margin:0.6em 0;padding-left:0.8em;border-left:3px solid #0072b2">'
    "<b>{}</b> · {}{}<div>{}</div><div>→ {}</div></div>"
)


def as_html(shown: object) -> str | None:
    """None has the notebook fall back on plain text."""
    match shown:
        case Profile() | Trace():
            parts = _run(shown)
        case Ensemble():
            parts = _ensemble(shown)
        case Diagnosis():
            parts = _diagnosis(shown)
        case Finding():
            parts = [_finding(shown)]
        case _:
            return None
    return str(_FRAME.format(Markup().join(parts)))


def _run(run: Profile | Trace) -> list[Markup]:
    info, top = analysis.info(run), analysis.top(run, n=_ROWS)
    facts = [units.format_count(info.ranks, "rank"), units.format_count(info.locations, "location")]
    if info.launches is not None:
        facts = [
            units.format_count(info.nodes, "kernel"),
            f"launched {units.format_count(info.launches, 'time')}",
        ]
    elif info.kind == "trace":
        facts.append(units.format_seconds(info.duration_s))
        facts += [
            units.format_count(info.spans or 0, "span"),
            units.format_count(info.messages or 0, "message"),
        ]
    else:
        facts.append(units.format_count(info.nodes, "call path") + ", estimated" * info.estimated)
    return [
        _heading(info.kind.capitalize(), info.path),
        _quiet(" · ".join([info.format, *facts] if info.format else facts)),
        _quiet(f"Metrics: {', '.join(metric.name for metric in info.metrics)}"),
        *_functions(replace(top, rows=with_labels(top.rows, run)), _ROWS),
        *_warnings(info.warnings),
    ]


def _ensemble(ensemble: Ensemble) -> list[Markup]:
    facts = ensemble.metadata
    # What tells the runs apart comes first.
    names = sorted(facts.columns, key=lambda name: name != "run" and facts[name].n_unique() == 1)
    names = [name for name in names if facts[name].count()]
    shown = facts[:_ROWS, names[:_COLUMNS]]
    rows = ([_cell("" if value is None else str(value)) for value in row] for row in shown.iter_rows())
    parts = [
        _heading(f"Ensemble of {units.format_count(len(ensemble), 'run')}", None),
        _quiet(f"Metrics: {', '.join(metric.name for metric in ensemble.metrics)}"),
        _table(shown.columns, rows),
    ]
    if shown.shape != (facts.height, len(names)):
        sizes = f"{shown.height} of {facts.height:,} runs"
        sizes += f" and {shown.width} of {len(names):,} columns" * (shown.width < len(names))
        parts.append(_quiet(f"{sizes}; .metadata has all."))
    return parts + _warnings(ensemble.warnings)


def _diagnosis(diagnosis: Diagnosis) -> list[Markup]:
    findings = [_finding(finding) for finding in diagnosis.findings]
    if more := findings[FINDINGS_IN_FULL:]:
        folded = Markup("<details><summary>{} more</summary>{}</details>")
        findings[FINDINGS_IN_FULL:] = [folded.format(len(more), Markup().join(more))]
    missing = diagnosis.gpu.missing if diagnosis.gpu else None
    return [
        _heading("Diagnosis", diagnosis.info.path),
        _quiet(" · ".join(run_facts(diagnosis))),
        _quiet(average_rank(diagnosis)),
        *(findings or [_quiet(NO_FINDING)]),
        *([_quiet(missing.sentence), _quiet(missing.command)] if missing else []),
        *_functions(diagnosis.top, FUNCTIONS_SHOWN),
        *_warnings(diagnosis.info.warnings),
    ]


def _finding(finding: Finding) -> Markup:
    gain = "gain unknown" if finding.gain is None else f"{format_gain(finding.gain)} gain"
    return _FINDING.format(
        _text(finding.title), gain, _quiet(finding.where), _text(finding.evidence), _text(finding.advice)
    )


def _functions(top: analysis.Top, most: int) -> list[Markup]:
    rows = [
        [
            _cell(labelled_name(row["name"], row.get("label"))),
            _cell(units.format_value(row["exclusive"], top.unit), "right"),
            _cell(units.format_share(units.fraction(row["exclusive"], top.total)), "right"),
            _cell(units.format_value(row["inclusive"], top.unit), "right"),
        ]
        for row in top.rows.head(most).iter_rows(named=True)
    ]
    shown = format_shown(len(rows), top.functions, "function")
    return [
        _table(["Function", "Self", "Share", "Total"], rows),
        _quiet(f"{top.metric} over all locations; {shown}"),
    ]


def _warnings(warnings: Sequence[str]) -> list[Markup]:
    parts = [_quiet(f"Warning: {warning}") for warning in warnings[:_WARNINGS]]
    if more := len(warnings[_WARNINGS:]):
        parts.append(_quiet(f"and {more:,} more; .warnings has all."))
    return parts


def _table(headings: Iterable[str], rows: Iterable[Iterable[Markup]]) -> Markup:
    head = Markup().join(
        Markup('<th style="text-align:left;padding:0.2em 0.6em">{}</th>').format(_text(it)) for it in headings
    )
    body = Markup().join(Markup("<tr>{}</tr>").format(Markup().join(row)) for row in rows)
    return Markup("<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>").format(head, body)


def _cell(text: str, align: str = "left") -> Markup:
    return Markup('<td style="text-align:{};padding:0.2em 0.6em">{}</td>').format(
        align, _text(text, _LONGEST_CELL)
    )


def _heading(title: str, path: str | None) -> Markup:
    return Markup("<div><b>{}</b> {}</div>").format(title, _text(path or ""))


def _quiet(text: str) -> Markup:
    return Markup('<div style="opacity:0.7">{}</div>').format(_text(text))


def _text(text: str, longest: int = _LONGEST_TEXT) -> Markup:
    return escape(printable(cut(text, longest)))
