"""The one penalised objective, and the unit-free coordinates in which every solver works on it.

    RSS / 2n + strength · Σ factor · (l1_ratio · |slope| + (1 − l1_ratio) / 2 · slope²)

`fit` measures the slopes and the target in standard deviations, and the estimator classes in their
own units.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant


@dataclass(frozen=True, slots=True)
class Penalty:
    """Everything about the objective but its strength."""

    l1_ratio: float  # 1 is the lasso, and 0 is ridge
    standardised: bool  # whether the slopes and the target are measured in standard deviations
    intercept: bool
    positive: bool = False  # whether negative slopes are ruled out
    factors: Floats | float = 1.0  # on each slope's penalty

    def pull(self, gradient: Floats) -> Floats:
        """How hard the residuals pull each slope away from zero, in a direction that it may go."""
        return gradient if self.positive else np.abs(gradient)


class Normalised:
    """A problem whose features and target all have unit length, and the way back to their units.

    Its objective is ‖y − Xb‖² / 2 + strength · Σ (l1 · |b| + l2 / 2 · b²).
    """

    moments: ColumnMoments  # about zero, if there is no intercept
    penalty: Penalty
    inverse_lengths: Floats  # of every column; zero takes a constant one out of the problem
    target_length: float
    l1: Floats
    l2: Floats

    def __init__(self, moments: ColumnMoments, penalty: Penalty) -> None:
        self.moments = moments if penalty.intercept else moments.about_zero()
        self.penalty = penalty
        varies = ~is_constant(self.moments)
        lengths = np.sqrt(self.moments.sums_of_squares)
        self.inverse_lengths = np.divide(1.0, lengths, out=np.zeros(len(lengths)), where=varies)
        self.target_length = float(lengths[-1])

        units = self._penalty_units(moments, varies)
        feature_units = units[:-1]
        target_unit = units[-1]
        self.l1 = penalty.l1_ratio * target_unit * penalty.factors * feature_units
        self.l2 = (1 - penalty.l1_ratio) * penalty.factors * feature_units**2

    def _penalty_units(self, centred: ColumnMoments, varies: Mask) -> Floats:
        """The unit in which the penalty measures each column, over its root mean square."""
        if not self.penalty.standardised:
            return np.sqrt(centred.total_weight) * self.inverse_lengths
        if self.penalty.intercept:
            return varies.astype(float)
        return np.sqrt(centred.sums_of_squares) * self.inverse_lengths

    def correlations(self) -> Floats:
        """The correlation of every column with every other, the target last."""
        return self.moments.cross_products() * self.inverse_lengths * self.inverse_lengths[:, None]

    def to_own_units(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Slopes and intercepts, from a row of coefficients for each solution."""
        slopes = coefficients * (self.target_length * self.inverse_lengths[:-1])
        mean = rounded(self.moments.mean)
        intercepts = mean[-1] - slopes @ mean[:-1]
        return slopes, intercepts
