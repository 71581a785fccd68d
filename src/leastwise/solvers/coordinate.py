"""Lasso, elastic-net and non-negative paths, by coordinate descent on a correlation matrix.

This is the method of Friedman, Hastie and Tibshirani (2010), with covariance updates. It works in
normalised coordinates, where the columns are centred and so every intercept is zero.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.lanes import aligned_zeros, padded
from leastwise.core.penalty import Normalised
from leastwise.solvers.kernels.coordinate import descend_path
from leastwise.solvers.kernels.workspace import COEFFICIENT, GRADIENT, INDEX_ROWS, WORK_ROWS
from leastwise.solvers.solution import Iteration, Solution

# The kernels aim far lower. A duality gap above this share of the target's variance is reported.
CONVERGED_GAP = 1e-10


class Subproblem(NamedTuple):
    """Some of a problem's features, and a point on them to start from."""

    columns: Integers | slice
    gram: Floats  # their correlations with each other
    start: Floats
    gradient: Floats  # their products with the residuals at the start


def descend_on_all(
    problem: Normalised,
    correlations: Floats,
    strengths: Floats,
    most_sweeps: int,
    start: Floats | None,
) -> Solution:
    """A fit on all the features at each strength, from strongest to weakest."""
    gram = correlations[:-1, :-1]
    gradient = correlations[-1, :-1]
    if start is None:
        start = np.zeros(len(gram))
    else:
        gradient = gradient - gram @ start
    whole = Subproblem(columns=slice(None), gram=gram, start=start, gradient=gradient)
    return descend(problem, whole, strengths, most_sweeps)


def descend(
    problem: Normalised, subproblem: Subproblem, strengths: Floats, most_sweeps: int
) -> Solution:
    """A fit on some of the features at each strength, each started from the one before."""
    count = len(subproblem.start)
    # The kernel allocates nothing, and reads whole registers from rows that are padded with zeros.
    memory = aligned_zeros(2 * count + WORK_ROWS, padded(count))
    gram = memory[:count]
    factor = memory[count:-WORK_ROWS]
    work = memory[-WORK_ROWS:]
    index = np.zeros((INDEX_ROWS, count), np.int64)
    gram[:, :count] = subproblem.gram
    work[COEFFICIENT, :count] = subproblem.start
    work[GRADIENT, :count] = subproblem.gradient

    coefficients = np.empty((len(strengths), count))
    gaps = np.empty(len(strengths))
    sweeps = np.zeros(len(strengths), np.int64)
    descend_path(
        gram,
        problem.l1[subproblem.columns],
        problem.l2[subproblem.columns],
        strengths.copy(),  # packed and writable, so that one compiled version serves every caller
        bool(problem.penalty.positive),
        most_sweeps,
        work,
        factor,
        index,
        coefficients,
        gaps,
        sweeps,
    )
    return descended(coefficients, gaps=gaps, sweeps=sweeps)


def descended(coefficients: Floats, *, gaps: Floats, sweeps: Integers) -> Solution:
    """The solution that holds these results, which have a row for each strength."""
    return Solution(
        slopes=coefficients.T,
        intercepts=np.zeros(len(coefficients)),
        iteration=Iteration.COORDINATE_DESCENT,
        steps=sweeps,
        gaps=gaps,
        converged=gaps <= CONVERGED_GAP,
    )
