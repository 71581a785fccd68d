"""The exact solution that a descent is measured against, as a direct solver left it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.degrees_of_freedom import residual_degrees_of_freedom
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import DenseMoments
from leastwise.core.wide import WideMoments
from leastwise.descent.curvature import RowRoot, StoredRoot
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.scaling import Scaling


class ExactSolution(Protocol):
    """The minimum of RSS + Σ ridge · slope² over the training rows."""

    @property
    def moments(self) -> ColumnMoments:
        """Of the training rows, with the target last."""

    @property
    def kept(self) -> Mask:
        """The features that are not redundant."""

    @property
    def has_intercept(self) -> bool: ...

    def optimality_gap(self, scaling: Scaling) -> OptimalityGap:
        """The means to measure weights, in these coordinates, against this solution."""


@dataclass(frozen=True, slots=True)
class FactorisedSolution:
    """A solution found by factorising the cross-product matrix."""

    moments: DenseMoments
    factorisation: Factorisation
    ridge: Floats  # on each slope, in its own units
    has_intercept: bool
    observations: float  # the number of rows or, with frequency weights, their total

    @property
    def kept(self) -> Mask:
        return self.factorisation.kept

    def optimality_gap(self, scaling: Scaling) -> OptimalityGap:
        moments = self.moments
        slopes = self.factorisation.slopes[:, 0]
        intercept = float(self.factorisation.intercepts[0])
        if self.ridge.any():
            residual_sum = moments.squared_error(slopes, intercept)
        else:
            residual_sum = max(0.0, float(self.factorisation.residual_sums[0]))

        rank = int(np.count_nonzero(self.kept)) + int(self.has_intercept)
        return OptimalityGap(
            scaling=scaling,
            optimum=scaling.to_weights(slopes, intercept),
            root=StoredRoot(moments, self.factorisation, scaling),
            decay=_decay(self.ridge, scaling, moments),
            best_error=residual_sum / moments.total_weight,
            target=moments.select([len(slopes)]),
            degrees_of_freedom=residual_degrees_of_freedom(self.observations, rank),
        )


@dataclass(frozen=True, slots=True)
class WideSolution:
    """A solution for data too wide for a matrix. Here each measurement does cost a pass."""

    moments: WideMoments
    slopes: Floats
    intercept: float
    kept: Mask
    ridge: Floats  # on each slope, in its own units
    has_intercept: bool

    def optimality_gap(self, scaling: Scaling) -> OptimalityGap:
        moments = self.moments
        decay = _decay(self.ridge, scaling, moments)
        residual_sum = moments.squared_error(self.slopes, self.intercept)
        rank = int(np.count_nonzero(scaling.factor)) + int(self.has_intercept)
        return OptimalityGap(
            scaling=scaling,
            optimum=scaling.to_weights(self.slopes, self.intercept),
            root=RowRoot(moments, scaling, decay),
            decay=decay,
            best_error=residual_sum / moments.total_weight,
            target=moments.select([len(self.slopes)]),
            degrees_of_freedom=residual_degrees_of_freedom(moments.rows, rank),
        )


def _decay(ridge: Floats, scaling: Scaling, moments: ColumnMoments) -> Floats:
    """The same ridge as a penalty on each weight, beside a mean square. The intercept has none."""
    return np.append(0.0, ridge * scaling.factor**2 / moments.total_weight)
