"""To near the optimum, by the Frisch-Newton method (Portnoy and Koenker, 1997).

This is Mehrotra's predictor and corrector on the dual, scaled so that its variables lie from 0 to
1. It only has to find a good vertex to start from, so it may stop early, and it fits targets that
are clipped and slightly nudged.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.factorisation import NUMPY_WIDTH
from leastwise.solvers.quantile.coordinates import Matrix
from leastwise.solvers.quantile.programme import Programme

MOST_STEPS = 60  # about 14 are usual, and 30 for an extreme quantile
TO_BOUNDARY = 0.9995  # the share of the way that a step may go
CLIP = 1e4  # typical residuals; beyond that only a row's side is likely to matter
NUDGE = 1e-5  # typical residuals: more than the method resolves, and less than most gaps
GAP = 1e-9  # for each row, in typical residuals
DIVERGED = 1e4  # times the first gap, which only a programme with no optimum comes to
LIFT = 1e-13  # of a diagonal, to get past rounding in a matrix that is nearly singular
FIRST_GAP = 0.3  # for each row, in mean residuals; less would trust the start too far


class _Variables(NamedTuple):
    """A point inside the bounds, or a step from one. The residuals are `above` − `below`."""

    shares: Floats  # how far each dual variable is from its lower bound to its upper
    above: Floats
    below: Floats

    @property
    def gap(self) -> float:
        return float(self.shares @ self.below + (1 - self.shares) @ self.above)

    def along(self, step: "_Variables") -> "_Variables":
        """As far along the step as the bounds allow, and no further than its end."""
        towards_zero = (step.shares / self.shares).min()
        towards_one = (step.shares / (1 - self.shares)).max()
        dual = _length(towards_zero, -towards_one)
        primal = _length((step.above / self.above).min(), (step.below / self.below).min())
        return _Variables(
            shares=self.shares + dual * step.shares,
            above=self.above + primal * step.above,
            below=self.below + primal * step.below,
        )


def residuals_near_optimum(programme: Programme, residuals: Floats) -> Floats:
    """From any fit's residuals, numbers that are nearest zero for the rows of an optimal basis."""
    sizes = np.abs(residuals[residuals != 0])
    typical = np.median(sizes) if len(sizes) else 1.0
    spans = programme.upper - programme.lower
    unit = np.median(spans)
    row_scales = spans / unit
    targets = np.clip(residuals / typical, -CLIP, CLIP) + NUDGE * programme.nudges
    targets *= row_scales
    matrix = _scaled_rows(programme.matrix, row_scales)
    totals = -(programme.pull + programme.lower @ programme.matrix) / unit

    mean_size = float(np.minimum(np.abs(targets), row_scales).mean())
    point = _central(targets, FIRST_GAP * mean_size)
    first_gap = point.gap
    with np.errstate(all="ignore"):  # a step that breaks down is not taken
        for _ in range(MOST_STEPS):
            try:
                moved = _advance(matrix, totals, point)
            except np.linalg.LinAlgError:
                break
            if not moved.gap < DIVERGED * first_gap:
                break
            point = moved
            if point.gap < GAP * len(targets):
                break
    return np.maximum(point.above, point.below) / spans


def _central(residuals: Floats, product: float) -> _Variables:
    """The point at which every row adds twice this product to the gap."""
    radius = np.hypot(residuals, 2 * product)
    larger = product + (radius + np.abs(residuals)) / 2
    smaller = product * larger / (larger - product)
    above = np.where(residuals > 0, larger, smaller)
    below = np.where(residuals > 0, smaller, larger)
    return _Variables(shares=product / below, above=above, below=below)


def _advance(matrix: Matrix, totals: Floats, point: _Variables) -> _Variables:
    """One step towards matrixᵀ shares = totals, with a gap of zero."""
    shares, above, below = point
    rest = 1 - shares
    below_rate = below / shares
    above_rate = above / rest
    weights = 1 / (below_rate + above_rate)
    solve = normal_equations(matrix, weights)
    shortfall = totals - shares @ matrix

    def newton_step(aim_above: Floats | float, aim_below: Floats | float) -> _Variables:
        to_above = aim_above - above
        to_below = aim_below - below
        working = weights * (to_below - to_above)
        change = working - weights * (matrix @ solve(working @ matrix - shortfall))
        return _Variables(
            shares=change,
            above=to_above + above_rate * change,
            below=to_below - below_rate * change,
        )

    predictor = newton_step(0.0, 0.0)
    gap = point.gap
    # Mehrotra's rule: the less that the predictor gains, the nearer the centre the corrector aims.
    centring = (point.along(predictor).gap / gap) ** 3
    centre = centring * gap / (2 * len(shares))
    corrector = newton_step(
        (centre + predictor.shares * predictor.above) / rest,
        (centre - predictor.shares * predictor.below) / shares,
    )
    return point.along(corrector)


def _length(*rates: float) -> float:
    """The length of a step on which positive numbers change by these shares, at worst."""
    return TO_BOUNDARY / max(-min(rates), TO_BOUNDARY)


def normal_equations(matrix: Matrix, weights: Floats) -> Callable[[Floats], Floats]:
    """A function that solves matrixᵀ diag(weights) matrix · x = b."""
    scaled = _scaled_rows(matrix, np.sqrt(weights))
    gram = scaled.T @ scaled
    if not isinstance(gram, np.ndarray):
        gram = gram.toarray()
    diagonal = gram.diagonal()
    np.fill_diagonal(gram, np.where(diagonal > 0, diagonal * (1 + LIFT), 1.0))
    if len(gram) <= NUMPY_WIDTH:
        root = np.linalg.inv(np.linalg.cholesky(gram))
        return lambda totals: (root @ totals) @ root
    from scipy.linalg.blas import dtrsv  # it wakes none of SciPy's threads, to contend with NumPy's

    factor = np.linalg.cholesky(gram).T
    return lambda totals: dtrsv(factor, dtrsv(factor, totals, trans=1))


def _scaled_rows(matrix: Matrix, factors: Floats) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None]
    scaled = matrix.copy()
    scaled.data *= np.repeat(factors, np.diff(matrix.indptr))
    return scaled
