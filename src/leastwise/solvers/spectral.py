"""Ridge at every strength from one decomposition.

Stretching each feature by 1 / √(its penalty) makes the penalty the same in every direction. Along
the eigenvectors of the stretched correlations, each coefficient then shrinks by itself.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.core.devices.decompositions import eigh
from leastwise.core.penalty import Normalised
from leastwise.core.wide import WideMoments

# Past this ratio of variances, a symmetric eigensolver would lose the small columns.
EVEN_SCALES = 1e6
# Past so many columns Jacobi's method would take many minutes, so three more digits are given up.
SLOW_JACOBI_WIDTH = 2_000
NEARLY_EVEN_SCALES = 1e9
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
        variances, vectors = decompose_matrix(among_features, stretch, graded=is_graded(stretch))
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
        left, singular, right = decompose_rows(features, graded=is_graded(stretch))
        return cls(
            directions=left * stretch[:, None],
            variances=singular**2,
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
    values, vectors = eigh(matrix)
    kept = ~is_rounding(values)
    return Eigen(values=values[kept], vectors=np.compress(kept, vectors, axis=1))


def is_rounding(eigenvalues: Floats) -> Mask:
    return eigenvalues <= EIGENVALUE_ROUNDING * len(eigenvalues) * eigenvalues.max(initial=0)


def decompose_matrix(correlations: Floats, stretch: Floats, *, graded: bool) -> Eigen:
    """Decompose the products of features that have these correlations and these lengths."""
    if graded:
        return _graded_eigen(correlations, stretch)
    return eigen(correlations * stretch * stretch[:, None])


def decompose_rows(features: Floats, *, graded: bool) -> _SingularFactors:
    """The singular values and vectors of wide data, given as features × rows."""
    if graded:
        return _jacobi_svd(features, SCALED_ROWS_AND_COLUMNS)
    variances, right = eigen(features.T @ features)
    singular = np.sqrt(variances)
    return _SingularFactors(left=features @ (right / singular), singular=singular, right=right)


def _stretch(problem: Normalised) -> Floats:
    """1 / √(each feature's ridge penalty), or zero for a constant feature, which has none."""
    return np.divide(1.0, np.sqrt(problem.l2), out=np.zeros(len(problem.l2)), where=problem.l2 > 0)


def is_graded(lengths: Floats, ridge: float = 0.0) -> bool:
    """Whether features of these lengths differ too much in size for a symmetric eigensolver.

    What is lost of a column that is small beside the ridge does not matter.
    """
    squares = lengths[lengths > 0] ** 2
    limit = NEARLY_EVEN_SCALES if ridge and len(squares) > SLOW_JACOBI_WIDTH else EVEN_SCALES
    return len(squares) > 0 and bool(squares.max() / limit > max(squares.min(), ridge))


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
