"""Ridge for every target at every alpha, in the columns' own units, from one decomposition."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant
from leastwise.core.wide import WideMoments
from leastwise.solvers.solution import Solution
from leastwise.solvers.spectral import decompose_matrix, decompose_rows, is_graded


class RidgeFits(NamedTuple):
    """A fit for each target at each alpha."""

    slopes: Floats  # features × targets × alphas
    intercepts: Floats  # targets × alphas

    def by_alpha(self) -> Iterator[Solution]:
        for at in range(self.intercepts.shape[1]):
            yield Solution(slopes=self.slopes[:, :, at], intercepts=self.intercepts[:, at])

    def squared_errors(self, moments: ColumnMoments) -> Floats:
        """Each fit's weighted sum of squared residuals, on rows whose cross-products are stored."""
        features = len(self.slopes)
        cross = moments.cross_products()[:features]
        mean = rounded(moments.mean)
        explained = np.tensordot(cross[:, :features], self.slopes, 1)
        explained -= 2 * cross[:, features:, None]
        change = np.einsum("fta,fta->ta", self.slopes, explained)
        spreads = moments.sums_of_squares[features:, None] + change
        fitted_means = np.tensordot(mean[:features], self.slopes, 1) + self.intercepts
        biases = fitted_means - mean[features:, None]
        return np.maximum(spreads, 0.0) + moments.total_weight * biases**2


class RidgePath(NamedTuple):
    """The features' principal directions, along each of which a slope shrinks by itself."""

    rotation: Floats  # features × directions
    squares: Floats  # each direction's sum of squares
    projections: Floats  # directions × targets: their cross-products
    feature_means: Floats  # zero without an intercept, as are the next two
    target_means: Floats
    intercept_leverage: float  # of a unit of weight

    @classmethod
    def of(
        cls, moments: ColumnMoments, features: int, least_alpha: float, *, intercept: bool
    ) -> "RidgePath":
        """The path from `least_alpha` up. The columns after the features are the targets."""
        if not intercept:
            moments = moments.about_zero()
        varies = ~is_constant(moments)
        lengths = np.sqrt(moments.sums_of_squares[:features]) * varies[:features]
        graded = is_graded(lengths, least_alpha)
        if isinstance(moments, WideMoments):
            columns = moments.centred_rows(slice(None))
            columns *= varies[:, None]
            rotation, singular, right = decompose_rows(columns[:features], graded=graded)
            squares = singular**2
            projections = singular[:, None] * (columns[features:] @ right).T
        else:
            cross = moments.cross_products()[:features]
            scales = np.divide(1.0, lengths, out=np.zeros(features), where=lengths > 0)
            correlations = cross[:, :features] * scales
            correlations *= scales[:, None]
            squares, rotation = decompose_matrix(correlations, lengths, graded=graded)
            rotation[lengths == 0] = 0.0
            projections = (rotation.T @ cross[:, features:]) * varies[features:]
        mean = rounded(moments.mean)
        return cls(
            rotation=rotation,
            squares=squares,
            projections=projections,
            feature_means=mean[:features],
            target_means=mean[features:],
            intercept_leverage=1 / moments.total_weight if intercept else 0.0,
        )

    def effects(self, alphas: Floats, targets: slice = slice(None)) -> Floats:
        """The slopes along the directions: directions × targets × alphas."""
        return self.projections[:, targets, None] / (self.squares[:, None, None] + alphas)

    def fits(self, alphas: Floats) -> RidgeFits:
        slopes = np.tensordot(self.rotation, self.effects(alphas), 1)
        intercepts = self.target_means[:, None] - np.tensordot(self.feature_means, slopes, 1)
        return RidgeFits(slopes=slopes, intercepts=intercepts)
