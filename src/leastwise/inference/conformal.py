"""Conformal intervals: quantiles of held-out errors, in units of the noise at each fitted value.

See Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), on locally weighted conformal inference.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats

# A saved model keeps the quantiles at these levels, and interpolates between them.
LEVELS = (
    0.1, 0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.925,
    0.95, 0.96, 0.975, 0.98, 0.99, 0.995, 0.999,
)  # fmt: skip
ROWS_PER_KNOT = 25  # the number of knots grows as the root of the rows over this
MOST_KNOTS = 9
LEAST_KNOT_WEIGHT = 5  # a mean of fewer rows is too rough, and too near to the rows themselves
TIED = 1e-12  # of the largest fitted value: two that differ by less must share a bin
LEAST_SCALE = 0.02  # of the largest, so that no interval shrinks to nothing
# A wild error would set the scale near it, so each is cut to this multiple of this quantile of all.
WILD_MULTIPLE = 3
WILD_QUANTILE = 0.9
RANK_ROUNDING = 1e-9  # so that a rank which should be whole, such as 0.95 × 20, is not raised
TINY = 1e-300  # stands in for zero, which has no logarithm


class Offsets(NamedTuple):
    """What to add to each fitted value, to reach the ends of its interval."""

    below: Floats
    above: Floats

    @classmethod
    def either_side(cls, margins: Floats) -> "Offsets":
        return cls(below=-margins, above=margins)


@dataclass(frozen=True, slots=True)
class Conformal:
    """Every figure is rounded up to three digits, so that none is any row's residual."""

    knots: Floats  # fitted values
    scales: Floats  # the mean absolute error near each
    levels: Floats
    quantiles: Floats  # of absolute error over scale or, with `lower`, the upper ones of signed
    lower: Floats | None = None  # None if the intervals are centred on the fit

    @classmethod
    def of(cls, fitted: Floats, errors: Floats, frequencies: Floats, adapts: bool) -> "Conformal":
        """From held-out errors. With `adapts`, the intervals follow the size of the noise."""
        sizes = np.abs(errors)
        knots, scales = _noise_curve(fitted, sizes, frequencies) if adapts else _flat_curve()
        scores = sizes / scale_at(fitted, knots, scales)
        levels = np.array(LEVELS)
        quantiles = _upper_bounds(scores, frequencies, levels)
        is_reached = ~np.isnan(quantiles)
        return cls(
            knots=knots,
            scales=scales,
            levels=levels[is_reached],
            quantiles=_up_to_three_digits(quantiles[is_reached]),
        )

    @classmethod
    def with_equal_tails(
        cls, fitted: Floats, errors: Floats, frequencies: Floats, adapts: bool
    ) -> "Conformal":
        """For a fit that need not be in the middle of the noise: each end misses as many rows.

        That takes twice the rows. A level that lacks them has one margin for both sides.
        """
        sizes = np.abs(errors)
        tame = np.minimum(sizes, WILD_MULTIPLE * np.quantile(sizes, WILD_QUANTILE))
        knots, scales = _noise_curve(fitted, tame, frequencies) if adapts else _flat_curve()
        scores = errors / scale_at(fitted, knots, scales)
        margins = _upper_bounds(np.abs(scores), frequencies, np.array(LEVELS))
        is_reached = ~np.isnan(margins)
        levels = np.array(LEVELS)[is_reached]

        def reach(outward: Floats) -> Floats:
            bounds = _upper_bounds(outward, frequencies, (1 + levels) / 2)
            return _up_to_three_digits(np.where(np.isnan(bounds), margins[is_reached], bounds))

        return cls(
            knots=knots,
            scales=scales,
            levels=levels,
            quantiles=reach(scores),
            lower=-reach(-scores),
        )

    def scale(self, fitted: Floats) -> Floats:
        """The size of the noise at these fitted values."""
        return scale_at(fitted, self.knots, self.scales)

    def reaches(self, level: float) -> bool:
        """Whether enough rows were held out for this level: 95% takes 19."""
        return len(self.levels) > 0 and level <= self.levels[-1]

    def offsets(self, fitted: Floats, level: float) -> Offsets:
        """NaN if the level is out of reach."""
        if not self.reaches(level):
            return Offsets.either_side(np.full(len(fitted), np.nan))
        scales = self.scale(fitted)
        if self.lower is None:
            quantile = np.interp(level, np.append(0, self.levels), np.append(0, self.quantiles))
            return Offsets.either_side(quantile * scales)
        return Offsets(
            below=np.interp(level, self.levels, self.lower) * scales,
            above=np.interp(level, self.levels, self.quantiles) * scales,
        )


def _upper_bounds(scores: Floats, frequencies: Floats, levels: Floats) -> Floats:
    """What a new row's score stays within, with each of these chances. NaN if rows are too few."""
    order = np.argsort(scores)
    counts = np.cumsum(frequencies[order])
    total = counts[-1] + 1  # the new row counts too
    ranks = np.searchsorted(counts, levels * total - RANK_ROUNDING)
    return np.append(scores[order], np.nan)[ranks]


def scale_at(fitted: Floats, knots: Floats, scales: Floats) -> Floats:
    """Linear between the knots. Past an end, the noise goes on growing if it was growing."""
    scale = np.interp(fitted, knots, scales)
    if len(knots) < 2:
        return scale
    for end, inner in ((0, 1), (-1, -2)):
        steps_beyond = (fitted - knots[end]) / (knots[end] - knots[inner])
        growth = max(0.0, scales[end] - scales[inner])
        scale += np.maximum(steps_beyond, 0) * growth
    return scale


def _flat_curve() -> tuple[Floats, Floats]:
    """The knots and scales of noise that has one size everywhere."""
    return np.zeros(1), np.ones(1)


def _noise_curve(fitted: Floats, sizes: Floats, frequencies: Floats) -> tuple[Floats, Floats]:
    """The mean fitted value and the mean size of error, in bins of the fitted values."""
    count = int(np.clip(np.sqrt(len(fitted) / ROWS_PER_KNOT) + 1, 1, MOST_KNOTS))
    # The bins are finer at the ends, where the noise changes most.
    shares = (1 - np.cos(np.linspace(0, np.pi, count + 1)[1:-1])) / 2
    edges = np.quantile(fitted, shares) + TIED * np.abs(fitted).max()
    bins = np.searchsorted(np.unique(edges), fitted)
    weights = np.bincount(bins, frequencies)
    is_full = weights >= LEAST_KNOT_WEIGHT
    knots = np.bincount(bins, frequencies * fitted)[is_full] / weights[is_full]
    scales = np.bincount(bins, frequencies * sizes)[is_full] / weights[is_full]
    if len(knots) < 2 or not scales.any():
        return _flat_curve()
    decimals = 1 - int(np.floor(np.log10(np.diff(knots).min())))  # enough to keep the knots apart
    scales = np.maximum(scales, LEAST_SCALE * scales.max())
    return np.round(knots, decimals), _up_to_three_digits(scales)


def _up_to_three_digits(values: Floats) -> Floats:
    unit = 10 ** (np.floor(np.log10(np.maximum(np.abs(values), TINY))) - 2)
    return np.array([float(f"{value:.3g}") for value in np.ceil(values / unit) * unit])
