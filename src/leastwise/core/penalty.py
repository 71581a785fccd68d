"""The one penalised objective, and the unit-free coordinates in which every solver works on it.

    RSS / 2n + strength · Σ factor · (l1_ratio · |slope| + (1 − l1_ratio) / 2 · slope²)

`fit` measures the slopes and the target in standard deviations, and the estimator classes in their own units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant


@dataclass(frozen=True, slots=True)
class Penalty:
    l1_ratio: float
    standardised: bool
    intercept: bool
    positive: bool = False
    factors: Floats | float = 1.0


class Normalised:
    """A problem whose features and target all have unit length, and the way back to their own units."""

    def __init__(self, moments: Any, penalty: Penalty) -> None:
        self.moments = moments if penalty.intercept else moments.about_zero()
        self.penalty, varies = penalty, ~is_constant(self.moments)
        lengths = np.sqrt(self.moments.sums_of_squares)
        self.inverse_lengths = varies / np.where(
            varies, lengths, 1.0
        )  # zero takes a constant out of the problem
        self.target_length = float(lengths[-1])
        if not penalty.standardised:
            units = np.sqrt(moments.total_weight) * self.inverse_lengths
        elif penalty.intercept:
            units = varies.astype(float)
        else:
            units = np.sqrt(moments.sums_of_squares) * self.inverse_lengths
        self.l1 = penalty.l1_ratio * units[-1] * penalty.factors * units[:-1]
        self.l2 = (1 - penalty.l1_ratio) * penalty.factors * units[:-1] ** 2

    def correlations(self) -> Floats:
        """Of every column with every other, the target last."""
        return rounded(self.moments.cross) * self.inverse_lengths * self.inverse_lengths[:, None]

    def to_own_units(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Slopes and intercepts, from a row of coefficients for each solution."""
        slopes, mean = (
            coefficients * (self.target_length * self.inverse_lengths[:-1]),
            rounded(self.moments.mean),
        )
        return slopes, mean[-1] - slopes @ mean[:-1]
