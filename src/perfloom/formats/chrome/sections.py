"""Tools that record one process, and use the format's processes as sections of the viewer.

Each of them names a section before its events.
"""

import re
from collections.abc import Mapping

import numpy as np

from perfloom._native.arrays import Bools
from perfloom.formats.chrome.batch import Batch
from perfloom.formats.chrome.dialects import KERNEL
from perfloom.model.part import ValueType

ROCPROF_COPIES = "1"
_ROCPROF_SECTIONS = {"Markers and Ranges": "user_annotation", "COPY": "gpu_memcpy"}
_ROCPROF_CALLS = ("CPU HIP API", "CPU HSA API")
_TENSORFLOW = re.compile(r"/host:CPU\b|^/\S*[cg]pu:\d.* Compute$", re.IGNORECASE)
_TENSORFLOW_GPU = re.compile(r"/(?:device:)?gpu:\d+(?: [^/]*)?(?:/context#\d+)?(/\S+)?", re.IGNORECASE)
_HOROVOD = ("NEGOTIATE_ALLREDUCE", "NEGOTIATE_ALLGATHER", "NEGOTIATE_BROADCAST")
_AUTOGRAD = "CUDA functions"  # a pid of PyTorch's profiler before Kineto
_REPEATED = "repeated"


class Sections:
    """Gives such events the categories that Kineto would."""

    def __init__(self, processes: Mapping[str, Mapping[str, str]], threads: Mapping[tuple[str, str], str]):
        self._processes, self._threads = processes, threads
        self._is_tensorflow = self._has_other_signs = False

    @property
    def is_rocprof(self) -> bool:
        return self.name(ROCPROF_COPIES) == "COPY"

    @property
    def found(self) -> bool:
        return self.is_rocprof or self._is_tensorflow or self._has_other_signs

    def name(self, pid: str) -> str:
        return self._processes.get(pid, {}).get("name", "")

    def relabel(self, batch: Batch) -> Bools:
        """Returns the events that only repeat others."""
        self._is_tensorflow |= bool(
            batch.translate(lambda pid: bool(_TENSORFLOW.search(self.name(pid))), batch.pid).any()
        )
        self._has_other_signs |= bool(
            batch.among(batch.name[batch.has_phase("B")], _HOROVOD).any()
            or batch.among(batch.pid, (_AUTOGRAD,)).any()
        )
        spans = np.flatnonzero(batch.has_phase("X"))
        if self.is_rocprof:
            batch.rewrite(batch.category, spans, self._rocprof_category, batch.pid)
            self._join_rocprof_rows(batch)
            return batch.has_phase("st")  # arrows from launches
        if self._is_tensorflow:
            batch.rewrite(batch.category, spans, self._tensorflow_category, batch.pid, batch.tid, batch.name)
            # Its lanes of one stream only keep kernels apart that seem to overlap in whole microseconds.
            batch.rewrite(batch.tid, spans, self._tensorflow_row, batch.pid, batch.tid)
            return batch.among(batch.category, (_REPEATED,))
        return np.zeros(len(batch.phase), bool)

    def _rocprof_category(self, pid: str) -> str:
        name = self.name(pid)
        if name in _ROCPROF_CALLS:
            return "cuda_runtime"
        if name.startswith("GPU"):
            return "gpu_user_annotation" if "Barriers" in name else KERNEL
        return _ROCPROF_SECTIONS.get(name, "")

    def _join_rocprof_rows(self, batch: Batch) -> None:
        """A thread's HSA calls lie within its HIP calls. Copies get their GPU's number as their tid."""
        copies = batch.among(batch.pid, (ROCPROF_COPIES,))[batch.owner]
        device = copies & batch.among(batch.key, ("dev-id",)) & (batch.type == ValueType.LABEL)
        batch.tid[batch.owner[device]] = batch.value[device]
        # Markers go last, so that the first row is the main thread's calls.
        moved = {"Markers and Ranges": "markers", **dict.fromkeys(_ROCPROF_CALLS, "2")}
        batch.rewrite(
            batch.pid, np.arange(len(batch.pid)), lambda pid: moved.get(self.name(pid)) or pid, batch.pid
        )

    def _tensorflow_category(self, pid: str, tid: str, name: str) -> str:
        process = self.name(pid)
        if process.startswith("/job:") or not (gpu := _TENSORFLOW_GPU.search(process)):
            return ""
        if gpu[1] in ("/stream:all", "/memcpy"):
            return _REPEATED
        if not re.match(r"(?i)/?stream\b", gpu[1] or self._threads.get((pid, tid), "")):
            return "gpu_user_annotation"  # the kernels by operation, module or step
        return "gpu_memcpy" if name.lower().startswith(("memcpy", "memset")) else KERNEL

    def _tensorflow_row(self, pid: str, tid: str) -> str:
        stream = re.search(r"/stream[:#](\d+)", self.name(pid))
        return stream[1] if stream else tid


def clang_totals(batch: Batch) -> Bools:
    """Clang's -ftime-trace ends with a span for the sum of each kind of span."""
    totals = np.zeros(len(batch.phase), bool)
    totals[batch.owner[batch.among(batch.key, ("avg ms",))]] = True
    totals[totals] = batch.translate(lambda name: name.startswith("Total "), batch.name[totals])
    return totals
