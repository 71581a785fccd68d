"""Rounding that leaves too few digits to subtract, and keeps the sentences true."""

import math

import numpy as np

from leastwise.core.arrays import Floats

KEPT_DIGITS = 2  # enough to judge the model by, and too few to subtract
NEARLY_ALL = 0.985  # from here up, two digits would turn a share into 99% or 100%
TINY_P_VALUE = 0.001  # tables and sentences say only that a p-value is below this
ALL_DIGITS = 17  # so many tell any two doubles apart


def rounded(figure: float) -> float:
    return float(f"{figure:.{KEPT_DIGITS}g}")


def all_rounded(figures: Floats) -> Floats:
    """As `rounded`, for very many."""
    sizes = np.where(np.abs(figures) > 0, np.abs(figures), 1.0)
    scales = 10.0 ** (KEPT_DIGITS - 1 - np.floor(np.log10(sizes)))
    return np.rint(figures * scales) / scales


def rounded_if_known(figure: float | None) -> float | None:
    return None if figure is None else rounded(figure)


def rounded_share(share: float) -> float:
    """To the digits that its percentage is spoken with."""
    return rounded(share) if share < NEARLY_ALL else round(share, KEPT_DIGITS + 1)


def all_rounded_shares(shares: Floats) -> Floats:
    """As `rounded_share`, for very many."""
    return np.where(shares < NEARLY_ALL, all_rounded(shares), shares.round(KEPT_DIGITS + 1))


def rounded_p_value(p_value: float | None, confidence: float) -> float | None:
    """With more digits only where it would otherwise cross the level of the tests."""
    if not p_value or not math.isfinite(p_value):
        return p_value
    coarse = p_value
    if p_value < TINY_P_VALUE:  # its exponent is as exact as F, and its digits are more so
        coarse = 10 ** rounded(math.log10(p_value))
    level = 1 - confidence
    candidates = (float(f"{coarse:.{digits}g}") for digits in range(KEPT_DIGITS, ALL_DIGITS))
    return next((one for one in candidates if (one < level) == (p_value < level)), p_value)


def decimals_for(size: float) -> int:
    """How many decimals leave a figure of this size with the kept digits."""
    return KEPT_DIGITS - 1 - math.floor(math.log10(size))
