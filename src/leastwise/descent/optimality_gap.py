"""How far any weights are from the exact optimum. The moments tell, so no epoch rereads rows."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.core.wide import WideMoments
from leastwise.descent.curvature import CurvatureRoot
from leastwise.descent.scaling import Scaling
from leastwise.descent.validation import MomentValidation, RowValidation, Validation

# An excess below the sum of these two shares is rounding.
VARIANCE_FLOOR = 1e-20  # of the target's variance
SQUARE_FLOOR = 1e-28  # of the target's mean square

NEAR_OPTIMUM = 0.1**2  # the square of a tenth of a standard error

POWER_ITERATIONS = 200
POWER_TOLERANCE = 1e-6


class Errors(NamedTuple):
    """The mean squared errors of one run's weights."""

    excess: float  # of the penalised training error, over its least value
    training: float
    validation: float | None


class OptimalityGap:
    """Measures weights against the optimum.

    All errors are mean squares, and each is exactly quadratic in the gap between the weights and
    the optimum.
    """

    def __init__(
        self,
        *,
        scaling: Scaling,
        optimum: Floats,
        root: CurvatureRoot,
        decay: Floats,
        best_error: float,
        target: ColumnMoments,
        degrees_of_freedom: float,
    ) -> None:
        self.scaling = scaling
        self.optimum = optimum  # as weights
        self.decay = decay  # the ridge penalty on each weight
        self.best_error = best_error  # on the training rows, at the optimum
        self._root = root
        self._is_penalised = bool(decay.any())
        self._validation: Validation | None = None

        variance = float(target.deviations[0] ** 2)
        mean = float(rounded(target.mean)[0])
        self.starting_error = variance + mean**2  # of zero weights
        self.floor = VARIANCE_FLOOR * variance + SQUARE_FLOOR * self.starting_error

        # The excess of weights that lie one standard error from the optimum.
        self.noise = best_error / degrees_of_freedom if degrees_of_freedom > 0 else 0.0

    def validate_on(self, held: DenseMoments) -> None:
        """From now on, also measure the error on the rows that have these moments."""
        self._validation = MomentValidation(held, self.scaling, self.optimum)

    def validate_on_wide(self, held: WideMoments) -> None:
        """As `validate_on`, for data too wide for a cross-product matrix."""
        self._validation = RowValidation(held, self.scaling, self.optimum)

    @property
    def best_validation_error(self) -> float | None:
        """The validation error at the optimum, if there are validation rows."""
        return None if self._validation is None else self._validation.error_at_optimum

    @property
    def negligible_excess(self) -> float:
        """Weights with no more excess than this count as the optimum."""
        return max(NEAR_OPTIMUM * self.noise, self.floor)

    def distance(self, excess: float) -> float | None:
        """An excess in standard errors, or None if the noise cannot be estimated."""
        return math.sqrt(excess / self.noise) if self.noise else None

    def measure(self, weights: Floats) -> list[Errors]:
        """The errors of each row of weights."""
        gaps = weights - self.optimum
        excesses = np.square(self._root.stretch(gaps)).sum(axis=1)

        rises = excesses  # in the training error, which leaves the penalty out
        if self._is_penalised:
            rises = excesses - (gaps * (weights + self.optimum)) @ self.decay

        validation = self._validation.errors(gaps) if self._validation else [None] * len(gaps)
        runs = zip(excesses.tolist(), rises.tolist(), validation, strict=True)
        return [Errors(excess, abs(self.best_error + rise), held) for excess, rise, held in runs]

    def curvature_times(self, direction: Floats) -> Floats:
        """H d, where H is the matrix of the objective's second derivatives."""
        return self._root.pull_back(self._root.stretch(direction))

    @cached_property
    def steepest(self) -> float:
        """The largest eigenvalue of H, by power iteration, which approaches it from below."""
        direction = np.random.default_rng(0).normal(size=len(self.optimum))
        value = 0.0
        for _ in range(POWER_ITERATIONS):
            unit = direction / (np.linalg.norm(direction) or 1.0)
            direction = self.curvature_times(unit)
            previous = value
            value = float(np.linalg.norm(direction))
            if value - previous <= POWER_TOLERANCE * value:
                break
        return value or 1.0
