"""How far the optimum may yet move, in each direction.

Where the noise is a thousand times larger, so are the gaps between the residuals, and a row that is
a thousand times further from the fit is just as near.
"""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.solvers.quantile.interior_point import normal_equations
from leastwise.solvers.quantile.programme import Point, Programme
from leastwise.solvers.quantile.sides import SKETCH_WIDTH


def likely_moves(programme: Programme, point: Point, seed: int) -> Floats | None:
    """Some changes of the coefficients, up to a common factor. None if too many rows tie to tell.

    Each answers a random pull on the rows, given the curvature Σ weight xxᵀ / |residual|.
    """
    residuals, _ = programme.residuals(point)
    spans = programme.upper - programme.lower
    distances = np.where(residuals == 0, np.inf, np.abs(residuals))
    noise = np.random.default_rng(seed).standard_normal((SKETCH_WIDTH, len(spans)))
    try:
        solve = normal_equations(programme.matrix, spans / distances)
    except np.linalg.LinAlgError:
        return None
    return np.array([solve(pull) for pull in (noise * np.sqrt(spans)) @ programme.matrix])
