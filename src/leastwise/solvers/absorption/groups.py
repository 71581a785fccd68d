"""Between a block's rows and a factor's levels: group sums one way, and effects the other.

With `compiled`, each is several times faster and gives the same bits, but loads numba.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import COMPILED_FROM_ROWS

BAND = 4  # columns that a kernel takes at once; each count up to this is compiled apart


def group_totals(codes: Integers, level_count: int, weights: Floats | None = None) -> Floats:
    """Each level's weight, or without weights its count of rows."""
    if len(codes) < COMPILED_FROM_ROWS:
        return np.bincount(codes, weights, level_count).astype(np.float64, copy=False)
    from leastwise.solvers.kernels.groups import add_totals

    totals = np.zeros(level_count)
    add_totals(totals, kernel_codes(codes, level_count), kernel_weights(weights))
    return totals


def add_group_sums(
    sums: Floats,
    codes: Integers,
    values: Floats,
    weights: Floats | None = None,
    *,
    compiled: bool = False,
) -> None:
    """Add each row of values, times its weight, to its level's row of sums.

    The time does not depend on the count of levels, so one array can serve every block. Shift a
    column that lies far from zero first: sums lose the digits that its values share.
    """
    values = values.astype(np.float64, copy=False)
    if compiled:
        from leastwise.core.kernels.compiling import read_only
        from leastwise.solvers.kernels.groups import add_rows

        codes = kernel_codes(codes, len(sums))
        for first, columns in _bands(read_only(values)):
            add_rows(sums, first, codes, columns, kernel_weights(weights))
        return
    for column in range(values.shape[1]):
        weighted = values[:, column] if weights is None else values[:, column] * weights
        np.add.at(sums[:, column], codes, weighted)


def group_sums(
    codes: Integers,
    level_count: int,
    values: Floats,
    weights: Floats | None = None,
    *,
    compiled: bool = False,
) -> Floats:
    """The weighted sum of each column in each level."""
    sums = np.zeros((level_count, values.shape[1]))
    add_group_sums(sums, codes, values, weights, compiled=compiled)
    return sums


def group_means(sums: Floats, totals: Floats) -> Floats:
    """The effects of a single factor. They are zero for a level with no rows."""
    return sums / np.where(totals > 0, totals, np.inf)[:, None]


def take_out(
    values: Floats,
    codes: Sequence[Integers],
    effects: Sequence[Floats],
    *,
    compiled: bool = False,
) -> Floats:
    """A copy of the values, less each row's effect of each factor."""
    remainder = values.astype(np.float64)
    for of_rows, of_levels in zip(codes, effects, strict=True):
        subtract_effects(remainder, of_rows, of_levels, compiled=compiled)
    return remainder


def subtract_effects(
    values: Floats, codes: Integers, effects: Floats, *, compiled: bool = False
) -> None:
    """Take one factor's effects out of float64 values, in place."""
    if not compiled:
        values -= effects.take(codes, axis=0)
        return
    from leastwise.core.kernels.compiling import read_only
    from leastwise.solvers.kernels.groups import subtract_rows

    codes = kernel_codes(codes, len(effects))
    for first, columns in _bands(values):
        subtract_rows(read_only(effects), first, codes, columns)


def _bands(values: Floats) -> Iterator[tuple[int, tuple[Floats, ...]]]:
    """A few columns at a time, with the position of the first."""
    for first in range(0, values.shape[1], BAND):
        yield first, tuple(values.T[first : first + BAND])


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
