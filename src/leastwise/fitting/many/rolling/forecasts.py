"""The forecasts in the target's units, and how far they missed beside each window's own mean."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.windows.bounds import Windows
from leastwise.design.terms import Factor
from leastwise.fits_result import ForecastError
from leastwise.fitting.many.rolling.rows import Rows
from leastwise.fitting.many.rolling.spans import Reach
from leastwise.fitting.many.rolling.times import first_of_ties
from leastwise.options import RollingOptions
from leastwise.solvers.stacks.fits import SmallFits
from leastwise.solvers.windows.fit import WindowFits, fit_windows

# A window that has just begun to fill can miss by any amount, and would swamp all the others.
SETTLED_SPARE_ROWS = 10


class Forecasts(NamedTuple):
    """For each sorted row, with any transform of the target undone."""

    values: Floats
    targets: Floats
    error: ForecastError | None


def judge_forecasts(
    fitted: WindowFits,
    rows: Rows,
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
    error = _error(targets - values, targets - means, rows.weights, is_settled)
    return Forecasts(values=values, targets=targets, error=error)


def _comes_from_settled_window(fits: SmallFits, windows: Windows) -> Mask:
    """It means nothing at a group's first time, which has no forecast."""
    is_settled = fits.rows >= fits.coefficients.shape[1] + SETTLED_SPARE_ROWS
    firsts = first_of_ties(windows)
    return np.roll(is_settled, 1) if firsts is None else is_settled[firsts - 1]


def _error(
    misses: Floats, mean_misses: Floats, weights: Floats | None, is_settled: Mask | None
) -> ForecastError | None:
    """Over the rows that have both misses and, if any of those is so marked, a settled window."""
    is_scored = np.isfinite(misses) & np.isfinite(mean_misses)
    available = int(np.count_nonzero(is_scored))
    if not available:
        return None
    if is_settled is not None and (is_scored & is_settled).any():
        is_scored &= is_settled
    scored = int(np.count_nonzero(is_scored))
    scored_weights = None if weights is None else weights[is_scored]
    return ForecastError(
        rows=scored,
        unsettled_rows=available - scored,
        rmse=_root_mean_square(misses[is_scored], scored_weights),
        mean_rmse=_root_mean_square(mean_misses[is_scored], scored_weights),
    )


def _root_mean_square(misses: Floats, weights: Floats | None) -> float:
    """It overwrites the misses with shares of the largest, which may be too large to square."""
    largest = max(misses.max(), -misses.min())
    if not largest:
        return 0.0
    shares = np.divide(misses, largest, out=misses)
    return float(largest * np.sqrt(np.average(np.square(shares, out=shares), weights=weights)))
