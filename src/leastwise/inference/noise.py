"""Checks on the residuals' size and order. Each needs both evidence and a size that matters."""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask

ALARM_RATE = 0.005  # of each check on clean data, after allowing for how many things it tries
FEWEST_ROWS = 30
MARKED_RATIO, MARKED_CORRELATION = 1.5, 0.2


class Heteroscedasticity(NamedTuple):
    driver: int
    ratio: float  # of the residuals' spread where it is widest and where it is narrowest
    p_value: float


def uneven_noise(residuals: Floats, drivers: Floats) -> Heteroscedasticity | None:
    """Whether the residuals' size rises, falls, or grows towards both ends of any column of `drivers`."""
    count, sizes = len(residuals), np.abs(residuals)
    if count < FEWEST_ROWS:
        return None
    sizes = np.minimum(sizes, 3 * sizes.mean())  # a few outliers are another matter
    centred = sizes - sizes.mean()
    trends = drivers - drivers.mean(axis=0)
    correlations = []
    for shape in (trends, np.abs(trends)):
        squares = np.einsum("ij,ij->j", shape, shape)
        spread = squares - count * shape.mean(axis=0) ** 2
        correlations.append(
            (centred @ shape) ** 2
            / np.where(spread > 1e-9 * squares, spread, np.inf)
            / (centred @ centred or 1.0)
        )
    strengths = np.max(correlations, axis=0).clip(0, 1 - 1e-12)
    p_values = (
        special.fdtrc(1, count - 2, strengths / (1 - strengths) * (count - 2)) * 2 * len(strengths)
    )
    for driver in np.argsort(-strengths)[:3]:
        if (
            p_values[driver] < ALARM_RATE
            and (ratio := _spread_ratio(sizes, drivers[:, driver])) > MARKED_RATIO
        ):
            return Heteroscedasticity(int(driver), ratio, float(p_values[driver]))
    return None


def _spread_ratio(sizes: Floats, driver: Floats) -> float:
    edges = np.unique(np.quantile(driver, np.linspace(0, 1, 6 if len(sizes) >= 100 else 4)[1:-1]))
    bins = np.searchsorted(edges, driver, side="left" if edges[-1] < driver.max() else "right")
    counts = np.bincount(bins)
    means = np.bincount(bins, sizes)[counts >= 10] / counts[counts >= 10]
    return (
        float(means.max() / max(means.min(), 1e-6 * means.max()))
        if len(means) and means.any()
        else 1.0
    )


class Autocorrelation(NamedTuple):
    value: float
    p_value: float

    @property
    def is_marked(self) -> bool:
        return abs(self.value) > MARKED_CORRELATION and self.p_value < ALARM_RATE


def autocorrelation(residuals: Floats, follows: Mask) -> Autocorrelation:
    """Between each residual and the one before, where `follows` says that they are neighbours."""
    earlier, later = residuals[:-1][follows], residuals[1:][follows]
    if len(earlier) < FEWEST_ROWS or not (scale := np.sqrt((earlier @ earlier) * (later @ later))):
        return Autocorrelation(0.0, 1.0)
    value = float(earlier @ later / scale)
    return Autocorrelation(value, float(2 * special.ndtr(-abs(value) * np.sqrt(len(earlier)))))
