"""The optimum of a programme in memory."""

from leastwise.solvers.quantile.basis import basis_near, basis_of
from leastwise.solvers.quantile.interior_point import residuals_near_optimum
from leastwise.solvers.quantile.programme import NoOptimum, Point, Programme
from leastwise.solvers.quantile.simplex import Outcome, descend

TRIAL_PIVOTS = 25  # they cost about as much as the interior-point method
TRIAL_WIDTH = 6  # with more coefficients, so few pivots suffice only from a vertex that is near
NEAR = 2  # a vertex is near if no dual variable is further from its range than so many ranges
INTERIOR_TRIES = 3  # a second is needed only if huge outliers hid the residuals' scale
PIVOTS_PER_COEFFICIENT = 200  # some thirty times what even a poor start takes


def optimum_of(programme: Programme, start: Point) -> Outcome:
    """By pivots alone where few will do, and otherwise from an interior point near the optimum."""
    outcome = _by_few_pivots(programme, start)
    pivots = outcome.pivots if outcome else 0
    point = start
    tries = 0
    while outcome is None or (not outcome.is_optimal and tries < INTERIOR_TRIES):
        tries += 1
        residuals = programme.targets - programme.matrix @ point.coefficients
        basis = basis_near(programme, residuals_near_optimum(programme, residuals))
        limit = TRIAL_PIVOTS + programme.width
        if tries == INTERIOR_TRIES:
            limit = _pivot_limit(programme)
        outcome = descend(programme, basis, None, limit)
        pivots += outcome.pivots
        point = outcome.point
    return outcome._replace(pivots=pivots)


def _by_few_pivots(programme: Programme, start: Point) -> Outcome | None:
    """None if they are not worth a try."""
    basis = basis_of(programme, start)
    if basis is None:
        if programme.width > TRIAL_WIDTH:
            return None
        residuals = programme.targets - programme.matrix @ start.coefficients
        return descend(programme, basis_near(programme, residuals), None, TRIAL_PIVOTS)
    outcome = descend(programme, basis, start, limit=0)
    duals = outcome.duals[basis]
    lower = programme.lower[basis]
    upper = programme.upper[basis]
    is_near = (abs(duals - duals.clip(lower, upper)) <= NEAR * (upper - lower)).all()
    if outcome.is_optimal or not is_near:
        return outcome
    return descend(programme, basis, start, TRIAL_PIVOTS + programme.width)


def proof_of(programme: Programme, point: Point) -> Outcome | None:
    """None unless the point is a vertex of the programme, and optimal."""
    basis = basis_of(programme, point)
    if basis is None:
        return None
    outcome = descend(programme, basis, point, limit=0)
    return outcome if outcome.is_optimal else None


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
