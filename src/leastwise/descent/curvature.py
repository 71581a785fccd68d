"""The objective's curvature H, held as a square root: H = R Rᵀ.

For weights that lie a gap g from the optimum, |g R|² is twice the excess of the objective. A sum
of squares cannot cancel, so no rounding can pass off distant weights as the optimum.
"""

from typing import Protocol

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import DenseMoments
from leastwise.core.wide import WideMoments
from leastwise.descent.scaling import Scaling


class CurvatureRoot(Protocol):
    """The matrix R, whether or not it is stored."""

    def stretch(self, gaps: Floats) -> Floats:
        """g R, for one gap or for a matrix with a gap in each row."""

    def pull_back(self, stretched: Floats) -> Floats:
        """R s, for one vector s."""


class StoredRoot:
    """R as a square matrix, made from the factorisation that gave the optimum."""

    def __init__(
        self, moments: DenseMoments, factorisation: Factorisation, scaling: Scaling
    ) -> None:
        from scipy.linalg import lapack

        size = len(factorisation.kept) + 1
        self.matrix = np.zeros((size, size))
        if scaling.has_intercept:
            self.matrix[:, 0] = scaling.mean_row(moments)

        kept = np.flatnonzero(factorisation.kept)
        if len(kept):
            # The factorisation holds a root of the inverse of the cross-products, so invert that.
            upper, _ = lapack.dtrtri(factorisation.triangular_root[np.ix_(kept, kept)])
            scaled = upper.T * scaling.factor[kept, None] / np.sqrt(moments.total_weight)
            self.matrix[np.ix_(kept + 1, kept + 1)] = scaled

    def stretch(self, gaps: Floats) -> Floats:
        return gaps @ self.matrix

    def pull_back(self, stretched: Floats) -> Floats:
        return self.matrix @ stretched


class RowRoot:
    """R as an operator, for data too wide for a matrix. Each use costs a pass over the rows.

    It takes a gap to the change in each row's fitted value, followed by that in each penalty.
    """

    def __init__(self, moments: WideMoments, scaling: Scaling, decay: Floats) -> None:
        self.moments = moments
        self.factor = scaling.factor
        self.mean_row = scaling.mean_row(moments)
        self.weight_roots = np.sqrt(moments.weights / moments.total_weight)
        self.decay_roots = np.sqrt(decay)

    def stretch(self, gaps: Floats) -> Floats:
        slope_gaps = gaps[..., 1:] * self.factor
        all_features = slice(0, -1)
        changes = self.moments.combine(all_features, slope_gaps.T) + gaps @ self.mean_row
        return np.concatenate([changes.T * self.weight_roots, gaps * self.decay_roots], axis=-1)

    def pull_back(self, stretched: Floats) -> Floats:
        roots = self.weight_roots
        of_rows = stretched[: len(roots)]
        of_penalties = stretched[len(roots) :]
        changes = np.divide(of_rows, roots, out=np.zeros(len(roots)), where=roots > 0)
        slopes = self.moments.correlate(changes)[:-1] * self.factor / self.moments.total_weight
        through_mean = self.mean_row * (of_rows @ roots)
        return np.append(0.0, slopes) + through_mean + of_penalties * self.decay_roots
