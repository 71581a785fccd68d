"""What is asked of many small fits, and what they give. Nothing here loads numba."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.factorisation import fit_tolerance


class Status(IntEnum):
    """How a fit went. Where several apply, it is the last of them."""

    FITTED = 0
    CONSTANT_TARGET = 1  # its total sum is zero, so it has no R²
    NO_FREEDOM = 2  # it passes through every row, so it has no standard errors
    CONSTANT = 3  # some feature does not vary, and has no estimate
    COLLINEAR = 4  # some feature is a combination of earlier ones, and has no estimate
    TOO_FEW_ROWS = 5  # nothing is estimated, here and below
    OUT_OF_RANGE = 6  # some column is too large or too small to be squared
    NO_ROWS = 7
    DOUBTFUL = 8  # float64 cannot give its digits, so it must be done again precisely


class Settings(NamedTuple):
    """What all the fits share."""

    intercept: bool
    by_frequency: bool  # whether a weight counts observations
    is_penalised: bool  # then there are no standard errors
    tolerance: float  # the relative error that float64 may leave
    centres_total: bool  # even with no intercept, since the features stand for one

    @classmethod
    def of(
        cls, ridge: Floats, *, intercept: bool, by_frequency: bool, centres_total: bool
    ) -> "Settings":
        """`ridge` has each feature's strength, on standardised features."""
        return cls(
            intercept=bool(intercept),
            by_frequency=bool(by_frequency),
            is_penalised=bool(ridge.any()),
            tolerance=fit_tolerance(len(ridge)),
            centres_total=bool(centres_total),
        )


class SmallFits(NamedTuple):
    """An entry, or a row, for each fit. What a fit cannot give is NaN."""

    coefficients: Floats  # the intercept first, if there is one
    std_errors: Floats
    rows: Integers  # of positive weight
    weights: Floats  # their total
    degrees_of_freedom: Floats  # of the residuals
    residual_sums: Floats  # weighted, and without any penalty
    total_sums: Floats  # the target's squares about its mean, or about zero with no intercept
    statuses: Integers  # of `Status`

    @classmethod
    def unfilled(cls, count: int, coefficients: int) -> "SmallFits":
        """Room for so many fits, each with so many coefficients. A frame takes them uncopied."""
        return cls(
            coefficients=np.empty((count, coefficients), order="F"),
            std_errors=np.empty((count, coefficients), order="F"),
            rows=np.empty(count, np.int64),
            weights=np.empty(count),
            degrees_of_freedom=np.empty(count),
            residual_sums=np.empty(count),
            total_sums=np.empty(count),
            statuses=np.empty(count, np.uint8),
        )
