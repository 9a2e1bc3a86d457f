"""Who calls whom, whatever the rest of the path."""

import polars as pl

from perfloom.model.columns import metric_column
from perfloom.model.functions import edges_of_functions
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile


def call_graph(data: Profile | Trace, metric: str | None = None) -> pl.DataFrame:
    """`caller`, `callee`, `calls`, `inclusive` and `exact` for each pair of functions, costliest first.

    `inclusive` is the cost of those calls with all that they call, summed over locations. A call within
    another along the same edge is not counted again. `calls` is null where calls were not counted. A profile
    from a call graph gives the file's own edges; `exact` is false where they come from its estimated tree.
    """
    profile = as_profile(data)
    found = profile.additive_metric(metric_column(profile, metric).metric, "a call graph")
    edges = edges_of_functions(profile, found)
    return edges.sort("inclusive", descending=True, nulls_last=True, maintain_order=True)
