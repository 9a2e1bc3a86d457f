"""The statistics that Python's cProfile and profile modules save."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from perfloom import limits
from perfloom.formats.apportion import CALLS, PRIMITIVE_CALLS, apportion
from perfloom.formats.pstats.decoder import Decoder, Function
from perfloom.formats.source import Source
from perfloom.model.frames import FrameIndex, Kind
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.units import SECONDS

# A dictionary whose first key is a tuple of three.
_START = re.compile(rb"[{\xfb](?:[(\xa8]\x03\0\0\0|[)\xa9]\x03)")
_TIME = Metric("time", SECONDS, aliases=("tottime",))
_BUILT_IN = ("~", "")


def sniff(source: Source) -> bool:
    return _START.match(source.head) is not None


def read(source: Source) -> Profile:
    frames, content, text_size = FrameIndex(), source.content(), 0

    def add(function: Function) -> int:
        nonlocal text_size
        file, line, name = function
        # A file may refer back to a long name any number of times.
        text_size += len(file) + len(name)
        known = line if isinstance(line, int) and 0 < line < 2**31 else None
        return frames.add(name, Kind.FUNCTION, None if file in _BUILT_IN else file, known)

    costs, edges = [], []
    for function, (primitive, calls, own, _), callers in Decoder(content).entries():
        callee = add(function)
        # Calls that no caller accounts for came from the code that started the profiler.
        entered = calls > sum(figures[0] for _, figures in callers)
        costs.append((callee, entered, own, calls, primitive))
        edges += [(add(caller), callee, total, count, first) for caller, (count, first, _, total) in callers]
    limits.check_expansion(len(content), text_size)
    metrics = (_TIME, CALLS, PRIMITIVE_CALLS)

    def table(rows: Sequence[tuple[float, ...]], **keys: type[pl.DataType]) -> pl.DataFrame:
        columns = [*keys, *(metric.name for metric in metrics)]
        numbers = pl.DataFrame(np.array(rows, np.float64).reshape(-1, len(columns)), columns, orient="row")
        return numbers.fill_nan(None).with_columns(pl.col(key).cast(dtype) for key, dtype in keys.items())

    return apportion(
        frames.table(),
        metrics,
        table(costs, function=pl.Int32, entered=pl.Boolean),
        table(edges, caller=pl.Int32, callee=pl.Int32),
        Origin(),
    )
