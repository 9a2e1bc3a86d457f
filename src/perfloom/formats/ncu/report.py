"""The binary report, `.ncu-rep`, through NVIDIA's own library. Only it has opcodes and source lines."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.ncu.source_lines import weights_by_line
from perfloom.formats.ncu.vocabulary import DEVICE_NAME
from perfloom.formats.source import Source
from perfloom.formats.unpacking import on_disk
from perfloom.model.kernels import LINES, Kernels
from perfloom.scratch import scratch_folder
from perfloom.text import valid_text

_MAGIC = b"NVR\0"
_OPCODES = {
    "fp64 divisions": ("MUFU.RCP64H", "MUFU.RSQ64H"),
    "other divisions": ("MUFU.RCP",),
    "fp64 conversions": ("F2F.F64.F32", "F2F.F32.F64"),
}


def sniff(source: Source) -> bool:
    return source.head.startswith(_MAGIC)


def read(source: Source) -> Kernels:
    try:
        import ncu_report
    except ImportError:
        raise InvalidDataError(
            "reading Nsight Compute's own format needs the 'ncu' extra (pip install '.[ncu]' in perfloom's "
            "folder); or give what 'ncu -i REPORT --page raw --csv' prints"
        ) from None

    with on_disk(source) as plain, scratch_folder() as scratch:
        path = scratch / "report.ncu-rep"  # the library does not take every name
        path.symlink_to(plain.resolve())
        try:
            return _read(ncu_report.load_report(str(path)))
        except (RuntimeError, OSError, UnicodeError) as error:
            cause = str(error).replace(str(path), "it").partition("\n")[0]
            raise InvalidDataError(f"it is damaged, or newer than the package ncu-report ({cause})") from None


def _read(report: Any) -> Kernels:
    from perfloom.formats.ncu.assembly import assemble

    launches, values, facts = [], [], {}
    lines: dict[str, list[dict[str, Any]]] = {}
    for launch, action in enumerate(_actions(report)):
        name = valid_text(action.name(action.NameBase_DEMANGLED) or "")
        if not name:
            raise InvalidDataError("it is cut short or damaged")
        major, minor = (
            _value(action, f"device__attribute_compute_capability_{it}") for it in ("major", "minor")
        )
        capability = major + minor / 10 if isinstance(major, int) and isinstance(minor, int) else None
        launches.append((launch, name, _label(action), 0, capability))
        values += [(launch, *pair) for pair in _values(action)]
        facts["device"] = valid_text(str(_value(action, DEVICE_NAME) or ""))
        if name not in lines:
            lines[name] = [{"name": name, **row} for row in weights_by_line(action)]
    if not launches:
        raise InvalidDataError("it holds no kernels, or is cut short")
    schema = {"launch": pl.Int64, "name": pl.String, "label": pl.String, "process": pl.Int64}
    return assemble(
        pl.DataFrame(launches, {**schema, "capability": pl.Float64}, orient="row"),
        pl.DataFrame(values, {"launch": pl.Int64, "metric": pl.String, "value": pl.Float64}, orient="row"),
        facts,
        lines=pl.DataFrame([row for rows in lines.values() for row in rows], LINES),
    )


def _actions(report: Any) -> Iterator[Any]:
    for stream in map(report.range_by_idx, range(report.num_ranges())):
        yield from map(stream.action_by_idx, range(stream.num_actions()))


def _value(action: Any, name: str) -> Any:
    metric = action.metric_by_name(name)
    return None if metric is None else metric.value()


def _values(action: Any) -> Iterator[tuple[str, float]]:
    from perfloom.formats.ncu.measures import needed
    from perfloom.formats.ncu.values import unit_factor

    for name in needed():
        metric = action.metric_by_name(name)
        if metric is not None and isinstance(value := metric.value(), int | float):
            # Reports from Pascal and older GPUs state no units.
            implied = "ns" if name.startswith("gpu__time") else "%" if "pct" in name else ""
            yield name, float(value) * unit_factor(metric.unit() or implied)
    opcodes = action.metric_by_name("sass__inst_executed_per_opcode_with_modifier_all")
    if opcodes is not None and opcodes.has_correlation_ids():
        names = opcodes.correlation_ids()
        counts = {names.as_string(at): opcodes.as_uint64(at) for at in range(opcodes.num_instances())}
        for kind, wanted in _OPCODES.items():
            yield kind, float(sum(counts.get(opcode, 0) for opcode in wanted))


def _label(action: Any) -> str | None:
    state = action.nvtx_state()
    for domain in map(state.domain_by_id, state.domains()) if state else ():
        if ranges := domain.push_pop_ranges() or domain.start_end_ranges():
            return valid_text(str(ranges[-1]))
    return None
