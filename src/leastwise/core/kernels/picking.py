"""What kernels over grouped rows share: their columns, and picking one thread's rows."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import inlined, read_only
from leastwise.core.kernels.lanes import CACHE_LINE_FLOATS, prefetch

# columns[j][row]. A tuple's length is part of its type, so its loops are compiled unrolled.
Columns: TypeAlias = tuple[Floats, ...] | Floats

UNROLLED_UP_TO_COLUMNS = 8  # more would take long to compile, and gain little
BATCH_ROWS = 1024  # picked at a time; their numbers stay in the nearest cache
ROWS_AHEAD = 24  # a group's cells are fetched so many rows before they are needed
MOST_FETCHED_CELLS = 64  # the processor fetches the rest of a longer run by itself


def as_columns(columns: Sequence[Floats]) -> Columns:
    """Contiguous columns of float64. A few that are so already are not copied."""
    if len(columns) > UNROLLED_UP_TO_COLUMNS:
        return read_only(np.array(columns, np.float64))
    return tuple(read_only(column, np.float64) for column in columns)


def new_batch() -> Integers:
    return np.empty(BATCH_ROWS, np.uint32)


@inlined
def pick(codes: Integers, from_row: int, start: int, stop: int, batch: Integers) -> int:
    """List the next rows whose codes lie in [start, stop), and count them.

    It has no branch, since interleaved groups would make one unpredictable.
    """
    count = np.uint64(0)
    for row in range(np.uint64(from_row), np.uint64(min(from_row + BATCH_ROWS, len(codes)))):
        batch[count] = row
        count += np.uint64(np.uint64(codes[row] - start) < np.uint64(stop - start))
    return int(np.int64(count))


@inlined
def fetch(cells: Floats, place: int, count: int) -> None:
    """Start fetching a row of so many cells."""
    for cell in range(0, min(count, MOST_FETCHED_CELLS), CACHE_LINE_FLOATS):
        prefetch(cells, (place, cell))
    prefetch(cells, (place, count - 1))
