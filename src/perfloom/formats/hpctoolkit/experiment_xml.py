"""experiment.xml: the calling contexts, the descriptions of metrics, and their summed values."""

from array import array

import numpy as np

from perfloom._native.arrays import Bools, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.hpctoolkit.conventions import (
    UNKNOWN_FUNCTION,
    Frames,
    build_tree,
    function_kind,
    line_name,
)
from perfloom.formats.xml_text import parse_xml
from perfloom.model.frames import Kind
from perfloom.model.tree import CallTree

Attributes = dict[str, str]

# A procedure's frame, an inlined procedure, a loop, a call site and a statement.
_SCOPES = frozenset({"PF", "Pr", "L", "C", "S"})


class Experiment:
    """`parent`, `frame`, `id` and `tag` have a row for each scope, the `value` columns for each value."""

    def __init__(self, utf8: bytes) -> None:
        self.metadata: dict[str, str] = {}
        self.metrics: list[Attributes] = []
        self.database_metrics: list[Attributes] = []
        self.parent, self.frame, self.id = array("i"), array("i"), array("i")
        self.tag: list[str] = []
        self.value_scope, self.value_metric, self.value = array("i"), array("i"), array("d")
        self._frames = Frames(len(utf8))
        self._names: dict[str, dict[str, str]] = {"LoadModule": {}, "File": {}, "Procedure": {}}
        self._known: dict[tuple[str | None, ...], int] = {}
        self._open: list[tuple[int, str | None]] = [(-1, None)]  # each scope's row and file
        parse_xml(utf8, self._start, self._end)

    def tree(self) -> tuple[CallTree, Indexes, Bools]:
        return build_tree(np.asarray(self.parent), np.asarray(self.frame), self._frames.table())

    def _start(self, tag: str, attributes: Attributes) -> None:
        if tag == "M":
            self.value_scope.append(self._open[-1][0])
            self.value_metric.append(int(attributes["n"]))
            self.value.append(float(attributes["v"]))
        elif tag in _SCOPES:
            self._enter(tag, attributes)
        elif tag in self._names:
            self._names[tag][attributes["i"]] = attributes["n"]
        else:
            self._header(tag, attributes)

    def _end(self, tag: str) -> None:
        if tag in _SCOPES:
            self._open.pop()

    def _header(self, tag: str, attributes: Attributes) -> None:
        if tag in ("Metric", "MetricDB"):
            listed = self.metrics if tag == "Metric" else self.database_metrics
            listed.append({**attributes, "i": str(int(attributes["i"])), "n": attributes["n"]})
        elif tag == "NV" and self.metrics and attributes["n"] in ("units", "period"):
            self.metrics[-1][attributes["n"]] = attributes["v"]
        elif tag == "Header" and attributes.get("n"):
            self.metadata["title"] = attributes["n"]
        elif tag == "SecFlatProfileData":
            raise InvalidDataError("is a flat profile of hpcprof-flat; only those of hpcprof can be read")

    def _enter(self, tag: str, attributes: Attributes) -> None:
        parent, file = self._open[-1]
        file = attributes.get("f", file)
        key = (tag, file, attributes.get("l"), attributes.get("n"), attributes.get("lm"))
        if key not in self._known:
            self._known[key] = self._frame(*key)
        self._open.append((len(self.parent), file))
        self.parent.append(parent)
        self.frame.append(self._known[key])
        self.id.append(int(attributes.get("i", 0)))
        self.tag.append(tag)

    def _frame(
        self, tag: str, file: str | None, lines: str | None, name: str | None, module: str | None
    ) -> int:
        file, name = self._name("File", file), self._name("Procedure", name)
        file = None if file is None or file.startswith(("<unknown file>", "~unknown-file~")) else file
        line = int((lines or "0").partition("-")[0] or 0) % 2**32 or None
        # hpcprof marks the line from which a function was inlined with a procedure of no name.
        if tag == "PF" or (tag == "Pr" and name not in (None, "", "<inline>")):
            name = name or UNKNOWN_FUNCTION
            return self._frames.add(name, function_kind(name), file, line, self._name("LoadModule", module))
        kind = Kind.LOOP if tag == "L" else Kind.LINE
        return self._frames.add(line_name(file, line, kind), kind, file, line)

    def _name(self, table: str, reference: str | None) -> str | None:
        """A reference is an id in a table, or else the name itself."""
        return self._names[table].get(reference, reference) if reference is not None else None
