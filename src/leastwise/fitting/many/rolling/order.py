"""A table's rows by group and then by time, and the way back to the table's own order."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.parallel.threads import in_order
from leastwise.solvers.kernels.sorted_rows import sort_by_unit

TASK_ROWS = 2**17  # which repay handing them to a thread, and whose temporaries stay in cache


@dataclass(frozen=True, kw_only=True)
class Order:
    """Each group's rows lie together, oldest first. The groups come in no particular order."""

    rows: Integers | None  # their positions in the table; None if all are there, as it has them
    edges: Integers  # the first row of each group, and then the number of rows
    table_rows: int
    threads: int | None = None

    def sorted(self, values: Floats) -> Floats:
        """From an entry for each row of the table."""
        return values if self.rows is None else self._gathered(values, self.rows)

    def unsorted(self, values: Floats, fill: float) -> Floats:
        """An entry for each row of the table. A row that has no place in the order gets `fill`."""
        if self.rows is None:
            return values
        restored = self._gathered(values, self._places)
        if len(self.rows) < self.table_rows:
            restored[self._places < 0] = fill
        return restored

    @cached_property
    def _places(self) -> Integers:
        """Where each row of the table is in the order, or −1."""
        assert self.rows is not None
        places = np.full(self.table_rows, -1)
        places[self.rows] = np.arange(len(self.rows))
        return places

    def _gathered(self, values: Floats, rows: Integers) -> Floats:
        """These rows of the values, laid out column by column."""
        gathered = np.empty((len(rows), *values.shape[1:]), values.dtype, order="F")
        sources = np.atleast_2d(np.ascontiguousarray(values.T))
        columns = zip(sources, np.atleast_2d(gathered.T), strict=True)
        tasks = [
            partial(column.take, rows[some], out=room[some], mode="clip")
            for column, room in columns
            for some in task_rows(len(rows))
        ]
        list(in_order(tasks, self.threads if len(rows) > TASK_ROWS else 1))
        return gathered

    def steps(self, values: Floats) -> tuple[Mask, Mask]:
        """Where the table's values rise, and where they fall, from a row to its group's next."""
        ordered = self.sorted(values)
        rises = ordered[1:] > ordered[:-1]
        falls = ordered[1:] < ordered[:-1]
        last_rows = self.edges[1:-1] - 1
        rises[last_rows] = False
        falls[last_rows] = False
        return rises, falls


def task_rows(count: int) -> list[slice]:
    """So many rows, cut up for threads in a way that does not depend on their number."""
    return [slice(first, first + TASK_ROWS) for first in range(0, count, TASK_ROWS)]


def put_in_order(
    groups: Integers | None, times: Floats | None, has_place: Mask, threads: int | None
) -> Order:
    """Of the rows that have a place. Only what is out of order is sorted."""
    rows = None if has_place.all() else np.flatnonzero(has_place)
    order = replace(_by_group(groups, rows, len(has_place)), threads=threads)
    if times is None:
        return order
    _, falls = order.steps(times)
    if not falls.any():
        return order
    oldest_first = np.argsort(times) if rows is None else rows[np.argsort(times[rows])]
    return replace(_by_group(groups, oldest_first, len(has_place)), threads=threads)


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
