"""The rows that each row's window holds, from its reach and the rows' times."""

import math

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.core.windows import bounds
from leastwise.core.windows.bounds import Windows
from leastwise.fitting.many.rolling.spans import Reach, Span
from leastwise.fitting.many.rolling.times import NANOSECONDS_PER_DAY, Times, microseconds
from leastwise.tables.cells.dates import MICROSECONDS_PER_DAY, SECONDS_PER_DAY
from leastwise.tables.keys.integers import ranked

DAYS_PER_MONTH = 365.2425 / 12  # on average, for a half-life
MOST_MONTHS = 120_000  # further back than any date, and within the calendar of polars
SLACK = 4  # roundings of a time, so that 0.7 − 0.3 reaches back to 0.4 and no further
LARGEST_TICK = int(np.iinfo(np.int64).max)


def windows_of(reach: Reach, edges: Integers, times: Times | None) -> Windows:
    """Each sorted row's window. Rows of one time are all in a window, or all out of it."""
    instants = None if times is None else times.values
    if isinstance(reach.half_life, Span):
        assert times
        return bounds.fading_windows(edges, _in_own_units(reach.half_life, times), instants)
    if reach.half_life is not None:
        return bounds.fading_windows(edges, reach.half_life, instants, in_rows=True)
    if reach.length is None:
        return bounds.expanding_windows(edges, instants)
    if not isinstance(reach.length, Span):
        return _with_whole_ties(bounds.counted_windows(edges, reach.length, instants))
    assert times
    if not times.are_dates:
        return bounds.spanned_windows(edges, times.values, _numbers_before(reach.length, times))
    return _dated_windows(reach.length, edges, times)


def first_of_ties(windows: Windows) -> Integers | None:
    """For each sorted row, the first of its group that has its time. None if no rows are tied."""
    ends = windows.ends
    is_tied = ends[1:] == ends[:-1]
    if not is_tied.any():
        return None
    return np.maximum.accumulate(np.append(0, np.where(is_tied, 0, ends[:-1])))


def _with_whole_ties(windows: Windows) -> Windows:
    """Each window also takes the rows that are tied with its oldest."""
    firsts = first_of_ties(windows)
    return windows if firsts is None else windows._replace(starts=firsts[windows.starts])


def _in_own_units(span: Span, times: Times) -> float:
    if span.measure == "numbers":
        return span.size
    days = {"seconds": 1 / SECONDS_PER_DAY, "days": 1, "months": DAYS_PER_MONTH}[span.measure]
    return span.size * days * times.per_day


def _numbers_before(span: Span, times: Times) -> Floats:
    """The latest time that is too old for each row's window."""
    values = times.values
    size = _in_own_units(span, times)
    if times.are_whole:
        return _earlier(values, min(math.ceil(size), LARGEST_TICK))
    is_exact = (values == np.rint(values)) & size.is_integer()
    slack = np.where(is_exact, 0.0, SLACK * times.precision * (np.abs(values) + size))
    return np.minimum(values - size + slack, np.nextafter(values, -np.inf))


def _dated_windows(span: Span, edges: Integers, times: Times) -> Windows:
    """In whole ticks, so that a row which is exactly one span old is always left out."""
    ticks = times.values
    per_day = NANOSECONDS_PER_DAY
    if not times.are_whole:
        per_day = MICROSECONDS_PER_DAY
        ticks = microseconds(times.values)
    per_second = per_day // SECONDS_PER_DAY
    clock = ticks
    if times.seconds_ahead is not None and times.seconds_ahead.any():
        clock = ticks + times.seconds_ahead.astype(np.int64) * per_second

    if span.measure == "months":
        days_back = _days_in_months_before(clock // per_day, int(span.size))
        too_old = _earlier(clock, np.minimum(days_back, LARGEST_TICK // per_day) * per_day)
    else:
        length = span.size * (per_day if span.measure == "days" else per_second)
        too_old = _earlier(clock, max(round(min(length, LARGEST_TICK)), 1))
    windows = bounds.spanned_windows(edges, clock, too_old)
    if clock is ticks:
        return windows
    # A clock that is put back shows an hour twice, so it cannot say which rows are later.
    return _with_whole_ties(bounds.expanding_windows(edges, ticks)._replace(starts=windows.starts))


def _days_in_months_before(days: Integers, months: int) -> Integers:
    """To the same day of the earlier month, or from a month's last day to that month's last."""
    distinct, codes = ranked(days)
    dates = pl.Series(distinct).cast(pl.Date)
    earlier = dates.dt.offset_by(f"-{min(months, MOST_MONTHS)}mo")
    earlier = earlier.dt.month_end().zip_with(dates == dates.dt.month_end(), earlier)
    return (distinct - earlier.to_physical().to_numpy()).astype(np.int64).take(codes)


def _earlier(ticks: Integers, length: Integers | int) -> Integers:
    """The difference, held within the range of int64."""
    held: Integers = np.maximum(ticks, length - LARGEST_TICK)
    return held - length
