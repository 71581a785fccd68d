"""Each row's time, with no digit lost, and whether a span can be measured in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.errors import OptionError
from leastwise.fitting.many.rolling.order import Order
from leastwise.fitting.many.rolling.spans import Span
from leastwise.support.wording import quoted
from leastwise.tables.cells.dates import MICROSECONDS_PER_DAY, SECONDS_PER_DAY
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

NANOSECONDS_PER_DAY = 1_000 * MICROSECONDS_PER_DAY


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
    ticks = pl.Series(microseconds(np.nan_to_num(days))).set(pl.Series(is_missing), None)
    if not np.array_equal(days, on_own_clock, equal_nan=True):
        return ticks.cast(pl.Datetime("us", "UTC"))
    instants = ticks.cast(pl.Datetime("us"))
    return instants if (ticks % MICROSECONDS_PER_DAY != 0).any() else instants.cast(pl.Date)


def microseconds(days: Floats) -> Integers:
    """The same dates, as whole microseconds since 1970."""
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
