"""Steps that copy `count` rows, from `start` on, into a buffer: grouped, shifted and weighted.

Row r of them goes to row positions[r] of the buffer.

In a precise pass, `buffer_lows` receives what rounding takes from the buffer. `precise` is None in
a fast pass and an array otherwise: numba compiles a test for None away, as it cannot one of a bool.
"""

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.columns import ColumnArrays, load_across, open_stretch
from leastwise.core.kernels.compiling import inlined, step
from leastwise.core.kernels.instructions import LANES
from leastwise.core.kernels.lanes import (
    fma,
    load,
    load_rest,
    prefetch,
    splat,
    store,
)
from leastwise.core.kernels.tiles import two_sum


@step
def group_by_fold(
    folds: Integers, start: int, count: int, positions: Integers, ends: Integers
) -> None:
    """Set the positions by a counting sort, so that fold k's rows lie together, up to ends[k].

    With no folds, the positions stay as they are.
    """
    if not len(folds):
        ends[0] = count
        return
    # `ends` holds first each fold's size, then its start, which moves to its end as it fills.
    for fold in range(len(ends)):
        ends[fold] = 0
    for row in range(count):
        ends[folds[start + row]] += 1
    filled = 0
    for fold in range(len(ends)):
        size = ends[fold]
        ends[fold] = filled
        filled += size
    for row in range(count):
        positions[row] = ends[folds[start + row]]
        ends[folds[start + row]] += 1


@step
def shift_rows(
    source: Floats,
    start: int,
    count: int,
    origin: Floats,
    positions: Integers,
    buffer: Floats,
    buffer_lows: Floats,
    precise: Floats | None,
) -> None:
    """Fill the buffer's first columns with those of a matrix by rows, less the origin.

    It fetches the next rows meanwhile.
    """
    for row in range(count):
        for j in range(0, source.shape[1], LANES):
            prefetch(source, (start + count + row, j))
            values = load_rest(source, start + row, j)
            centre = load(origin, 0, j)
            _store_shifted(values, centre, positions[row], j, buffer, buffer_lows, precise)


@step
def shift_columns(
    columns: ColumnArrays,
    start: int,
    count: int,
    origin: Floats,
    positions: Integers,
    buffer: Floats,
    buffer_lows: Floats,
    precise: Floats | None,
) -> None:
    """As `shift_rows`, for columns that each lie together. It fetches nothing ahead."""
    open_stretch(columns, start, count)
    _, _, places, _ = columns
    for j in range(0, len(places), LANES):
        neighbours = to_fixed_tuple(places[j:], LANES)
        centre = load(origin, 0, j)
        for row in range(count):
            values = load_across(neighbours, row)
            _store_shifted(values, centre, positions[row], j, buffer, buffer_lows, precise)


@inlined
def _store_shifted(
    values: Floats,
    centre: Floats,
    position: int,
    j: int,
    buffer: Floats,
    buffer_lows: Floats,
    precise: Floats | None,
) -> None:
    if precise is None:
        store(buffer, position, j, values - centre)
    else:
        high, low = two_sum(values, splat(0.0) - centre)
        store(buffer, position, j, high)
        store(buffer_lows, position, j, low)


@step
def shift_column(
    values: Floats,
    count: int,
    origin: Floats,
    j: int,
    positions: Integers,
    buffer: Floats,
    buffer_lows: Floats,
    precise: Floats | None,
) -> None:
    """Fill the buffer's column j with the first `count` values, less that column's origin."""
    centre = origin[0, j]
    for row in range(count):
        # Unsigned indices skip the test for negative ones.
        cell = (np.uintp(positions[row]), np.uintp(j))
        if precise is None:
            buffer[cell] = values[row] - centre
        else:
            buffer[cell], buffer_lows[cell] = two_sum(np.float64(values[row]), -centre)


@step
def weigh_rows(
    weights: Floats,
    start: int,
    count: int,
    positions: Integers,
    buffer: Floats,
    buffer_lows: Floats,
    precise: Floats | None,
) -> None:
    """Multiply each row of the buffer by the square root of its weight."""
    for row in range(count):
        root = splat(np.sqrt(weights[start + row]))
        position = positions[row]
        for j in range(0, buffer.shape[1], LANES):
            values = load(buffer, position, j)
            weighted = values * root
            store(buffer, position, j, weighted)
            if precise is not None:
                lost = fma(values, root, splat(0.0) - weighted)
                low = load(buffer_lows, position, j)
                store(buffer_lows, position, j, fma(low, root, lost))
