from typing import TypeAlias

from perfloom._native.arrays import Floats, Indexes

# Node, location and value, sorted by node and then location.
_Cells: TypeAlias = tuple[Indexes, Indexes, Floats]

def in_order(node: Indexes, location: Indexes, /) -> bool:
    """Whether the cells are sorted and distinct."""

def sum_duplicates(
    node: Indexes, location: Indexes, value: Floats, nodes: int, locations: int, /
) -> _Cells: ...
def to_inclusive(
    parent: Indexes, node: Indexes, location: Indexes, value: Floats, locations: int, most_cells: int, /
) -> _Cells: ...
def to_exclusive(
    parent: Indexes, node: Indexes, location: Indexes, value: Floats, locations: int, most_cells: int, /
) -> _Cells:
    """A node whose children add up to more than its own value gets zero."""
