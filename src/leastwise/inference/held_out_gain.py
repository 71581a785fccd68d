"""Does a model predict held-out rows better than their mean does, by more than chance?

The test is Clark and West's (2007): if the features say nothing, a prediction's departure from the
training mean is uncorrelated with the target's. It needs only each fold's moments.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments

LEVEL = 0.04  # a little under 5%, since the test is approximate
ROUNDING = 1e-9  # of the mean's squared error: a smaller gain is no gain
FEWEST_FOLDS = 3  # with two, almost no gain could pass a test of the folds
FEWEST_ROWS = 3  # two would leave the noise no degree of freedom

# Under cross-validation each pair of rows meets twice, since each is used to predict the other.
CROSS_VALIDATION_VARIANCE = 2.0


class Departures(NamedTuple):
    """Sums over some held-out rows, with target and prediction measured from the training mean."""

    rows: int
    target_squares: float
    predicted_squares: float
    products: float

    @classmethod
    def of(cls, moments: ColumnMoments, coefficients: Coefficients, mean: float) -> "Departures":
        """From three squared errors: of the mean, the model, and its mirror image in the mean."""
        slopes = coefficients.slopes
        of_mean = moments.squared_error(np.zeros_like(slopes), mean)
        of_model = moments.squared_error(slopes, coefficients.intercept)
        of_mirror = moments.squared_error(-slopes, 2 * mean - coefficients.intercept)
        return cls(
            rows=moments.rows,
            target_squares=of_mean,
            predicted_squares=(of_model + of_mirror) / 2 - of_mean,
            products=(of_mirror - of_model) / 4,
        )

    @property
    def gain(self) -> float:
        """The mean's squared error less the model's."""
        return 2 * self.products - self.predicted_squares


def beats_mean(folds: Sequence[Departures], has_related_rows: bool) -> bool:
    """Whether the model's error is the lower, and significantly so.

    Related rows, such as those of one group, are not independent, so the folds must agree as well.
    """
    pooled = Departures(*map(sum, zip(*folds, strict=True)))
    if pooled.rows < FEWEST_ROWS or not pooled.gain > ROUNDING * pooled.target_squares:
        return False
    if not pooled.predicted_squares > 0:
        return False
    gains = np.array([fold.gain / fold.rows for fold in folds])
    if has_related_rows and not folds_agree(gains):
        return False
    variance = CROSS_VALIDATION_VARIANCE if len(folds) > 1 else 1.0
    explained = pooled.products * (pooled.products / pooled.predicted_squares)  # a square overflows
    freedom = pooled.rows - 2
    noise = (pooled.target_squares - explained) / freedom
    return bool(explained > special.stdtrit(freedom, LEVEL) ** 2 * variance * noise)


def folds_agree(gains: Floats) -> bool:
    """A t test that takes each fold's mean gain as one observation. Too few folds pass it."""
    if len(gains) < FEWEST_FOLDS:
        return True
    gains = gains / np.abs(gains).max()
    std_error = gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(gains.mean() > -special.stdtrit(len(gains) - 1, LEVEL) * std_error)
