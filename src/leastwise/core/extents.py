"""The least and greatest value of each of several columns, and how many it lacks, in one sweep."""

import sys
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.separate_columns import SeparateColumns, column_of

COMPILED_FROM_CELLS = 1 << 19  # with fewer, the kernel would not repay being loaded
# NumPy reduces rows quickly only if they are long, so short ones are laid end to end to this many.
_CELLS_AT_ONCE = 1024


class Extent(NamedTuple):
    low: float  # ∞ if every value is missing
    high: float  # −∞ likewise
    missing: int


def extent(values: Floats) -> Extent:
    """Of one column, in which NaN is missing."""
    if not len(values):
        return Extent(low=np.inf, high=-np.inf, missing=0)
    low = float(values.min())
    if low == low:  # the minimum shows whether any is missing, with no pass of its own
        return Extent(low=low, high=float(values.max()), missing=0)
    present = values[~np.isnan(values)]
    return extent(present)._replace(missing=len(values) - len(present))


def extents(stored: Floats | SeparateColumns) -> list[Extent]:
    """Of separate columns, or of those of a matrix of floats in C order.

    The kernel gives the same answers, so it is used only once something else has loaded numba.
    """
    rows, width = stored.shape
    if rows * width >= COMPILED_FROM_CELLS and "numba" in sys.modules:
        from leastwise.core.kernels.extents import find_extents

        lows, highs, missing = find_extents(stored).tolist()
        return list(map(Extent, lows, highs, map(int, missing)))
    if isinstance(stored, SeparateColumns) or not rows:
        return [extent(column_of(stored, at)) for at in range(width)]
    bounds = zip(_reduced(stored, np.minimum), _reduced(stored, np.maximum), strict=True)
    return [
        extent(stored[:, at]) if np.isnan(low) else Extent(float(low), float(high), missing=0)
        for at, (low, high) in enumerate(bounds)
    ]


def _reduced(matrix: Floats, extreme: np.ufunc) -> Floats:
    rows, width = matrix.shape
    together = min(rows, max(1, _CELLS_AT_ONCE // width))
    whole = rows - rows % together
    partial = extreme.reduce(matrix[:whole].reshape(-1, together * width))
    return extreme.reduce(np.vstack([partial.reshape(together, width), matrix[whole:]]))
