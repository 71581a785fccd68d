"""The forecasts in the target's units, and how far they missed beside each window's own mean."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.windows.bounds import Windows
from leastwise.design.terms import Factor
from leastwise.fits_result import ForecastError
from leastwise.fitting.many.rolling.order import task_rows
from leastwise.fitting.many.rolling.rows import NumericRows
from leastwise.fitting.many.rolling.spans import Reach
from leastwise.fitting.many.rolling.windows import first_of_ties
from leastwise.options import RollingOptions
from leastwise.parallel.threads import in_order
from leastwise.solvers.stacks.fits import SmallFits
from leastwise.solvers.windows.fit import WindowFits, fit_windows

# A window that has just begun to fill can miss by any amount, and would swamp all the others.
SETTLED_SPARE_ROWS = 10


class Forecasts(NamedTuple):
    """For each sorted row, with any transform of the target undone."""

    values: Floats
    error: ForecastError | None


def judge_forecasts(
    fitted: WindowFits,
    rows: NumericRows,
    windows: Windows,
    target: Factor,
    reach: Reach,
    options: RollingOptions,
) -> Forecasts:
    values = target.restore(fitted.forecasts)
    targets = target.restore(rows.targets)
    means = fitted.means
    if target.is_transformed:
        values[np.isinf(values)] = np.nan
        means = fit_windows(
            rows.features[:, :0],
            targets,
            windows,
            weights=rows.weights,
            usable=rows.is_usable,
            threads=options.threads,
        ).means
    is_settled = None
    if options.min_rows is None and not isinstance(reach.length, int):
        is_settled = _comes_from_settled_window(fitted.fits, windows)
    scoring = _Scoring(
        targets=targets, values=values, means=means, weights=rows.weights, is_settled=is_settled
    )
    return Forecasts(values=values, error=scoring.error(options.threads))


def has_settled(rows: Integers, coefficients: int) -> Mask:
    """Whether windows with so many rows have more than begun to fill."""
    return rows >= coefficients + SETTLED_SPARE_ROWS


def _comes_from_settled_window(fits: SmallFits, windows: Windows) -> Mask:
    """It means nothing at a group's first time, which has no forecast."""
    is_settled = has_settled(fits.rows, fits.coefficients.shape[1])
    firsts = first_of_ties(windows)
    return np.roll(is_settled, 1) if firsts is None else is_settled[firsts - 1]


class _Misses(NamedTuple):
    """Of some rows. A length is the root of a weighted sum of squares."""

    available: int  # the rows that have both misses
    scored: int  # those of them that count below
    weight: float
    length: float  # of the forecasts' misses
    mean_length: float  # of the means'


@dataclass(frozen=True, kw_only=True)
class _Scoring:
    targets: Floats
    values: Floats
    means: Floats
    weights: Floats | None
    is_settled: Mask | None

    def error(self, threads: int | None) -> ForecastError | None:
        """Over the rows that have both misses and, if any is so marked, a settled window."""
        tasks = [partial(self._misses, rows) for rows in task_rows(len(self.targets))]
        pieces = list(in_order(tasks, threads if len(tasks) > 1 else 1))
        available = sum(piece.available for piece in pieces)
        scored = sum(piece.scored for piece in pieces)
        if not available:
            return None
        if not scored:
            return replace(self, is_settled=None).error(threads)
        root_weight = math.sqrt(sum(piece.weight for piece in pieces))
        return ForecastError(
            rows=scored,
            unsettled_rows=available - scored,
            rmse=math.hypot(*(piece.length for piece in pieces)) / root_weight,
            mean_rmse=math.hypot(*(piece.mean_length for piece in pieces)) / root_weight,
        )

    def _misses(self, rows: slice) -> _Misses:
        misses = self.targets[rows] - self.values[rows]
        mean_misses = self.targets[rows] - self.means[rows]
        is_scored = np.isfinite(misses) & np.isfinite(mean_misses)
        available = int(np.count_nonzero(is_scored))
        if self.is_settled is not None:
            is_scored &= self.is_settled[rows]
        scored = int(np.count_nonzero(is_scored))
        chosen = slice(None) if scored == len(misses) else is_scored
        weights = None if self.weights is None else self.weights[rows][chosen]
        return _Misses(
            available=available,
            scored=scored,
            weight=scored if weights is None else float(weights.sum()),
            length=_length(misses[chosen], weights),
            mean_length=_length(mean_misses[chosen], weights),
        )


def _length(misses: Floats, weights: Floats | None) -> float:
    """It overwrites the misses with shares of the largest, which may be too large to square."""
    largest = max(misses.max(initial=0), -misses.min(initial=0))
    if not largest:
        return 0.0
    shares = np.divide(misses, largest, out=misses)
    weighted = shares if weights is None else shares * weights
    return float(largest * np.sqrt(np.einsum("i,i", weighted, shares)))
