"""The studentised range: the range of k normal values, over an estimate of their deviation.

SciPy integrates adaptively, which takes a hundredth of a second for each value. Here the range's
own tail is tabulated once for each k, and then averaged over the estimate by the trapezoid rule,
which converges geometrically on smooth integrands that vanish at both ends.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from leastwise.core.arrays import Floats

WIDEST_RANGE = 50.0  # a wider one has a chance below 1e-260
PIECE = 0.25  # of the range: each has a polynomial of its own
DEGREE = 8  # of those polynomials, which then give a tail to about 12 digits
NORMAL_REACH = 9.0  # standard deviations, beyond which a normal density is lost in rounding
NORMAL_STEP = 0.1  # resolves the greatest of a thousand normal values
LOG_REACH = 36.0  # a density that has fallen by e to this power is lost in rounding
LOG_STEP = 0.04  # resolves the logarithm of the range of a few hundred values
VALUES_AT_ONCE = 64  # so that their nodes stay in the cache
MOST_SOLVED = 32  # quantiles; more are interpolated between so many
MOST_STEPS = 60  # of the search for a quantile, which takes about ten
TOLERANCE = 1e-11  # of that search, as a share of the tail


def upper_tail(values: Floats, means: int, freedom: Floats) -> Floats:
    """The chance of a greater studentised range, for each value and its degrees of freedom."""
    tails = np.empty(len(values))
    for start in range(0, len(values), VALUES_AT_ONCE):
        some = slice(start, start + VALUES_AT_ONCE)
        found = _mixed_tail(values[some], means, freedom[some])
        tails[some] = found / _mixed_tail(np.zeros(len(found)), means, freedom[some])
    return np.minimum(tails, 1.0)


def critical_values(level: float, means: int, freedom: Floats) -> Floats:
    """The quantile at this level, for each of the degrees of freedom.

    Where those are many, its logarithm is interpolated, since it is smooth in theirs.
    """
    distinct, places = np.unique(freedom, return_inverse=True)
    if len(distinct) <= MOST_SOLVED:
        return np.exp(_log_quantiles(level, means, distinct))[places]
    curve = chebyshev.Chebyshev.interpolate(
        lambda logs: _log_quantiles(level, means, np.exp(logs)),
        deg=MOST_SOLVED - 1,
        domain=np.log([distinct[0], 2 * distinct[-1]]),  # they may differ only by rounding
    )
    return np.exp(curve(np.log(freedom)))


def _log_quantiles(level: float, means: int, freedom: Floats) -> Floats:
    """By the Illinois method, between the quantile for one pair and Bonferroni's bound for all."""
    tail = 1 - level

    def gaps_at(logs: Floats) -> Floats:
        return np.log(upper_tail(np.exp(logs), means, freedom) / tail)

    other = np.log(-math.sqrt(2) * special.stdtrit(freedom, tail / 2))
    latest = np.log(-math.sqrt(2) * special.stdtrit(freedom, tail / (means * (means - 1))))
    other_gaps = gaps_at(other)
    gaps = gaps_at(latest)
    for _ in range(MOST_STEPS):
        is_open = (np.abs(gaps) > TOLERANCE) & (gaps * other_gaps < 0)
        if not is_open.any():
            break
        steps = np.zeros(len(freedom))
        np.divide(gaps * (latest - other), gaps - other_gaps, out=steps, where=is_open)
        next_gaps = gaps_at(latest - steps)
        has_crossed = next_gaps * gaps < 0
        other = np.where(has_crossed, latest, other)
        other_gaps = np.where(has_crossed, gaps, other_gaps / 2)
        latest = latest - steps
        gaps = next_gaps
    return latest


def _mixed_tail(values: Floats, means: int, freedom: Floats) -> Floats:
    """∫ P(range > q eᵗ) exp(ν (t − (e²ᵗ − 1) / 2)) dt, where eᵗ is the estimate of the deviation.

    The second factor is the density of t, but for a constant. Far in the tail, the integrand's peak
    moves from 0 to where e²ᵗ = ν / (ν + q² / 2).
    """
    normal_reach = np.sqrt(LOG_REACH / freedom)
    peaks = -np.log1p(values**2 / (2 * freedom)) / 2
    lows = peaks - normal_reach - LOG_REACH / freedom
    highs = np.minimum(normal_reach, np.log(2 * WIDEST_RANGE / np.maximum(values, 1.0)))
    highs = np.maximum(highs, peaks)
    steps = np.minimum(LOG_STEP, 0.4 / np.sqrt(freedom))  # t has a deviation of 0.7 / √ν
    count = math.ceil(((highs - lows) / steps).max())
    nodes = np.linspace(lows, highs, count + 1)
    log_densities = freedom * (nodes - np.expm1(2 * nodes) / 2)
    log_tails = _log_range_tail(values * np.exp(nodes), means)
    return np.exp(log_densities + log_tails).sum(axis=0) * (highs - lows) / count


def _log_range_tail(widths: Floats, means: int) -> Floats:
    """log P(range > w), from the table."""
    table = _range_table(means)
    places = np.minimum(widths, WIDEST_RANGE) / PIECE
    pieces = np.minimum(places.astype(np.intp), table.shape[1] - 1)
    logs = chebyshev.chebval(2 * (places - pieces) - 1, table[:, pieces], tensor=False)
    return np.where(widths < WIDEST_RANGE, logs, -np.inf)


@lru_cache(maxsize=16)
def _range_table(means: int) -> Floats:
    """A column of Chebyshev coefficients for each piece of log P(range > w)."""
    nodes = chebyshev.chebpts1(DEGREE + 1)
    widths = np.add.outer(PIECE * (nodes + 1) / 2, np.arange(0, WIDEST_RANGE, PIECE))
    return chebyshev.chebfit(nodes, np.log(_range_tail(widths, means)), DEGREE)


def _range_tail(widths: Floats, means: int) -> Floats:
    """k ∫ φ(z) Φ(z)ᵏ⁻¹ (1 − (1 − Φ(z − w) / Φ(z))ᵏ⁻¹) dz, over the greatest value z."""
    offsets = np.arange(-NORMAL_REACH, NORMAL_REACH, NORMAL_STEP)
    greatest = widths[..., None] / 2 + offsets
    below = special.ndtr(greatest)
    far_share = special.ndtr(greatest - widths[..., None]) / below
    with np.errstate(divide="ignore"):  # a share of 1 rightly gives a chance of 1
        any_is_far = -np.expm1((means - 1) * np.log1p(-far_share))
    densities = means * np.exp(-(greatest**2) / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    return NORMAL_STEP * (densities * any_is_far).sum(axis=-1)
