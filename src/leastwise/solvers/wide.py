"""Least squares and ridge with more columns than rows, solved in the space of the rows."""

import numpy as np
from scipy import linalg

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.blocks import Block
from leastwise.core.passes import NotFiniteError
from leastwise.solvers.solution import Solution

WELL_CONDITIONED = 1e-8


def centred_rows(block: Block, intercept: bool) -> tuple[Floats, Floats, Floats, Floats]:
    """Features and targets, centred and scaled by √weight, then the means of each."""
    results = []
    for columns in (block.dense, block.targets):
        mean = np.zeros(columns.shape[1])
        centred = np.array(columns, dtype=np.float64)
        with np.errstate(invalid="ignore"):
            for _ in range(
                2 if intercept else 0
            ):  # the second round removes the first one's rounding
                step = np.average(centred, axis=0, weights=block.weights)
                centred -= step
                mean += step
            if not np.isfinite(centred.sum()):
                raise NotFiniteError("The data holds NaN or infinity.")
        if block.weights is not None:
            centred *= np.sqrt(block.weights)[:, None]
        results.append((centred, mean))
    (features, feature_means), (targets, target_means) = results
    return features, targets, feature_means, target_means


def solve_wide(block: Block, alphas: Floats, intercept: bool) -> Solution:
    """The same answer as `solve_direct`, with no columns × columns matrix."""
    features, targets, feature_means, target_means = centred_rows(block, intercept)
    kernel = features @ features.T
    if intercept:  # centring leaves this direction empty, and the centred targets have none of it
        roots = np.ones(len(block)) if block.weights is None else np.sqrt(block.weights)
        kernel += np.outer(roots, roots) * (kernel.trace() / len(block) / (roots @ roots))
    slopes, rank = np.empty((features.shape[1], len(alphas))), len(block) - intercept
    for alpha in np.unique(alphas):
        wanted = targets[:, alphas == alpha]
        answer = _by_kernel(features, kernel, wanted, alpha)
        if answer is None:
            answer, rank = _by_orthogonal_factors(features, wanted, alpha)
        slopes[:, alphas == alpha] = answer
    return Solution(slopes, target_means - feature_means @ slopes, rank)


def _by_kernel(features: Floats, kernel: Floats, targets: Floats, alpha: float) -> Floats | None:
    """From the rows' own cross-products, if one round of refinement will restore every digit."""
    lifted = kernel + alpha * np.eye(len(kernel))
    try:  # NumPy's, because SciPy's BLAS has threads of its own, which would wait for NumPy's to stop spinning
        factor = np.linalg.cholesky(lifted).T
    except np.linalg.LinAlgError:
        return None
    if linalg.lapack.dpocon(factor, np.abs(lifted).sum(axis=0).max())[0] < WELL_CONDITIONED:
        return None
    duals = linalg.cho_solve((factor, False), targets)
    slopes = features.T @ duals
    return slopes + features.T @ linalg.cho_solve(
        (factor, False), targets - features @ slopes - alpha * duals
    )


def _by_orthogonal_factors(features: Floats, targets: Floats, alpha: float) -> tuple[Floats, int]:
    """Find the rank on columns of equal length, so that units cannot decide it, then solve in that space."""
    lengths = np.linalg.norm(features, axis=0)
    left, singular, _ = linalg.svd(
        features / np.where(lengths > 0, lengths, 1.0), full_matrices=False
    )
    basis = left[:, singular > singular[0] * EPSILON * max(features.shape)]
    rank = basis.shape[1]
    # Ridge is the shortest exact solution once each row has a slack column of its own.
    system = np.vstack([features.T @ basis, np.sqrt(alpha) * np.eye(rank)])
    longest_first = np.argsort(
        -np.abs(system).max(axis=1, initial=0)
    )  # keeps QR accurate row by row
    orthogonal, triangle, order = linalg.qr(system[longest_first], mode="economic", pivoting=True)
    shortest = np.empty((len(system), targets.shape[1]))
    shortest[longest_first] = orthogonal @ linalg.solve_triangular(
        triangle, (basis.T @ targets)[order], trans="T"
    )
    return shortest[: features.shape[1]], rank
