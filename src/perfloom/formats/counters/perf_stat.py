"""The output of `perf stat`."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from perfloom.formats.counters.perf_lines import Line, json_line, number_of, plain_line, separated_line
from perfloom.formats.counters.runs import Run

HEADER = "Performance counter stats for "
_TARGET = re.compile(r"'(.*?)(?:'(?: \(\d+ runs\))?:)?|(.*?)(?: \(\d+ runs\))?:?")
_ELAPSED = re.compile(r"\s*(\d+(?:[.,]\d+)?)(?: \+- \S+)?\s+seconds time elapsed")
_CORE_TYPE = re.compile(r"(?:cpu(?:_core|_atom|_lowpower)|armv\d_\w+|apple_\w+_pmu)/([^/]*)/(\w*)")
_LONGEST_LINE = 1000


@dataclass
class _Block:
    name: str = ""
    plain: bool = False
    elapsed: float | None = None
    lines: list[Line] = field(default_factory=list)


def read_runs(text: str) -> list[Run]:
    blocks = [_Block()]
    for row in text.split("\n"):
        block = blocks[-1]
        if HEADER in row:  # a command with line breaks goes on below it
            target = _TARGET.fullmatch(row.partition(HEADER)[2].rstrip())
            assert target
            blocks.append(_Block(target[1] or target[2] or "", plain=True))
        elif row.startswith("# started on"):
            blocks.append(_Block())
        elif block.plain and (elapsed := _ELAPSED.match(row)):
            block.elapsed = float(elapsed[1].replace(",", "."))
            blocks.append(_Block())
        elif len(row) < _LONGEST_LINE and (line := _parsed(row, block.plain)):
            if block.lines and _begins_anew(block, line):
                blocks.append(block := _Block())
            block.lines.append(line)
    blocks = [block for block in blocks if block.lines]
    # With --summary, the intervals are followed by their totals.
    summed = {
        place - 1
        for place, block in enumerate(blocks)
        if place and block.lines[0].time is None and blocks[place - 1].lines[0].time is not None
    }
    for place in summed:
        blocks[place + 1].elapsed = blocks[place + 1].elapsed or blocks[place].lines[-1].time
    return [_run(block) for place, block in enumerate(blocks) if place not in summed]


def _parsed(row: str, within_plain: bool) -> Line | None:
    if within_plain:
        return plain_line(row)
    if line := json_line(row) or separated_line(row):
        return line
    line = plain_line(row)
    return line if line and line.time is not None else None


def _begins_anew(block: _Block, line: Line) -> bool:
    first, last = block.lines[0], block.lines[-1]
    if line.time is not None and last.time is not None:
        return line.time < last.time
    repeats = (line.event, line.place, line.scope) == (first.event, first.place, first.scope)
    return line.time != last.time or (repeats and not block.plain)


def _run(block: _Block) -> Run:
    run, lines = Run(block.name), block.lines
    sides: dict[tuple[str, float | None, str, str], dict[str, list[Line]]] = defaultdict(dict)
    for line in lines:
        typed = _CORE_TYPE.fullmatch(line.event)
        name = ":".join(filter(None, typed.groups())) if typed else line.event
        if line.value is None:
            run.uncounted.append(name)
        else:
            sides[name, line.time, line.place, line.scope].setdefault(line.event, []).append(line)
    whole_system = block.name.startswith(("system wide", "CPU(s)"))
    for (name, _, _, _), by_type in sides.items():
        # An event that is in several groups is listed once for each.
        best = [max(copies, key=lambda it: it.running) for copies in by_type.values()]
        run.add(name, _over_core_types(best, whole_system))
    # Each thread or cgroup has the whole duration.
    durations = [line.value for line in lines if line.value and line.event.startswith("duration_time")]
    run.totals = {name: it for name, it in run.totals.items() if not name.startswith("duration_time")}
    run.elapsed = block.elapsed or lines[-1].time or max(durations, default=None) or _estimated(run, lines)
    run.cpus = len({line.place for line in lines if line.place.startswith("CPU")}) or None
    if block.plain and block.elapsed is None:
        run.warnings.append("the output of perf stat is cut short")
    sizes = Counter(line.time for line in lines if not line.place)
    if len(set(sizes.values())) > 1:
        run.warnings.append("some intervals lack lines, so counts are too low; write them with perf stat -o")
    return run


def _over_core_types(lines: list[Line], whole_system: bool) -> float:
    """perf scales each core type's count as if the task had always run there, so their sum is too large."""
    running = sum(line.running for line in lines)
    if len(lines) == 1 or whole_system or not 0 < running <= 101:
        return sum(line.value or 0 for line in lines)
    return sum((line.value or 0) * line.running for line in lines) / running


def _estimated(run: Run, lines: list[Line]) -> float | None:
    for line in lines:
        if line.value and "-clock" in line.event and (utilized := number_of(line.cpus_utilized)):
            if len(re.sub(r"\D", "", line.cpus_utilized).lstrip("0")) < 3:
                run.warnings.append("the elapsed time is a rough estimate; count duration_time too")
            return line.value / utilized
    return None
