"""An earlier fit as the point from which coordinate descent starts."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.penalty import Normalised
from leastwise.solvers.correlations import correlations_of


class WarmStart(NamedTuple):
    """A point in normalised coordinates."""

    coefficients: Floats
    strength: float  # at which it would be about optimal


def warm_start(problem: Normalised, slopes: Floats, strength: float) -> WarmStart | None:
    """These slopes as a start, unless they are no better than zero at this strength.

    From a far point, the descent would carry that point's rounding to the end.
    """
    scales = problem.target_length * problem.inverse_lengths[:-1]
    coefficients = np.divide(slopes, scales, out=np.zeros(len(scales)), where=scales > 0)
    if problem.penalty.positive:
        coefficients = coefficients.clip(0)
    used = np.flatnonzero(coefficients)
    zero_and_start = np.outer([0.0, 1.0], coefficients[used])
    sizes = np.abs(coefficients)

    with np.errstate(all="ignore"):  # a start that overflows is refused like any other bad one
        at_zero, at_start = correlations_of(problem).with_residuals(used, zero_and_start)
        gain = coefficients @ (at_zero + at_start) / 2
        cost = strength * np.sum(problem.l1 * sizes + problem.l2 * sizes**2 / 2)
    if not gain > cost:
        return None

    penalty_slopes = problem.l1 + problem.l2 * sizes
    penalised = penalty_slopes > 0
    balancing = problem.penalty.pull(at_start)[penalised] / penalty_slopes[penalised]
    return WarmStart(coefficients=coefficients, strength=float(balancing.max(initial=0)))
