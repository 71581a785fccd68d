"""Between a block's rows and a factor's levels: group sums one way, and effects the other."""

from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats, Integers


def group_totals(codes: Integers, level_count: int, weights: Floats | None = None) -> Floats:
    """Each level's weight, or without weights its count of rows."""
    return np.bincount(codes, weights, level_count).astype(np.float64, copy=False)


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
    for column in range(values.shape[1]):
        weighted = values[:, column] if weights is None else values[:, column] * weights
        np.add.at(sums[:, column], codes, weighted.astype(np.float64, copy=False))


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
        remainder -= of_levels.take(of_rows, axis=0)
    return remainder
