"""Each row's time, and the rows that its window holds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.core.windows import bounds
from leastwise.core.windows.bounds import Windows
from leastwise.errors import OptionError
from leastwise.fitting.many.rolling.order import Order
from leastwise.fitting.many.rolling.spans import Reach, Span
from leastwise.support.wording import quoted
from leastwise.tables.cells.dates import MICROSECONDS_PER_DAY, SECONDS_PER_DAY
from leastwise.tables.keys.integers import ranked
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

NANOSECONDS_PER_DAY = 1_000 * MICROSECONDS_PER_DAY
DAYS_PER_MONTH = 365.2425 / 12  # on average, for a half-life
MOST_MONTHS = 120_000  # further back than any date, and within the calendar of polars
SLACK = 4  # roundings of a time, so that 0.7 − 0.3 reaches back to 0.4 and no further
LARGEST_TICK = int(np.iinfo(np.int64).max)


class Times(NamedTuple):
    """The times of some rows. A missing one has any value."""

    values: Floats  # numbers; or dates in UTC, as days or, if whole, as nanoseconds since 1970
    are_dates: bool
    seconds_ahead: Integers | None  # of each date's own clock, if the span follows the calendar
    precision: float  # the relative rounding that they were stored with

    @classmethod
    def of(cls, chunk: Chunk, reader: Reader, column: str, span: Span | None) -> "Times":
        """A float would make one of two close times, so whole numbers are kept whole."""
        numbers = reader.numbers(chunk, column)
        values = numbers.values
        cells = chunk.columns[reader.spellings[column]]
        are_dates = reader.column_types[column].kind == "date"
        seconds_ahead = None
        if are_dates and span and span.measure != "seconds":
            days_ahead = np.nan_to_num(reader.on_own_clock(chunk, column) - values)
            seconds_ahead = np.rint(days_ahead * SECONDS_PER_DAY).astype(np.int32)
        if isinstance(cells, pl.Series) and _is_finer_than_a_float(cells, are_dates=are_dates):
            values = cells.to_physical().fill_null(0).to_numpy()
        is_whole = np.can_cast(values.dtype, np.int64)
        values = values.astype(np.int64 if is_whole else np.float64, copy=False)
        return cls(
            values=values,
            are_dates=are_dates,
            seconds_ahead=seconds_ahead,
            precision=numbers.precision,
        )

    @classmethod
    def join(cls, pieces: Sequence["Times"]) -> "Times":
        first = pieces[0]
        if len(pieces) == 1:
            return first
        values = [piece.values for piece in pieces]
        if first.are_dates and not all(piece.are_whole for piece in pieces):
            values = [piece.values / piece.per_day for piece in pieces]
        ahead = [piece.seconds_ahead for piece in pieces if piece.seconds_ahead is not None]
        return cls(
            values=np.concatenate(values),
            are_dates=first.are_dates,
            seconds_ahead=np.concatenate(ahead) if ahead else None,
            precision=max(piece.precision for piece in pieces),
        )

    @property
    def are_whole(self) -> bool:
        return self.values.dtype == np.int64

    @property
    def per_day(self) -> int:
        """How far the value of a date, or of a duration, moves in a day."""
        return NANOSECONDS_PER_DAY if self.are_dates and self.are_whole else 1

    def sorted(self, order: Order) -> "Times":
        ahead = None if self.seconds_ahead is None else order.sorted(self.seconds_ahead)
        return self._replace(values=order.sorted(self.values), seconds_ahead=ahead)


def _is_finer_than_a_float(cells: pl.Series, *, are_dates: bool) -> bool:
    if are_dates:
        return isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_unit == "ns"
    return cells.dtype == pl.Int64


def dates_as_cells(days: Floats, on_own_clock: Floats) -> pl.Series:
    """As dates if none has a time of day, and in UTC if any has a zone of its own."""
    is_missing = np.isnan(days)
    ticks = pl.Series(_microseconds(np.nan_to_num(days))).set(pl.Series(is_missing), None)
    if not np.array_equal(days, on_own_clock, equal_nan=True):
        return ticks.cast(pl.Datetime("us", "UTC"))
    instants = ticks.cast(pl.Datetime("us"))
    return instants if (ticks % MICROSECONDS_PER_DAY != 0).any() else instants.cast(pl.Date)


def _microseconds(days: Floats) -> Integers:
    whole_days = np.floor(days)
    within_day = np.rint((days - whole_days) * MICROSECONDS_PER_DAY)
    return whole_days.astype(np.int64) * MICROSECONDS_PER_DAY + within_day.astype(np.int64)


def check_time(span: Span | None, reader: Reader, column: str) -> None:
    """Refuse a time that is a category, and a span in units that the time does not have."""
    if reader.is_category(column):
        raise OptionError(
            f"{quoted(column)} is the time, so it cannot be a category. "
            "For a term of its levels, write it in factor()."
        )
    if span is None:
        return
    are_dates = reader.column_types[column].kind == "date"
    if are_dates and span.measure == "numbers":
        raise OptionError(
            f"{quoted(column)} holds dates, so the span {quoted(span.text)} needs a unit of time, "
            'as in "90d", "6mo" or "2h".'
        )
    are_durations = reader.column_types[column].duration == "days"
    has_units = are_dates or (are_durations and span.measure != "months")
    if not has_units and span.measure != "numbers":
        raise OptionError(
            f"{quoted(column)} holds numbers, not dates, so {quoted(span.text)} has no meaning. "
            'Write the span in that column\'s own units, with a "u" after it, as in "10u".'
        )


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
        ticks = _microseconds(times.values)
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
