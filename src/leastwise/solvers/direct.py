"""Least squares and ridge from a cross-product matrix, as scikit-learn defines them."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import factorise
from leastwise.core.moments import DenseMoments
from leastwise.solvers.solution import Solution


def solve_direct(moments: DenseMoments, alphas: Floats, *, intercept: bool) -> Solution:
    """Minimise RSS + alpha · |slopes|², in the columns' own units.

    The last columns are the targets, and each has its alpha. Where many slopes do equally well,
    this gives the shortest.
    """
    targets = len(alphas)
    features = moments.width - targets
    if targets > 1 and np.ptp(alphas):
        return _target_by_target(moments, alphas, intercept=intercept)
    if not intercept:
        moments = moments.about_zero()

    fit = factorise(moments, targets, alphas[0])
    rank = features - len(fit.relations)
    if rank == features:
        return Solution(slopes=fit.slopes, intercepts=fit.intercepts, rank=rank)

    # Adding a relation to the slopes moves every fitted value by the same amount, which the
    # intercept can take up. So the shortest slopes have no component along any relation.
    slack = along_relations(fit.slopes, fit.relations)
    feature_means = rounded(moments.mean)[:features]
    return Solution(
        slopes=fit.slopes - slack,
        intercepts=fit.intercepts + feature_means @ slack,
        rank=rank,
    )


def along_relations(slopes: Floats, relations: Floats) -> Floats:
    """The component of each column of slopes that lies along these rows of relations."""
    if not len(relations):
        return np.zeros(slopes.shape)
    return relations.T @ np.linalg.lstsq(relations.T, slopes, rcond=0)[0]


def _target_by_target(moments: DenseMoments, alphas: Floats, *, intercept: bool) -> Solution:
    """Targets with different alphas cannot share a factorisation."""
    features = moments.width - len(alphas)
    solutions = []
    for target in range(len(alphas)):
        alone = moments.select([*range(features), features + target])
        solutions.append(solve_direct(alone, alphas[[target]], intercept=intercept))
    return Solution.join(solutions)
