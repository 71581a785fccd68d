"""Ridge at every strength from one decomposition.

Stretching each feature by 1 / √(its penalty) makes the penalty the same in every direction. Along
the eigenvectors of the stretched correlations, each coefficient then shrinks by itself.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.penalty import Normalised
from leastwise.core.wide import WideMoments

# Past this ratio of variances, a symmetric eigensolver would lose the small columns.
EVEN_SCALES = 1e6
# An eigenvalue is only rounding below this share of the largest, for each row of the matrix.
EIGENVALUE_ROUNDING = 4 * EPSILON
# Values of dgejsv's JOBA, which say what scaling must not spoil the accuracy.
SCALED_COLUMNS = 0
SCALED_ROWS_AND_COLUMNS = 2


class Spectrum(NamedTuple):
    """Directions in which the features are uncorrelated and the ridge penalty is the same."""

    directions: Floats  # features × directions, in normalised coordinates
    variances: Floats
    projections: Floats  # each direction's product with the target

    @classmethod
    def of_matrix(cls, problem: Normalised, correlations: Floats) -> "Spectrum":
        """From the correlations of every column with every other, the target last."""
        stretch = _stretch(problem)
        among_features = correlations[:-1, :-1]
        if _is_graded(stretch):
            variances, vectors = _graded_eigen(among_features, stretch)
        else:
            variances, vectors = eigen(among_features * stretch * stretch[:, None])
        directions = vectors * stretch[:, None]
        return cls(
            directions=directions,
            variances=variances,
            projections=correlations[-1, :-1] @ directions,
        )

    @classmethod
    def of_rows(cls, problem: Normalised, moments: WideMoments) -> "Spectrum":
        """From wide rows, by way of their singular vectors, with no features × features matrix."""
        stretch = _stretch(problem)
        columns = moments.centred_rows(slice(None))
        columns *= (problem.inverse_lengths * np.append(stretch, 1.0))[:, None]
        features = columns[:-1]  # features × rows
        target = columns[-1]
        if _is_graded(stretch):
            left, singular, right = _jacobi_svd(features, SCALED_ROWS_AND_COLUMNS)
            variances = singular**2
        else:
            variances, right = eigen(features.T @ features)
            singular = np.sqrt(variances)
            left = features @ (right / singular)
        return cls(
            directions=left * stretch[:, None],
            variances=variances,
            projections=singular * (target @ right),
        )

    def coefficients(self, strengths: Floats) -> Floats:
        """A row for each strength, in normalised coordinates."""
        along_directions = self.projections / (self.variances + strengths[:, None])
        return along_directions @ self.directions.T


class Eigen(NamedTuple):
    values: Floats
    vectors: Floats  # a column for each value


class _SingularFactors(NamedTuple):
    left: Floats
    singular: Floats
    right: Floats


def eigen(matrix: Floats) -> Eigen:
    """Decompose a symmetric matrix, without the directions in which there is only rounding."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > EIGENVALUE_ROUNDING * len(values) * values.max(initial=0)
    return Eigen(values=values[kept], vectors=vectors[:, kept])


def _stretch(problem: Normalised) -> Floats:
    """1 / √(each feature's ridge penalty), or zero for a constant feature, which has none."""
    return np.divide(1.0, np.sqrt(problem.l2), out=np.zeros(len(problem.l2)), where=problem.l2 > 0)


def _is_graded(stretch: Floats) -> bool:
    """Whether the stretched features differ too much in size for a symmetric eigensolver."""
    used = stretch[stretch > 0]
    return len(used) > 0 and used.max() ** 2 > EVEN_SCALES * used.min() ** 2


def _graded_eigen(correlations: Floats, stretch: Floats) -> Eigen:
    """Decompose the stretched correlations, by the singular values of a square root of them."""
    values, vectors = eigen(correlations)
    root = np.zeros_like(correlations)
    root[: len(values)] = (vectors * np.sqrt(values)).T * stretch
    factors = _jacobi_svd(root, SCALED_COLUMNS)
    return Eigen(values=factors.singular**2, vectors=factors.right)


def _jacobi_svd(matrix: Floats, scaling: int) -> _SingularFactors:
    """Singular values and vectors by Jacobi's method, which such scaling cannot disturb."""
    from scipy.linalg import lapack

    singular, left, right, work, *_ = lapack.dgejsv(matrix, joba=scaling, jobr=0, jobp=0)
    overflow_guard = work[0] / work[1]  # LAPACK returns the values divided by this
    return _SingularFactors(left=left, singular=singular * overflow_guard, right=right)
