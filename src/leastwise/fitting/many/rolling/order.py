"""A table's rows by group and then by time, and the way back to the table's own order."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.solvers.kernels.sorted_rows import sort_by_unit


class Order(NamedTuple):
    """Each group's rows lie together, oldest first. The groups come in no particular order."""

    rows: Integers | None  # their positions in the table; None if all are there, as it has them
    edges: Integers  # the first row of each group, and then the number of rows
    table_rows: int

    def sorted(self, values: Floats) -> Floats:
        """From an entry for each row of the table."""
        return values if self.rows is None else values.take(self.rows, axis=0)

    def unsorted(self, values: Floats, fill: float) -> Floats:
        """An entry for each row of the table. A row that has no place in the order gets `fill`."""
        if self.rows is None:
            return values
        restored = np.full((self.table_rows, *values.shape[1:]), fill, values.dtype)
        restored[self.rows] = values
        return restored

    def steps(self, values: Floats) -> tuple[Mask, Mask]:
        """Where the table's values rise, and where they fall, from a row to its group's next."""
        in_order = self.sorted(values)
        rises = in_order[1:] > in_order[:-1]
        falls = in_order[1:] < in_order[:-1]
        last_rows = self.edges[1:-1] - 1
        rises[last_rows] = False
        falls[last_rows] = False
        return rises, falls


def put_in_order(groups: Integers | None, times: Floats | None, has_place: Mask) -> Order:
    """Of the rows that have a place. Only what is out of order is sorted."""
    rows = None if has_place.all() else np.flatnonzero(has_place)
    order = _by_group(groups, rows, len(has_place))
    if times is None:
        return order
    _, falls = order.steps(times)
    if not falls.any():
        return order
    oldest_first = np.argsort(times) if rows is None else rows[np.argsort(times[rows])]
    return _by_group(groups, oldest_first, len(has_place))


def _by_group(groups: Integers | None, rows: Integers | None, table_rows: int) -> Order:
    """These rows, or all. Those of one group keep their order."""
    count = table_rows if rows is None else len(rows)
    if groups is None:
        return Order(rows=rows, edges=np.array([0, count]), table_rows=table_rows)
    codes = groups if rows is None else groups[rows]
    firsts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    if np.bincount(codes[firsts]).max() == 1:
        return Order(rows=rows, edges=np.append(firsts, count), table_rows=table_rows)

    edges = np.append(0, np.cumsum(np.bincount(codes)))
    positions = np.arange(count) if rows is None else rows
    dealt = np.empty((count, 1), np.int64)
    sort_by_unit(codes, (positions,), None, edges[:-1].copy(), dealt, np.empty(0))
    return Order(rows=dealt[:, 0], edges=np.unique(edges), table_rows=table_rows)
