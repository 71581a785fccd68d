"""A penalised fit at many strengths, or at one. `core.penalty` states the objective."""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.moments import DenseMoments
from leastwise.core.penalty import Normalised, Penalty
from leastwise.solvers.choice import can_solve_directly
from leastwise.solvers.correlations import correlations_of
from leastwise.solvers.direct import solve_direct
from leastwise.solvers.solution import Solution
from leastwise.solvers.warm_start import WarmStart, warm_start

MOST_SWEEPS = 10_000
# The approach to one strength by way of stronger ones takes this many to each factor of ten.
APPROACH_STRENGTHS_PER_DECADE = 8
MOST_APPROACH_STRENGTHS = 40
# As a share of the smallest variance: enough to choose among equal answers, too little to bias one.
VANISHING_RIDGE = 1e-7
# Keeps at zero every slope that has any lasso penalty at all.
OVERWHELMING_STRENGTH = 1e100


def solve_path(
    moments: ColumnMoments,
    penalty: Penalty,
    strengths: Floats,
    most_sweeps: int = MOST_SWEEPS,
    start: WarmStart | None = None,
) -> Solution:
    """A fit at each strength, in the columns' own units. They run from strongest to weakest."""
    problem = Normalised(moments, penalty)
    correlations = correlations_of(problem)
    if _is_plain_ridge(penalty):
        slopes, intercepts = problem.to_own_units(correlations.spectrum().coefficients(strengths))
        return Solution(
            slopes=slopes.T,
            intercepts=intercepts,
            steps=np.zeros(len(strengths), np.int64),
            gaps=np.zeros(len(strengths)),
            converged=np.ones(len(strengths), bool),
        )
    first_point = None if start is None else start.coefficients
    normalised = correlations.descend(strengths, most_sweeps, first_point)
    slopes, intercepts = problem.to_own_units(normalised.slopes.T)
    return normalised._replace(slopes=slopes.T, intercepts=intercepts)


def solve_at(
    moments: ColumnMoments,
    penalty: Penalty,
    strength: float,
    most_sweeps: int = MOST_SWEEPS,
    earlier_slopes: Floats | None = None,
) -> Solution:
    """The fit at one strength. Its steps are the most that any fit on the way to it took."""
    start = None
    if earlier_slopes is not None and strength and not _is_plain_ridge(penalty):
        start = warm_start(Normalised(moments, penalty), earlier_slopes, strength)
    strengths = _approach(moments, penalty, strength, start)
    solution = solve_path(moments, penalty, strengths, most_sweeps, start)
    if len(strengths) > 1:
        most_steps = solution.steps.max(keepdims=True)
        solution = solution.only(len(strengths) - 1)._replace(steps=most_steps)
    if not strength and can_solve_directly(moments):
        return _polished(moments, penalty, solution)
    return solution


def strongest(moments: ColumnMoments, penalty: Penalty) -> float:
    """The weakest strength that keeps every penalised slope at zero, where a lasso path starts."""
    problem = Normalised(moments, penalty)
    correlations = correlations_of(problem)
    if np.all(penalty.factors):
        free_fit = np.zeros((1, len(problem.l1)))
    else:
        free_fit = correlations.descend(np.array([OVERWHELMING_STRENGTH]), MOST_SWEEPS).slopes.T
    used = np.flatnonzero(free_fit)
    (gradient,) = correlations.with_residuals(used, free_fit[:, used])

    penalised = problem.l1 > 0
    entry_strengths = penalty.pull(gradient)[penalised] / problem.l1[penalised]
    return float(entry_strengths.max(initial=0))


def _is_plain_ridge(penalty: Penalty) -> bool:
    """Whether one decomposition serves: no lasso term, no bound, and no slope left unpenalised."""
    return not (penalty.l1_ratio or penalty.positive) and bool(np.all(penalty.factors))


def _approach(
    moments: ColumnMoments, penalty: Penalty, strength: float, start: WarmStart | None
) -> Floats:
    """The strengths to pass through, ending at this one.

    With more columns than rows, a lasso is reached fastest by way of stronger penalties.
    """
    if penalty.l1_ratio and moments.width > moments.rows and strength > 0:
        top = strongest(moments, penalty) if start is None else start.strength
        if strength < top:
            between = int(APPROACH_STRENGTHS_PER_DECADE * math.log10(top / strength))
            return np.geomspace(top, strength, min(MOST_APPROACH_STRENGTHS, between + 2))
    return np.array([float(strength)])


def _polished(
    moments: DenseMoments, penalty: Penalty, rough: Solution, *, may_retry: bool = True
) -> Solution:
    """An unpenalised fit to every digit: its nonzero slopes are plain least squares."""
    used = np.flatnonzero(rough.slopes)
    used_moments = moments.select([*used, moments.width - 1])
    exact = solve_direct(used_moments, np.zeros(1), intercept=penalty.intercept)
    if may_retry and exact.rank != len(used):
        # Of the many answers, a vanishing ridge picks the shortest.
        ridge = Penalty(
            l1_ratio=0.0,
            standardised=False,
            intercept=penalty.intercept,
            positive=penalty.positive,
        )
        slight = VANISHING_RIDGE * moments.deviations[used].min(keepdims=True) ** 2
        return _polished(moments, penalty, solve_path(moments, ridge, slight), may_retry=False)
    if penalty.positive and (exact.slopes < 0).any():
        return rough
    slopes = np.zeros_like(rough.slopes)
    slopes[used] = exact.slopes
    return rough._replace(slopes=slopes, intercepts=exact.intercepts)
