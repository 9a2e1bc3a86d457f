"""Paraver's states for a trace that has only regions."""

import re

import numpy as np

from perfloom._native import tree as tree_scans
from perfloom._native.arrays import Ints
from perfloom.formats.paraver.calls import NO_COLLECTIVE, bare_name, operation_of
from perfloom.formats.paraver.numbering import RUNNING
from perfloom.formats.tour import tour
from perfloom.model.frames import Kind
from perfloom.model.locations import LocationKind
from perfloom.model.part import Part
from perfloom.model.trace import Trace

_IDLE, _SYNCHRONIZATION, _GROUP_COMMUNICATION, _OTHERS = 0, 5, 13, 15
_STATE_OF_CALLS = {
    "m?recv": 3,
    "[bsr]?send": 4,
    "barrier": _SYNCHRONIZATION,
    "i?m?probe": 6,
    "(wait|test).*": 8,
    "i[bsr]?send": 10,
    "im?recv": 11,
    "file_.*": 12,
    "sendrecv.*": 16,
}


class StateDeriver:
    """A main thread also runs between its regions. Whatever an MPI call calls has that call's state."""

    def __init__(self, trace: Trace) -> None:
        self._locations = trace.locations
        self._frame_state = np.array(
            [_state_in(*frame) for frame in trace.frames["name", "kind"].rows()], int
        )

    def __call__(self, part: Part) -> tuple[Ints, Ints, Ints]:
        """The start, end and number of each state but the idle ones."""
        place = self._locations.row(part.location, named=True)
        time, span, enters = tour(part.spans)
        outside = RUNNING if place["thread"] == 0 and place["kind"] == LocationKind.THREAD else _IDLE
        own = self._frame_state[part.paths.frame]
        by_path = np.append(own, RUNNING)[tree_scans.nearest_marked(part.paths.parent, own != RUNNING)]
        by_span = np.append(by_path[part.spans.node], outside)
        first, last = part.extent or (0, 0)
        start = np.r_[first, time]
        state = np.r_[outside, by_span[np.where(enters, span, part.spans.parent[span])]]
        lasting = np.diff(start, append=last) > 0
        start, state = start[lasting], state[lasting]
        changes = np.diff(state, prepend=-1) != 0
        start, state = start[changes], state[changes]
        busy = state != _IDLE
        return start[busy], np.append(start, last)[1:][busy], state[busy]


def _state_in(name: str, kind: str) -> int:
    call = bare_name(name)
    if not call:
        waits = re.match(r"(?is)(?>.*?\b(omp|openmp)\b).*\b(barrier|taskwait)\b", name)
        return _IDLE if kind == Kind.IDLE else _SYNCHRONIZATION if waits else RUNNING
    fitting = (state for pattern, state in _STATE_OF_CALLS.items() if re.fullmatch(pattern, call))
    return next(fitting, _OTHERS if operation_of(call) == NO_COLLECTIVE else _GROUP_COMMUNICATION)
