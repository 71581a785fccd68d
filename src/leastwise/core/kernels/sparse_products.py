"""The step that sums the products of sparse columns, with each other and with a buffer's."""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import SparseArrays, step
from leastwise.core.kernels.lanes import fma
from leastwise.core.kernels.outer import plus_product


@step
def add_sparse_products(
    sparse: SparseArrays,
    folds: Integers,
    start: int,
    count: int,
    positions: Integers,
    ones_column: int,
    buffer: Floats,
    buffer_lows: Floats,
    sums: Floats,
    lows: Floats | None,
) -> None:
    """Add to each fold's sums the products of the entries in `count` rows, from `start` on.

    They are group sums: each entry adds a multiple of its row of the buffer to one row of the sums.
    Products of two entries go on or below the diagonal. `lows` is None in a fast pass.
    """
    starts, columns, values = sparse
    corner = np.uintp(sums.shape[1] - buffer.shape[1])
    for row in range(count):
        fold = folds[start + row] if len(folds) else 0
        position = positions[row]
        root_weight = buffer[position, ones_column]
        first_entry = starts[start + row]
        for entry in range(first_entry, starts[start + row + 1]):
            i = columns[entry]
            a = values[entry] * root_weight
            a_low = fma(values[entry], root_weight, -a)
            for j in range(np.uintp(ones_column + 1)):
                b_low = 0.0 if lows is None else buffer_lows[position, j]
                b = buffer[position, j]
                _add_product(sums, lows, fold, i, corner + j, a, a_low, b, b_low)
            for other in range(first_entry, entry + 1):
                k = columns[other]
                b = values[other] * root_weight
                b_low = fma(values[other], root_weight, -b)
                _add_product(sums, lows, fold, max(i, k), min(i, k), a, a_low, b, b_low)


@step
def _add_product(
    sums: Floats,
    lows: Floats | None,
    fold: int,
    i: int,
    j: int,
    a: float,
    a_low: float,
    b: float,
    b_low: float,
) -> None:
    """sums[fold, i, j] += a * b, in double-double if there are lows."""
    if lows is None:
        sums[fold, i, j] += a * b
    else:
        high, low = plus_product(sums[fold, i, j], lows[fold, i, j], a, a_low, b, b_low)
        sums[fold, i, j] = high
        lows[fold, i, j] = low
