"""Between a block's rows and a factor's levels: group sums one way, and effects the other.

`whole_rows` does the same for a large table, several times faster, but loads numba.
"""

from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import COMPILED_FROM_ROWS


def group_totals(codes: Integers, level_count: int, weights: Floats | None = None) -> Floats:
    """Each level's weight, or without weights its count of rows."""
    if len(codes) < COMPILED_FROM_ROWS:
        return np.bincount(codes, weights, level_count).astype(np.float64, copy=False)
    from leastwise.solvers.kernels.groups import add_totals

    totals = np.zeros(level_count)
    add_totals(totals, kernel_codes(codes, level_count), kernel_weights(weights))
    return totals


def group_sums(
    codes: Integers, level_count: int, values: Floats, weights: Floats | None = None
) -> Floats:
    """The weighted sum of each column in each level.

    Shift a column that lies far from zero first: sums lose the digits that its values share.
    """
    values = values.astype(np.float64, copy=False)
    sums = np.zeros((level_count, values.shape[1]))
    for column in range(values.shape[1]):
        weighted = values[:, column] if weights is None else values[:, column] * weights
        np.add.at(sums[:, column], codes, weighted)
    return sums


def group_means(sums: Floats, totals: Floats) -> Floats:
    """The effects of a single factor. They are zero for a level with no rows."""
    return sums / np.where(totals > 0, totals, np.inf)[:, None]


def take_out(values: Floats, codes: Sequence[Integers], effects: Sequence[Floats]) -> Floats:
    """A copy of the values, less each row's effect of each factor."""
    remainder = values.astype(np.float64)
    for of_rows, of_levels in zip(codes, effects, strict=True):
        remainder -= of_levels.take(of_rows, axis=0)
    return remainder


def kernel_codes(codes: Integers, level_count: int) -> Integers:
    """Codes in the one type that kernels are compiled for. Those check no bounds, so this does."""
    from leastwise.core.kernels.compiling import read_only

    unsigned = read_only(codes, np.int32).view(np.uint32)
    if len(unsigned) and unsigned.max() >= level_count:
        raise IndexError(f"A code lies outside the {level_count:,} levels.")
    return unsigned


def kernel_weights(weights: Floats | None) -> Floats | None:
    """Weights in the one type that kernels are compiled for."""
    from leastwise.core.kernels.compiling import read_only

    return None if weights is None else read_only(weights, np.float64)
