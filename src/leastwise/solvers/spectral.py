"""Ridge at every strength from one decomposition."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.penalty import Normalised
from leastwise.core.wide import WideMoments

EVEN_SCALES = (
    1e6  # past this ratio of variances, a symmetric eigensolver would lose the small columns
)


@dataclass(frozen=True, slots=True)
class Spectrum:
    """Directions in which the features are uncorrelated and the penalty is plain: each shrinks by itself."""

    directions: Floats  # features × directions, in normalised coordinates
    variances: Floats
    projections: Floats  # each direction's product with the target

    @classmethod
    def of(cls, problem: Normalised) -> "Spectrum":
        stretch = np.divide(
            1.0, np.sqrt(problem.l2), out=np.zeros(len(problem.l2)), where=problem.l2 > 0
        )
        used = stretch[stretch > 0]
        is_graded = len(used) and used.max() ** 2 > EVEN_SCALES * used.min() ** 2
        if isinstance(problem.moments, WideMoments):
            table = problem.moments.centred_rows(slice(None))
            table *= (problem.inverse_lengths * np.append(stretch, 1.0))[:, None]
            if is_graded:
                roots, left, right = _jacobi(table[:-1], rows_differ=True)
                return cls(left * stretch[:, None], roots**2, roots * (table[-1] @ right))
            variances, vectors = eigen(table[:-1].T @ table[:-1])
            roots = np.sqrt(variances)
            return cls(
                table[:-1] @ (vectors / roots) * stretch[:, None],
                variances,
                roots * (table[-1] @ vectors),
            )
        correlations = problem.correlations()
        if is_graded:
            variances, vectors = _graded_eigen(correlations[:-1, :-1], stretch)
        else:
            variances, vectors = eigen(correlations[:-1, :-1] * stretch * stretch[:, None])
        directions = vectors * stretch[:, None]
        return cls(directions, variances, correlations[-1, :-1] @ directions)

    def coefficients(self, strengths: Floats) -> Floats:
        return self.projections / (self.variances + strengths[:, None]) @ self.directions.T


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Without the directions in which there is only rounding."""
    values, vectors = np.linalg.eigh(matrix)
    real = values > 4 * EPSILON * len(values) * values.max(initial=0)
    return values[real], vectors[:, real]


def _graded_eigen(correlations: Floats, stretch: Floats) -> tuple[Floats, Floats]:
    """Of the stretched correlations."""
    values, vectors = eigen(correlations)
    root = np.zeros_like(correlations)
    root[: len(values)] = (vectors * np.sqrt(values)).T * stretch
    singular, _, right = _jacobi(root, rows_differ=False)
    return singular**2, right


def _jacobi(matrix: Floats, rows_differ: bool) -> tuple[Floats, Floats, Floats]:
    """Singular values and vectors by Jacobi's method, which no scaling of the columns, or the rows, can disturb."""
    from scipy.linalg import lapack

    singular, left, right, scaling, *_ = lapack.dgejsv(matrix, joba=2 * rows_differ, jobr=0, jobp=0)
    return singular * (scaling[0] / scaling[1]), left, right
