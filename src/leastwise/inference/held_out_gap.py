"""Do two models differ in their error on the same held-out rows, by more than chance?

It is a paired t test of the squared errors (Diebold and Mariano, 1995), summed in batches of rows
that are nearly independent of each other.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats

FEWEST_BATCHES = 3  # two would leave the gap's variance a single degree of freedom


class BatchErrors(NamedTuple):
    """A model's sums over each batch of held-out rows."""

    losses: Floats  # weighted; for least squares, the squared errors
    weights: Floats
    rows: int  # in all the batches

    def merge(self, later: "BatchErrors") -> "BatchErrors":
        return BatchErrors(
            losses=self.losses + later.losses,
            weights=self.weights + later.weights,
            rows=self.rows + later.rows,
        )

    def mean(self) -> float:
        return float(self.losses.sum() / self.weights.sum())

    def rmse(self) -> float:
        return math.sqrt(self.mean())


def gap_p_value(
    first: BatchErrors, second: BatchErrors, gap: float, refitted_columns: int
) -> float | None:
    """The two-sided p-value of `gap`, a difference in mean squared error. None if it has none.

    Under cross-validation, `refitted_columns` counts those that only one of the models has. What
    is fitted of their noise ties the rows together, since each pair of rows is used to predict
    each other. With σ² the error of a row, that adds 4σ⁴ a column to the variance of the summed
    gap, and at most doubles it.
    """
    is_filled = first.weights > 0
    count = int(is_filled.sum())
    scale = min(first.losses.sum(), second.losses.sum()) / first.rows
    gaps = (first.losses - second.losses)[is_filled]
    if count < FEWEST_BATCHES or not np.isfinite(gaps).all():
        return None
    unit = max(scale, float(np.abs(gaps).max()))  # so that no square overflows
    if not unit:
        return 1.0
    weights = first.weights[is_filled]
    departures = (gaps - weights * (gaps.sum() / weights.sum())) / unit
    among_batches = float(departures @ departures) * count / (count - 1)
    from_refitting = min(among_batches, 4 * refitted_columns * (scale / unit) ** 2)
    std_error = unit * math.sqrt(among_batches + from_refitting) / weights.sum()
    if not std_error:
        return 0.0 if gap else 1.0
    return float(2 * special.stdtr(count - 1, -abs(gap) / std_error))
