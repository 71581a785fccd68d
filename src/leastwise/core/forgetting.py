"""Moments whose rows' weights are all multiplied by a factor, so that old rows count for less."""

from dataclasses import replace

import numpy as np

from leastwise.core.double_double import DoubleDouble, rounded
from leastwise.core.moments import PRECISE_EPSILON, DenseMoments

# Below this a sum of squares starts to lose its low digits to underflow, so no error is put lower.
LEAST_ERROR = 1e-280
# Weights stop shrinking at this total, which changes no digit of any sum that new rows are in.
LEAST_WEIGHT = 1e-200


def scaled(moments: DenseMoments, factor: float) -> DenseMoments:
    """The settled moments of the same rows, with each weight multiplied by a positive factor.

    The origin moves to the mean, or a far value that was once the origin would go on costing
    digits after its rows were forgotten.
    """
    moments = moments.settled()
    if not moments.rows:
        return moments
    factor = max(factor, min(1.0, LEAST_WEIGHT / moments.total_weight))
    origin = rounded(moments.mean)
    move = DoubleDouble.of(moments.origin) - origin
    squares_about_origin = moments.sums_of_squares + moments.total_weight * rounded(move) ** 2
    error = factor * (moments.error + PRECISE_EPSILON * squares_about_origin)
    return replace(
        moments,
        weight=DoubleDouble.of(moments.weight) * factor,
        origin=origin,
        offset=move + moments.offset,
        products=moments.cross * factor,
        target_squares=None if moments.target_squares is None else moments.target_squares * factor,
        error=np.where(moments.error > 0, np.maximum(error, LEAST_ERROR), error),
    )


def merge_into_heavier(first: DenseMoments, second: DenseMoments) -> DenseMoments:
    """The moments of both, about the origin of the one that weighs more, and so is the nearer."""
    if second.total_weight > first.total_weight:
        return second.merge(first)
    return first.merge(second)
