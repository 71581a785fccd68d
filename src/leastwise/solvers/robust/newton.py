"""The minimum at one scale, by Newton's steps, damped towards reweighting where they overshoot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.factorisation import NUMPY_WIDTH
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.rounding import ARITHMETIC_MARGIN

MOST_STEPS = 500  # ten are usual, and a loss that is nearly the absolute value may take a hundred

# A step is measured by the root mean square of its moves of the fitted values, in scales.
TOLERANCE = 1e-10  # the last step is still taken, which leaves far less
UNCHECKED_BELOW = 1e-6  # what a shorter step gains is lost in rounding

# Some damping is always left, for directions in which no row is in the curved part of the loss. It
# must stand well above rounding, for the fit to move in those as reweighting would.
LEAST_DAMPING = 1e-5
EASING = 30  # the damping falls so many times with each full step, and rises likewise
SHORTENING = 4  # a step that gains nothing is made so many times shorter
SHORTEST_SHARE = 1e-12  # of a step
LIFT = 1e-13  # of the diagonal, to get past rounding in a curvature that is singular


class Minimum(NamedTuple):
    point: Floats
    tangent: Floats  # how the point changes with the scale
    damping: float  # to start the next search with
    steps: int
    converged: bool


def minimise(
    objective: Objective,
    point: Floats,
    scale: float,
    *,
    damping: float,
    observations: float,
    rounding: float,
    tolerance: float = TOLERANCE,
    most_steps: int | None = None,
) -> Minimum:
    """The nearest minimum downhill of the point. `rounding` is the error in a residual."""
    tangent = np.zeros(len(point))
    most_steps = most_steps or MOST_STEPS
    last_length = np.inf
    for steps in range(1, most_steps + 1):
        derivatives = objective.derivatives(point, scale, damping)
        solve = _solver_of(derivatives.curvature)
        if solve is None:
            damping = min(1.0, damping * EASING)
            continue

        step, tangent = solve(np.column_stack([derivatives.pull, derivatives.drift])).T
        length = np.sqrt(abs((step / scale) @ (derivatives.pull / scale)) / observations)
        has_stalled = False
        if length > last_length / 2:
            has_stalled = length <= _rounding_of(point / scale, derivatives.curvature, observations)
        last_length = length
        if length <= tolerance + rounding / scale or has_stalled:
            return Minimum(point + step, tangent, damping, steps, converged=True)

        share = 1.0
        is_checked = length > UNCHECKED_BELOW
        while is_checked and share > SHORTEST_SHARE:
            if objective.gain(point, scale, share * step) > 0:
                break
            share /= SHORTENING
        point = point + share * step
        damping = damping / EASING if share == 1 else damping / share
        damping = min(1.0, max(LEAST_DAMPING, damping))
    return Minimum(point, tangent, damping, most_steps, converged=False)


def _rounding_of(point: Floats, curvature: Floats, observations: float) -> float:
    """The length of a step that is only rounding. Far rows can make it more than a usual row's."""
    sizes = np.sqrt(np.abs(curvature.diagonal()) / observations)
    return ARITHMETIC_MARGIN * EPSILON * float(sizes @ np.abs(point))


def _solver_of(curvature: Floats) -> Callable[[Floats], Floats] | None:
    """A function that multiplies by the inverse, or None if the curvature is not positive."""
    diagonal = curvature.diagonal()
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))[:, None]
    scaled = curvature / lengths / lengths.T
    on_diagonal = slice(None, None, len(scaled) + 1)
    scaled.flat[on_diagonal] += diagonal == 0
    lower = _cholesky(scaled)
    if lower is None or lower.diagonal().min(initial=1) ** 2 < LIFT:
        scaled.flat[on_diagonal] += LIFT * len(scaled)
        lower = _cholesky(scaled)
    if lower is None:
        return None
    if len(lower) <= NUMPY_WIDTH + 1:
        return lambda sides: np.linalg.solve(scaled, sides / lengths) / lengths
    from scipy.linalg.blas import dtrsv

    def solve_one(side: Floats) -> Floats:
        """Several at once would wake SciPy's own threads, which then spin against NumPy's."""
        return np.asarray(dtrsv(lower.T, dtrsv(lower.T, side, trans=1)))

    return lambda sides: np.apply_along_axis(solve_one, 0, sides / lengths) / lengths


def _cholesky(matrix: Floats) -> Floats | None:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
