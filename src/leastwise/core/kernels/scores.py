"""Sums of whitened rows, and of their products, for each group of rows."""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, read_only
from leastwise.core.kernels.lanes import LANES, aligned_zeros, load_rest, padded, splat, store
from leastwise.core.kernels.picking import ROWS_AHEAD, fetch
from leastwise.core.kernels.tiles import add_square

BUFFER_ROWS = 96  # enough to repay updating the sums, and few enough for the nearest cache


@kernel
def add_scores(
    sums: Floats, codes: Integers, whitened: Floats, sizes: Floats, leverages: Floats
) -> None:
    """Add size * x to the first columns of sums[code], and the leverage to the last."""
    width = sums.shape[1] - 1
    for row in range(len(codes)):
        fetch(sums, codes[min(row + ROWS_AHEAD, len(codes) - 1)], width + 1)
        group = codes[row]
        size = sizes[row]
        for column in range(width):
            sums[group, column] += whitened[row, column] * size
        sums[group, width] += leverages[row]


def grouped_squares(
    rows: Floats, width: int, scales: Floats | None, order: Integers, ends: Integers
) -> Floats:
    """For each group, Σ scale² xxᵀ over the first `width` columns of rows that lie in one piece.

    `order` lists the groups' rows, one group after another, and `ends` says where each ends in it.
    """
    sums = aligned_zeros(len(ends), padded(width), padded(width))
    buffer = aligned_zeros(BUFFER_ROWS, padded(width))
    scales = None if scales is None else read_only(scales, np.float64)
    order = read_only(order, np.int64)
    _add_squares(read_only(rows), width, scales, order, read_only(ends, np.int64), buffer, sums)
    return sums[:, :width, :width]


@kernel
def _add_squares(
    rows: Floats,
    width: int,
    scales: Floats | None,
    order: Integers,
    ends: Integers,
    buffer: Floats,
    sums: Floats,
) -> None:
    for group in range(len(ends)):
        of_group = sums[group]
        for start in range(ends[group - 1] if group else 0, ends[group], BUFFER_ROWS):
            count = min(BUFFER_ROWS, ends[group] - start)
            for at in range(count):
                fetch(rows, order[min(start + at + ROWS_AHEAD, len(order) - 1)], width)
                row = order[start + at]
                scale = splat(1.0 if scales is None else scales[row])
                for j in range(0, width, LANES):
                    store(buffer, at, j, load_rest(rows, row, j) * scale)
            add_square(buffer[:count], width, of_group, 0)
        for i in range(width):
            for j in range(i):
                of_group[j, i] = of_group[i, j]
