"""Each column's least and greatest value, and its count of NaN, with a column to a lane."""

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from leastwise.core.arrays import Floats
from leastwise.core.kernels.columns import (
    ColumnArrays,
    column_arguments,
    load_across,
    open_stretch,
)
from leastwise.core.kernels.compiling import inlined, kernel, read_only
from leastwise.core.kernels.lanes import (
    LANES,
    greater,
    is_nan,
    lesser,
    load,
    load_rest,
    padded,
    prefetch,
    store,
)
from leastwise.core.separate_columns import SeparateColumns

STRETCH_ROWS = 2048  # long enough for the processor to fetch ahead by itself
STRIDED_STRETCH_ROWS = 256  # columns that share lines of the cache must be read while those stay
ROWS_AHEAD = 16

# The rows of the result.
_LOW = 0
_HIGH = 1
_MISSING = 2


def find_extents(stored: Floats | SeparateColumns) -> Floats:
    """Three rows: the lows, the highs and the counts. A matrix must be in C order."""
    rows, width = stored.shape
    found = np.repeat([[np.inf], [-np.inf], [0.0]], padded(width), axis=1)
    if isinstance(stored, SeparateColumns):
        is_strided = not stored.columns[0].flags.contiguous
        stretch_rows = STRIDED_STRETCH_ROWS if is_strided else STRETCH_ROWS
        _by_column(column_arguments(stored, stretch_rows), rows, found)
    else:
        _by_row(read_only(stored), found)
    return found[:, :width]


@kernel
def _by_column(columns: ColumnArrays, rows: int, found: Floats) -> None:
    _, _, places, converted = columns
    for start in range(0, rows, converted.shape[1]):
        count = min(converted.shape[1], rows - start)
        open_stretch(columns, start, count)
        for j in range(0, len(places), LANES):
            neighbours = to_fixed_tuple(places[j:], LANES)
            so_far = _loaded(found, j)
            for row in range(count):
                so_far = _widened(so_far, load_across(neighbours, row))
            _keep(found, j, so_far)


@kernel
def _by_row(matrix: Floats, found: Floats) -> None:
    for row in range(len(matrix)):
        for j in range(0, matrix.shape[1], LANES):
            prefetch(matrix, (row + ROWS_AHEAD, j))
            _keep(found, j, _widened(_loaded(found, j), load_rest(matrix, row, j)))


@inlined
def _loaded(found: Floats, j: int) -> tuple[Floats, Floats, Floats]:
    return load(found, _LOW, j), load(found, _HIGH, j), load(found, _MISSING, j)


@inlined
def _widened(so_far: tuple[Floats, Floats, Floats], values: Floats) -> tuple[Floats, ...]:
    low, high, missing = so_far
    return lesser(values, low), greater(values, high), missing + is_nan(values)


@inlined
def _keep(found: Floats, j: int, so_far: tuple[Floats, Floats, Floats]) -> None:
    low, high, missing = so_far
    store(found, _LOW, j, low)
    store(found, _HIGH, j, high)
    store(found, _MISSING, j, missing)
