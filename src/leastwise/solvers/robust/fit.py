"""Huber's fit of some rows, at the scale of its own residuals."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.core.losses import NORMAL_MEDIAN, Huber
from leastwise.core.rows import Rows
from leastwise.parallel.threads import blas_threads
from leastwise.solvers.robust import tall
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.curvature import REMEMBERED_FROM_WIDTH, RememberedCurvature
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.rounding import Rounding
from leastwise.solvers.robust.scale_search import Found, ScaleSearch
from leastwise.solvers.robust.scales import ScaleRule, median_scale, median_size
from leastwise.solvers.robust.stretches import HELD_CELLS, StreamedRows, Stretch, Stretches
from leastwise.solvers.solution import Iteration, Solution

SAMPLE_ROWS = 2000  # give a first scale, even where most rows have no weight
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
    streamed = StreamedRows(rows, basis, by_frequency)
    is_tall = tall.is_tall(basis.rows, basis.size)
    stretches, sample = (streamed, tall.sample_of(streamed)) if is_tall else prepare(streamed)
    rounding = Rounding.of(sample, basis)
    point = basis.point(start or basis.least_squares)
    scale = _first_scale(sample, point, rounding)
    found = Found(point, scale, steps=0, converged=not scale)
    search = ScaleSearch(
        rule=rule,
        observations=basis.observations(by_frequency),
        rounding=rounding,
        most_steps=most_steps,
    )
    objective = Objective(stretches, loss, ridge)
    if is_tall and not found.converged:
        with blas_threads(basis.rows, basis.size):
            found = tall.TallProblem(objective, search, sample, streamed).solve(point, scale)
    if isinstance(stretches, Stretch) and basis.size >= REMEMBERED_FROM_WIDTH:
        objective = replace(objective, remembered=RememberedCurvature(stretches))
    if not found.converged:
        with blas_threads(basis.rows, basis.size):
            found = search.run(objective, found.point, found.scale)
    solution = as_solution(basis, found)
    return solution if found.scale else rounding.without_dust(solution)


def prepare(streamed: StreamedRows) -> tuple[Stretches, Stretch]:
    """The rows, held in memory if they are few, and a sample of them."""
    if streamed.basis.rows * streamed.basis.size <= HELD_CELLS:
        held = streamed.held()
        return held, held
    return streamed, streamed.sample(SAMPLE_ROWS)


def _first_scale(sample: Stretch, point: Floats, rounding: Rounding) -> float:
    """Zero only if every target is its origin, and the point predicts that."""
    scale = median_size(sample, point) / NORMAL_MEDIAN
    least = rounding.least_scale(point)
    return scale if scale > least else max(FALLBACK_SHARE * rounding.usual_target, least)


def as_solution(basis: Basis, found: Found) -> Solution:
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
