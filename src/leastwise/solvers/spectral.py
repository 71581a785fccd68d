"""Ridge at every strength from one decomposition, and its exact leave-one-out errors."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.blocks import Block, stretches
from leastwise.core.doubled import rounded
from leastwise.core.penalty import Normalised
from leastwise.core.wide import WideMoments

EVEN_SCALES = 1e6  # past this ratio of variances, a symmetric eigensolver would lose the small columns
CHUNK_CELLS = 1 << 17


@dataclass(frozen=True, slots=True)
class Spectrum:
    """Directions in which the features are uncorrelated and the penalty is plain: each shrinks by itself."""

    directions: Floats  # features × directions, in normalised coordinates
    variances: Floats
    projections: Floats  # each direction's product with the target

    @classmethod
    def of(cls, problem: Normalised) -> "Spectrum":
        stretch = np.divide(1.0, np.sqrt(problem.l2), out=np.zeros(len(problem.l2)), where=problem.l2 > 0)
        if isinstance(problem.moments, WideMoments):
            table = problem.moments.centred_rows(slice(None))
            table *= (problem.inverse_lengths * np.append(stretch, 1.0))[:, None]
            variances, vectors = _eigen(table[:-1].T @ table[:-1])
            roots = np.sqrt(variances)
            return cls(table[:-1] @ (vectors / roots) * stretch[:, None], variances, roots * (table[-1] @ vectors))
        correlations, used = problem.correlations(), stretch[stretch > 0]
        if len(used) and used.max() ** 2 > EVEN_SCALES * used.min() ** 2:
            variances, vectors = _graded_eigen(correlations[:-1, :-1], stretch)
        else:
            variances, vectors = _eigen(correlations[:-1, :-1] * stretch * stretch[:, None])
        directions = vectors * stretch[:, None]
        return cls(directions, variances, correlations[-1, :-1] @ directions)

    def coefficients(self, strengths: Floats) -> Floats:
        return self.projections / (self.variances + strengths[:, None]) @ self.directions.T


def _eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Without the directions in which there is only rounding."""
    values, vectors = np.linalg.eigh(matrix)
    real = values > 4 * EPSILON * len(values) * values.max(initial=0)
    return values[real], vectors[:, real]


def _graded_eigen(correlations: Floats, stretch: Floats) -> tuple[Floats, Floats]:
    """Of the stretched correlations, by Jacobi's method, which no scaling of the columns can disturb."""
    from scipy.linalg import lapack

    values, vectors = _eigen(correlations)
    root = np.zeros_like(correlations)
    root[: len(values)] = (vectors * np.sqrt(values)).T * stretch
    singular, _, right, scaling, *_ = lapack.dgejsv(root, joba=0, jobr=0, jobp=0)
    return (singular * (scaling[0] / scaling[1])) ** 2, right


def left_out_residuals(problem: Normalised, spectrum: Spectrum, strengths: Floats, block: Block, keep: bool) -> Floats:
    """Each row's residual under the ridge fit to all the other rows, which is its own over (1 − leverage).

    With `keep`, a column of them for each strength. Otherwise just their weighted sums of squares.
    """
    from leastwise.solvers.kernels import inflate_residuals

    mean, weight = rounded(problem.moments.mean), problem.moments.total_weight
    rotation = spectrum.directions * problem.inverse_lengths[:-1, None]
    shrinkage = 1 / (spectrum.variances[:, None] + strengths)
    effects = shrinkage * (spectrum.projections * problem.target_length)[:, None]
    totals, kept = np.zeros(len(strengths)), []
    for rows in (block[cut] for cut in stretches(len(block), max(len(strengths), block.width), CHUNK_CELLS)):
        scores = (rows.features() - mean[:-1]) @ rotation
        residuals = scores @ effects
        leverages = np.square(scores, out=scores) @ shrinkage
        weights = np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
        inflate_residuals(
            residuals, leverages, rows.targets[:, 0] - mean[-1], weights, problem.penalty.intercept / weight, totals
        )
        kept += [residuals] * keep
    return np.vstack(kept) if keep else totals
