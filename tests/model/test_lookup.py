import numpy as np

from perfloom.model.lookup import innermost_spans
from perfloom.model.part import Spans


def test_the_innermost_span_of_a_deep_stack():
    depth = np.arange(1000, dtype=np.int32)
    spans = Spans(
        start=depth.astype(np.int64), end=2000 - depth.astype(np.int64), parent=depth - 1, node=depth
    )
    time = np.arange(-1, 2002)
    assert innermost_spans(spans, time).tolist() == [min(now, 2000 - now, 999) for now in time]
