"""The colours of the page's palette.js and page.css. A test keeps the two alike."""

import re

from perfloom import analysis
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.report.page.flame import LONGEST_NAME
from perfloom.report.page.views import leading_functions

INK, QUIET, LINE, ALERT = "#1c2330", "#5d6777", "#d9dde3", "#b84a00"
ACTIVITY_COLOURS = {"computation": "#0072b2", "mpi": "#e69f00", "idle": "#bbbbbb", "startup": "#aa3377"}
_OWN_COLOURS = ("#77aadd", "#44bb99", "#99ddff", "#bbcc33", "#9977ee")
_MPI_COLOURS = ("#ee8866", "#eedd88", "#ffaabb")


class Palette:
    """A function's colour follows from the run alone, so it is the same in every plot of that run."""

    def __init__(self, run: Profile | Trace) -> None:
        leading = leading_functions([analysis.top(run, n=0)])
        self._mpi = [name for name, is_mpi in leading if is_mpi]
        own = [name for name, is_mpi in leading if not is_mpi]
        self._known = dict(
            [*zip(own, _OWN_COLOURS, strict=False), *zip(self._mpi, _MPI_COLOURS, strict=False)]
        )

    def __call__(self, name: str) -> str:
        name = name[:LONGEST_NAME]
        if name not in self._known:
            self._known[name] = self._muted(name)
        return self._known[name]

    def _muted(self, name: str) -> str:
        code = 0
        for letter in name:
            code = (code * 31 + ord(letter)) % 9973
        is_mpi = name in self._mpi or re.match("p?mpi_", name, re.IGNORECASE)
        hue, saturation = (24 + code % 16, 45) if is_mpi else (190 + code % 50, 22)
        return f"hsl({hue},{saturation}%,{68 + code % 17}%)"
