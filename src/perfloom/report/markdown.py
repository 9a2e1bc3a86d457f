"""The report as Markdown, for a pull request or a ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence

from perfloom.diagnose import Diagnosis
from perfloom.model.finding import Finding
from perfloom.model.units import format_share, format_value, fraction
from perfloom.names import labelled_name
from perfloom.report.headline import (
    FINDINGS_IN_FULL,
    FUNCTIONS_SHOWN,
    MOST_FINDINGS,
    NO_FINDING,
    RUNS_IN_FULL,
    average_rank,
    featured,
    run_facts,
)
from perfloom.report.text import format_gain, printable

# Markup, and what forges make into mentions, references, links, emoji and formulas even after a backslash.
_ACTIVE = re.compile(r"[\\`*_~\[\]<>&|$@#{}]|![0-9]|:\S|www\.", re.IGNORECASE)


def to_markdown(
    diagnoses: Diagnosis | Sequence[Diagnosis], *, in_full: bool = False, warnings: Iterable[str] = ()
) -> str:
    """What the terminal shows, with GitHub's tables. Without `in_full`, later findings get a line each."""
    runs = list(diagnoses) if isinstance(diagnoses, Sequence) else [diagnoses]
    blocks = [f"> **Warning:** {_prose(warning)}" for warning in warnings]
    if len(runs) > 1:
        blocks.append(_runs(runs))
    for run in featured(runs, len(runs) if in_full else RUNS_IN_FULL):
        blocks += _summary(run, in_full)
    return "\n\n".join(blocks) + "\n"


def _runs(runs: Sequence[Diagnosis]) -> str:
    rows = []
    for run in sorted(runs, key=lambda each: each.info.ranks):
        gain, title = (run.findings[0].gain, run.findings[0].title) if run.findings else (None, "none")
        time = _prose(format_value(run.run_time, run.top.unit))
        rows.append(
            [f"{run.info.ranks:,}", time, format_gain(gain, "-"), _prose(title), _code(run.info.path)]
        )
    return _table(["Ranks", "Time", "Gain"], ["First finding", "Run"], rows)


def _summary(run: Diagnosis, in_full: bool) -> Iterator[str]:
    yield f"## Performance of {_code(run.info.path) or 'the run'}"
    yield _prose(" · ".join(run_facts(run)))
    yield average_rank(run)
    yield _functions(run)
    yield from _findings(run.findings, in_full)
    if missing := run.gpu and run.gpu.missing:
        yield _prose(missing.sentence)
        yield f"    {printable(missing.command)}"


def _functions(run: Diagnosis) -> str:
    top = run.top
    rows = [
        [
            _prose(format_value(row["exclusive"], top.unit)),
            format_share(fraction(row["exclusive"], top.total)),
            _prose(format_value(row["inclusive"], top.unit)),
            _code(labelled_name(row["name"], row.get("label"))),
        ]
        for row in top.rows.head(FUNCTIONS_SHOWN).iter_rows(named=True)
    ]
    return _table(["Self", "Share", "Total"], ["Function"], rows)


def _findings(findings: Sequence[Finding], in_full: bool) -> Iterator[str]:
    if not findings:
        yield NO_FINDING
        return
    yield "### What to fix first"
    shown = findings if in_full else findings[:MOST_FINDINGS]
    for number, finding in enumerate(shown, 1):
        gain = format_gain(finding.gain, "unknown")
        lines = [f"{number}. **Gain {gain}:** {_prose(finding.title)}"]
        if in_full or number <= FINDINGS_IN_FULL:
            details = {"Where": finding.where, "Evidence": finding.evidence, "Advice": finding.advice}
            indent = " " * len(f"{number}. ")
            lines += [f"{indent}- {label}: {_prose(text)}" for label, text in details.items() if text]
        yield "\n".join(lines)
    if more := len(findings) - len(shown):
        yield f"And {more:,} more; `--all` lists them."


def _table(numbers: Sequence[str], texts: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[*numbers, *texts], ["--:"] * len(numbers) + [":--"] * len(texts), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _prose(text: str) -> str:
    """A sentence with users' names in it. Each word that could be more than text becomes code."""
    words = []
    for word in printable(text).split(" "):
        bare = word.rstrip(".,;:")
        words.append(_code(bare) + word[len(bare) :] if _ACTIVE.search(bare) and bare != ">" else word)
    return " ".join(words)


def _code(text: str | None) -> str:
    if not text:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"
