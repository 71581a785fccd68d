"""Least squares and ridge on arrays, in the columns' own units, as scikit-learn defines them."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import factorise
from leastwise.core.moments import DenseMoments
from leastwise.solvers.solution import Solution


def solve_direct(moments: DenseMoments, alphas: Floats, intercept: bool) -> Solution:
    """Minimise RSS + alpha · |slopes|², with one alpha for each of the last columns, the targets.

    Where many slopes do equally well, this gives the shortest.
    """
    targets = len(alphas)
    count = moments.width - targets
    if targets > 1 and np.ptp(alphas):
        alone = [moments.select([*range(count), count + target]) for target in range(targets)]
        return Solution.join(
            [solve_direct(one, alphas[[k]], intercept) for k, one in enumerate(alone)]
        )
    if not intercept:
        moments = moments.about_zero()
    fit = factorise(moments, targets, alphas[0])
    slopes, intercepts = fit.slopes, fit.intercepts
    if len(fit.relations):
        slack = fit.relations.T @ np.linalg.lstsq(fit.relations.T, slopes, rcond=0)[0]
        slopes, intercepts = slopes - slack, intercepts + rounded(moments.mean)[:count] @ slack
    return Solution(slopes, intercepts, count - len(fit.relations))
