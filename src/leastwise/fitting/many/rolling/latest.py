"""Each group's latest window, which is the one that predicts new rows."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.dataset import Dataset
from leastwise.fits_result import Lookup
from leastwise.fitting.many.rolling.labels import Labels
from leastwise.fitting.many.rolling.order import Order
from leastwise.tables.cells.dates import MICROSECONDS_PER_DAY
from leastwise.tables.keys.levels import KeyLevels


def latest_windows(
    dataset: Dataset, levels: KeyLevels | None, labels: Labels, order: Order
) -> Lookup:
    """A group none of whose rows has a time gets one of those rows, and so no fit."""
    fits = _last_rows(order)
    if levels is not None and labels.groups is not None:
        placed = fits
        unplaced = np.flatnonzero(~labels.has_place & (labels.groups >= 0))
        fits = np.zeros(len(levels), np.int64)
        fits[labels.groups[unplaced]] = unplaced
        fits[labels.groups[placed]] = placed
    lookup = Lookup(levels=levels, fits=fits)

    time = dataset.specification.roles.time
    if time is None or labels.times is None:
        return lookup
    last_times = labels.times.values[fits].astype(float)
    if labels.times.are_dates and labels.times.are_whole:
        # New rows are read in days, to the microsecond. Rounding must not make the same time later.
        last_times = last_times / labels.times.per_day + 1 / MICROSECONDS_PER_DAY
    time_types = {time: dataset.reader.column_types[time]}
    return replace(lookup, time_types=time_types, last_times=last_times)


def latest_places(lookup: Lookup, order: Order) -> Integers:
    """For each of the lookup's windows, its group's place in the order. Zero if it has none."""
    last_rows = _last_rows(order)
    places = np.zeros(order.table_rows, np.intp)
    places[last_rows] = np.arange(len(last_rows))
    return places[lookup.fits]


def _last_rows(order: Order) -> Integers:
    """Where each group's last row is in the table."""
    last_rows = order.edges[1:] - 1
    return last_rows if order.rows is None else order.rows[last_rows]
