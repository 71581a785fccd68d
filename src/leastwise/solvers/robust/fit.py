"""An M-estimate of some rows: at a given scale, or at the scale of its own residuals."""

from operator import add

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.core.losses import NORMAL_MEDIAN, Huber
from leastwise.core.rows import Rows
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.newton import minimise
from leastwise.solvers.robust.objective import Objective, SmoothLoss
from leastwise.solvers.robust.rounding import GLANCE_ROWS, Rounding
from leastwise.solvers.robust.scale_search import Found, search_scale
from leastwise.solvers.robust.scales import ScaleRule, median_scale, median_size
from leastwise.solvers.robust.stretches import StreamedRows, Stretch, Stretches
from leastwise.solvers.solution import Iteration, Solution

HELD_CELLS = 1 << 22  # 32 megabytes: no more rows than this are copied into the basis and kept
MOST_SCALES = 200  # six are usual, and a target of 1e100 among small ones may take fifty

# A start that fits most rows exactly has no scale, so the search takes this share of the target's.
FALLBACK_SHARE = 1e-3


def solve_huber(
    rows: Rows,
    basis: Basis,
    loss: Huber,
    *,
    by_frequency: bool,
    start: Coefficients | None = None,
    rule: ScaleRule = median_scale,
    ridge: Floats | None = None,
    most_steps: int = MOST_SCALES,
) -> Solution:
    """Huber's fit, at the scale that the rule measures from its own residuals.

    The slopes are for all of a block's features, and zero outside the basis. A scale of 0 says that
    the fit passes through most rows exactly. `start` replaces least squares as the first guess, and
    `ridge` is a penalty in the basis' coordinates, as in `Objective`.
    """
    stretches, sample = _prepared(StreamedRows(rows, basis, by_frequency))
    rounding = Rounding.of(sample, basis)
    point = basis.point(start or basis.least_squares)
    scale = median_size(sample, point) / NORMAL_MEDIAN
    if scale <= rounding.least_scale(point):
        scale = max(FALLBACK_SHARE * rounding.usual_target, rounding.least_scale(point))
    if not scale:
        return _solution(basis, Found(point, scale=0.0, steps=0, converged=True))
    found = search_scale(
        Objective(stretches, loss, ridge),
        rule,
        point,
        scale,
        observations=_observations(stretches),
        rounding=rounding,
        most_steps=most_steps,
    )
    return _solution(basis, found)


def solve_at_scale(
    rows: Rows,
    basis: Basis,
    loss: SmoothLoss,
    scale: float,
    *,
    by_frequency: bool,
    start: Coefficients | None = None,
) -> Solution:
    """The minimum of Σ ρ(residual / scale) that lies downhill of the start.

    The first step is one of reweighting, so that a loss with several minima keeps to the start's.
    """
    point = basis.point(start or basis.least_squares)
    if not scale:
        return _solution(basis, Found(point, scale=0.0, steps=0, converged=True))
    stretches, sample = _prepared(StreamedRows(rows, basis, by_frequency))
    minimum = minimise(
        Objective(stretches, loss),
        point,
        scale,
        damping=1.0,
        observations=_observations(stretches),
        rounding=Rounding.of(sample, basis).of_residual(point),
    )
    return _solution(basis, Found(minimum.point, scale, minimum.steps, minimum.converged))


def _prepared(streamed: StreamedRows) -> tuple[Stretches, Stretch]:
    """The rows, held in memory if they are few, and a sample of them."""
    count, _ = streamed.rows.shape
    if count * streamed.basis.size <= HELD_CELLS:
        held = streamed.held()
        return held, held
    return streamed, streamed.sample(GLANCE_ROWS)


def _observations(rows: Stretches) -> float:
    return rows.reduce(lambda stretch: stretch.observations, add)


def _solution(basis: Basis, found: Found) -> Solution:
    coefficients = basis.coefficients(found.point)
    return Solution(
        slopes=coefficients.slopes[:, None],
        intercepts=np.array([coefficients.intercept]),
        rank=len(basis.columns),
        iteration=Iteration.REWEIGHTING,
        steps=np.array([found.steps]),
        converged=np.array([found.converged]),
        scales=np.array([found.scale]),
    )
