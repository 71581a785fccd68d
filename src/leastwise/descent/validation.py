"""The mean squared error on the validation rows, for weights at any gap from the optimum."""

from typing import Protocol

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.core.wide import WideMoments
from leastwise.descent.scaling import Scaling


class Validation(Protocol):
    error_at_optimum: float

    def errors(self, gaps: Floats) -> list[float]:
        """The error for each row of gaps."""


class MomentValidation:
    """From the validation rows' moments, with one product of matrices for all the runs.

    At a gap g the error is e + gᵀ C g + (g · m)² + g · t. Here e is the error at the optimum and
    t its gradient there, and C and m are the covariance and the mean of the scaled rows.
    """

    def __init__(self, held: DenseMoments, scaling: Scaling, optimum: Floats) -> None:
        slopes, intercept = scaling.to_coefficients(optimum)
        self.error_at_optimum = _mean_squared_error(held, slopes, intercept)

        factor = np.append(0.0, scaling.factor)
        cross = np.pad(rounded(held.cross)[:-1, :-1], (1, 0))
        covariance = cross * np.outer(factor, factor) / held.total_weight
        mean = scaling.mean_row(held)

        residual = np.append(slopes, -1.0)  # as a combination of the columns
        cross_with_residual = np.append(0.0, rounded(held.cross @ residual)[:-1])
        covariance_with_residual = cross_with_residual * factor / held.total_weight
        mean_residual = float(rounded(held.mean @ residual + intercept))
        gradient = 2 * (covariance_with_residual + mean_residual * mean)

        self._terms = np.column_stack([covariance, mean, gradient])

    def errors(self, gaps: Floats) -> list[float]:
        products = gaps @ self._terms
        spreads = (products[:, :-2] * gaps).sum(axis=1).tolist()
        shifts_and_tilts = products[:, -2:].tolist()
        return [
            abs(self.error_at_optimum + spread + shift * shift + tilt)
            for spread, (shift, tilt) in zip(spreads, shifts_and_tilts, strict=True)
        ]


class RowValidation:
    """From the validation rows themselves, for data too wide for a matrix."""

    def __init__(self, held: WideMoments, scaling: Scaling, optimum: Floats) -> None:
        self._held = held
        self._scaling = scaling
        self._optimum = optimum
        self.error_at_optimum = self._error(optimum)

    def errors(self, gaps: Floats) -> list[float]:
        return [self._error(self._optimum + gap) for gap in gaps]

    def _error(self, weights: Floats) -> float:
        slopes, intercept = self._scaling.to_coefficients(weights)
        return _mean_squared_error(self._held, slopes, intercept)


def _mean_squared_error(held: ColumnMoments, slopes: Floats, intercept: float) -> float:
    return held.squared_error(slopes, intercept) / held.total_weight
