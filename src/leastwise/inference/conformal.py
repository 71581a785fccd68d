"""Conformal intervals: quantiles of held-out errors, in units of the noise at each fitted value."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats

LEVELS = (
    0.1,
    0.3,
    0.5,
    0.6,
    0.7,
    0.75,
    0.8,
    0.85,
    0.9,
    0.925,
    0.95,
    0.96,
    0.975,
    0.98,
    0.99,
    0.995,
    0.999,
)
ROWS_PER_KNOT, MOST_KNOTS = 25, 9


@dataclass(frozen=True, slots=True)
class Conformal:
    """Every figure is rounded up to three digits, so none is any row's residual."""

    knots: Floats  # fitted values
    scales: Floats  # the mean absolute error near each
    levels: Floats
    quantiles: Floats  # of absolute error over scale

    @classmethod
    def of(cls, fitted: Floats, errors: Floats, copies: Floats, adapts: bool) -> "Conformal":
        sizes = np.abs(errors)
        knots, scales = _noise_curve(fitted, sizes, copies) if adapts else (np.zeros(1), np.ones(1))
        scores = sizes / cls(knots, scales, np.zeros(0), np.zeros(0)).scale(fitted)
        order = np.argsort(scores)
        reached = np.cumsum(copies[order])
        levels = np.array(LEVELS)
        ranks = np.searchsorted(
            reached, levels * (reached[-1] + 1) - 1e-9
        )  # the extra one is the new row itself
        return cls(
            knots,
            scales,
            levels[ranks < len(order)],
            _three_digits(scores[order[ranks[ranks < len(order)]]]),
        )

    def scale(self, fitted: Floats) -> Floats:
        """Past the last knot the noise goes on growing if it was, and otherwise stays level."""
        scale = np.interp(fitted, self.knots, self.scales)
        for end, inner in ((0, 1), (-1, -2)) if len(self.knots) > 1 else ():
            beyond = (fitted - self.knots[end]) / (self.knots[end] - self.knots[inner])
            scale += np.maximum(beyond, 0) * max(0.0, self.scales[end] - self.scales[inner])
        return scale

    def reaches(self, level: float) -> bool:
        """A level of 95% takes at least 19 held-out rows."""
        return bool(len(self.levels)) and level <= self.levels[-1]

    def margins(self, fitted: Floats, level: float) -> Floats:
        quantile = (
            np.interp(level, np.append(0, self.levels), np.append(0, self.quantiles))
            if self.reaches(level)
            else np.nan
        )
        return quantile * self.scale(fitted)


def _noise_curve(fitted: Floats, sizes: Floats, copies: Floats) -> tuple[Floats, Floats]:
    count = int(np.clip(np.sqrt(len(fitted) / ROWS_PER_KNOT) + 1, 1, MOST_KNOTS))
    shares = (
        1 - np.cos(np.linspace(0, np.pi, count + 1)[1:-1])
    ) / 2  # finer at the ends, where the noise changes most
    bins = np.searchsorted(np.unique(np.quantile(fitted, shares)), fitted)
    weights = np.bincount(bins, copies)
    knots, scales = (
        np.bincount(bins, copies * values)[weights >= 5] / weights[weights >= 5]
        for values in (fitted, sizes)
    )
    if len(knots) < 2 or not scales.any():
        return np.zeros(1), np.ones(1)
    knots = np.round(knots, 1 - int(np.floor(np.log10(np.diff(knots).min()))))
    return knots, _three_digits(np.maximum(scales, 0.02 * scales.max()))


def _three_digits(values: Floats) -> Floats:
    unit = 10 ** (np.floor(np.log10(np.maximum(values, 1e-300))) - 2)
    return np.array([float(f"{value:.3g}") for value in np.ceil(values / unit) * unit])
