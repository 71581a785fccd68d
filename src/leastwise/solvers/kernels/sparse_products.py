"""Products with the compressed sparse rows from `first` up to `end`.

`pairs` has two numbers for each column. Side by side, they cost one miss of the cache and not two.
Indices are unsigned, which spares numba its check for negative ones.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel

CompressedRows = tuple[Integers, Integers, Floats]  # starts, columns and values


@kernel
def add_normal_product(
    rows: CompressedRows, weights: Floats, shift: float, first: int, end: int, pairs: Floats
) -> float:
    """pairs[:, 1] += Xᵀ f, where f = W (X pairs[:, 0] + shift). Returns the sum of f.

    Each row is read once.
    """
    starts, columns, values = rows
    total = 0.0
    for row in range(first, end):
        entries = range(np.uintp(starts[row]), np.uintp(starts[row + 1]))
        fitted = shift
        for entry in entries:
            fitted += values[entry] * pairs[np.uintp(columns[entry]), 0]
        fitted *= weights[row]
        total += fitted
        for entry in entries:
            pairs[np.uintp(columns[entry]), 1] += fitted * values[entry]
    return total


@kernel
def add_column_sums(
    rows: CompressedRows, weights: Floats, first: int, end: int, pairs: Floats
) -> None:
    """Add each column's weighted sum to pairs[:, 0], and its sum of squares to pairs[:, 1]."""
    starts, columns, values = rows
    for row in range(first, end):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            column = np.uintp(columns[entry])
            weighted = weights[row] * values[entry]
            pairs[column, 0] += weighted
            pairs[column, 1] += weighted * values[entry]
