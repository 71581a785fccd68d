"""The optimum of a programme in memory."""

from leastwise.solvers.quantile.basis import basis_near, basis_of
from leastwise.solvers.quantile.interior_point import residuals_near_optimum
from leastwise.solvers.quantile.programme import NoOptimum, Point, Programme
from leastwise.solvers.quantile.simplex import Outcome, descend

TRIAL_PIVOTS = 50  # they cost about as much as the interior-point method
TRIAL_WIDTH = 12  # with more coefficients, so few pivots suffice only from a vertex that is near
PIVOTS_PER_COEFFICIENT = 200  # some thirty times what even a poor start takes


def optimum_of(programme: Programme, start: Point) -> Outcome:
    """By pivots alone where few will do, and otherwise from an interior point near the optimum."""
    residuals = programme.targets - programme.matrix @ start.coefficients
    basis = basis_of(programme, start)
    trial = None
    if basis is not None:
        trial = descend(programme, basis, start, TRIAL_PIVOTS)
    elif programme.width <= TRIAL_WIDTH:
        trial = descend(programme, basis_near(programme, residuals), None, TRIAL_PIVOTS)
    if trial and trial.is_optimal:
        return trial
    basis = basis_near(programme, residuals_near_optimum(programme, residuals))
    outcome = descend(programme, basis, None, _pivot_limit(programme))
    return outcome._replace(pivots=outcome.pivots + (trial.pivots if trial else 0))


def is_unique(programme: Programme, optimum: Outcome) -> bool:
    """Whether the opposite preference among optima leads to the same coefficients."""
    basis = basis_of(programme, optimum.point)
    if basis is None or not optimum.has_flat_edge:
        return True
    try:
        other = descend(programme.tilted_back(), basis, optimum.point, _pivot_limit(programme))
    except NoOptimum:  # the edge is flat beyond all the rows that are here
        return False
    distances = abs(other.point.coefficients - optimum.point.coefficients)
    return bool((distances <= other.point.blur + optimum.point.blur).all())


def _pivot_limit(programme: Programme) -> int:
    return PIVOTS_PER_COEFFICIENT * programme.width
