"""Rolling fits as series: each group's windows, oldest first."""

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.fits_result import FitsResult, Rolling
from leastwise.fitting.many.rolling.forecasts import has_settled


def settled(rows: Integers, result: FitsResult, windows: Rolling, is_fitted: Mask) -> Mask:
    """Of windows with so many rows, the fitted ones that have begun to fill well, if any has."""
    if isinstance(windows.window, int):
        return is_fitted
    is_settled = is_fitted & has_settled(rows, len(result.terms))
    return is_settled if is_settled.any() else is_fitted


def latest_fits(windows: Rolling, is_fitted: Mask) -> Integers:
    """The last fitted window of each group that has one."""
    order = windows.sorted_rows
    places = np.flatnonzero(is_fitted if order is None else is_fitted[order])
    counts = np.searchsorted(places, windows.edges)
    lasts = places[counts[1:][np.diff(counts) > 0] - 1]
    return lasts if order is None else order[lasts]


def series_of(windows: Rolling, fit: int) -> Integers:
    """All the windows of this one's group."""
    order = windows.sorted_rows
    place = fit if order is None else int(np.argmax(order == fit))
    group = int(np.searchsorted(windows.edges, place, side="right")) - 1
    places = np.arange(windows.edges[group], windows.edges[group + 1])
    return places if order is None else order[places]


def in_order_of_keys(result: FitsResult, fits: Integers) -> Integers:
    if not result.by:
        return fits
    keys = result.keys[fits, : len(result.by)]
    keys.columns = [f"key_{at}" for at in range(keys.width)]  # a user's name may read as a pattern
    return fits[keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
