"""A column of dates in SQL, as days since 1970-01-01 UTC.

It is arithmetic on the date's text, since the engines have no date function in common, and since
the same SQL must serve whether dates are stored as dates, as text or as numbers like 20240131.
"""

import re
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from leastwise.export.sql.column import Column
from leastwise.export.sql.dialects import first_that_applies
from leastwise.export.sql.numbers import DIGITS
from leastwise.tables.cells.dates import SECONDS_PER_DAY

UNIX_EPOCH = 719469  # the day count in `_days_since_1970` that 1 January 1970 has

FULL_DATE_LENGTH = len("1970-01-01")
_HOUR_START = FULL_DATE_LENGTH + 2  # counting from 1, after a space or a T
_MINUTE_START = _HOUR_START + len("09:")
_ZONE_LETTERS = " zutcgm"  # of Z, UTC and GMT


class _Layout(NamedTuple):
    """A way to write dates, with the fields at fixed places."""

    picture: str  # such as yyyy-mm-dd. With no day, it is the first of the month
    marks: str  # each of which may stand for the picture's hyphens


_ISO = _Layout(picture="yyyy-mm-dd", marks="/.-")
_ISO_MONTH = _Layout(picture="yyyy-mm", marks="/m-")
_COMPACT = _Layout(picture="yyyymmdd", marks="")
_COMPACT_MONTH = _Layout(picture="yyyymm", marks="")
_DAYS_AND_MONTHS = list(product(("dd", "d"), ("mm", "m")))
_STARTS_BY_ORDER = {
    "dmy": [f"{day}-{month}" for day, month in _DAYS_AND_MONTHS],
    "mdy": [f"{month}-{day}" for day, month in _DAYS_AND_MONTHS],
}


class WrittenDate(NamedTuple):
    """A cell that is known to have this layout."""

    column: Column
    layout: _Layout

    def field(self, letter: str) -> str:
        return _field(self.column, self.layout, letter)

    def days(self) -> str:
        """From 1970-01-01 to the day that is written."""
        return _days_since_1970(self.field("y"), self.field("m"), self.field("d"))

    def start_of_next_month(self) -> str:
        return _days_since_1970(self.field("y"), f"({self.field('m')} + 1)", "1")

    def hour(self) -> str:
        """As it is written, or 0 if there is no time."""
        if len(self.layout.picture) < FULL_DATE_LENGTH:
            return "0e0"
        text = self.column.lowered
        hour = _digits(self.column, text, start=_HOUR_START)
        return f"CASE WHEN {text} LIKE '%:%' THEN {hour} ELSE 0e0 END"

    def instant(self) -> str:
        """In days since 1970-01-01 UTC."""
        if len(self.layout.picture) < FULL_DATE_LENGTH:
            return self.days()
        return f"{self.days()}\n      + {_seconds_past_midnight(self.column)} / {SECONDS_PER_DAY}"


def date_value(column: Column, measure: Callable[[WrittenDate], str] = WrittenDate.instant) -> str:
    """The cell's measure, NULL if it is missing, and an error if it is written in another way."""
    column.refuse_rare_spellings("dates", "Write them like 2024-01-31 09:00, and fit again.")
    failure = column.failure("holds no ISO date")
    layouts = [_ISO, _ISO_MONTH, _COMPACT]
    if column.type.period == "yyyymm":
        layouts.append(_COMPACT_MONTH)
    for start in _STARTS_BY_ORDER.get(column.type.date_order or "", []):
        layouts += [_Layout(picture=f"{start}-{year}", marks="/.-") for year in ("yyyy", "yy")]
    branches = [*column.own_marks(), column.usual_marks()]
    for layout in layouts:
        value = measure(WrittenDate(column, layout))
        # A CASE of its own, so that no engine casts a field before the layout is known.
        checked = first_that_applies([(_is_in_range(column, layout), value)], otherwise=failure)
        branches.append((_has_layout(column, layout), checked))
    return first_that_applies(branches, otherwise=failure)


def _has_layout(column: Column, layout: _Layout) -> str:
    """Whether the cell has marks just where the picture has them, and digits everywhere else."""
    text = column.lowered
    pattern = re.sub("[ymd]", "_", layout.picture)
    if not layout.marks:
        # A column of whole numbers may be stored as one of decimals.
        decimals = column.dialect.substring(text, len(pattern) + 2)
        is_whole = f"{text} LIKE '{pattern}.0%' AND {_holds_only(column, decimals, '0')}"
        has_shape = f"{text} LIKE '{pattern}' OR {is_whole}"
    elif len(pattern) == FULL_DATE_LENGTH:
        has_shape = f"({_is_like(text, f'{pattern}%', layout.marks)}) AND {_ends_well(column)}"
    else:
        has_shape = _is_like(text, pattern, layout.marks)
    fields = [_field_text(column, field) for field in re.finditer("[ymd]+", layout.picture)]
    are_digits = [_holds_only(column, field, DIGITS) for field in fields]
    return " AND ".join([f"({has_shape})", *are_digits])


def _is_like(text: str, pattern: str, marks: str) -> str:
    return " OR ".join(f"{text} LIKE '{pattern.replace('-', mark)}'" for mark in marks)


def _holds_only(column: Column, text: str, characters: str) -> str:
    return f"COALESCE({column.dialect.skip(text, characters)}, '') = ''"


def _ends_well(column: Column) -> str:
    """Whether a full date is followed by nothing, or by a time with any seconds and zone."""
    dialect = column.dialect
    text = column.lowered
    date = "_" * FULL_DATE_LENGTH
    hour = dialect.substring(text, _HOUR_START, 2)
    minute = dialect.substring(text, _MINUTE_START, 2)
    zone = dialect.skip(_after_minute(column), f"{DIGITS}:.")
    offset = dialect.skip(zone, _ZONE_LETTERS)
    has_time = [
        f"({_is_like(text, f'{date}-__:__%', ' t')})",
        _holds_only(column, hour, DIGITS),
        _holds_only(column, minute, DIGITS),
        _holds_only(column, offset, f"{DIGITS}:+-"),
        f"(COALESCE({offset}, '') = '' OR {_is_like(offset, '-__%', '+-')})",
    ]
    return f"({text} LIKE '{date}' OR {' AND '.join(has_time)})"


def _after_minute(column: Column) -> str:
    return column.dialect.substring(column.lowered, _MINUTE_START + 2)


def _field_text(column: Column, field: re.Match[str]) -> str:
    """The cell's text at the place of one of the picture's fields."""
    start = field.start() + 1
    return column.dialect.substring(column.text, start, len(field[0]))


def _field(column: Column, layout: _Layout, letter: str) -> str:
    """The year, month or day. A year of two digits is from 1950 to 2049."""
    field = re.search(f"{letter}+", layout.picture)
    if field is None:
        return "1"
    value = column.dialect.double(_field_text(column, field))
    return f"({value} + 2000 - 100 * FLOOR({value} / 50))" if field[0] == "yy" else value


def _is_in_range(column: Column, layout: _Layout) -> str:
    month = _field(column, layout, "m")
    day = _field(column, layout, "d")
    return f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31"


def _digits(column: Column, text: str, start: int, length: int = 2) -> str:
    """The number at a place in some text, counting from 1."""
    return column.dialect.double(column.dialect.substring(text, start, length))


def _days_since_1970(written_year: str, written_month: str, day: str) -> str:
    """The month may be 13, for the next year's January."""
    # Years start in March, which puts leap days last. Then every five months have 153 days.
    before_march = f"FLOOR((14 - {written_month}) / 12)"
    year = f"({written_year} - {before_march})"
    month = f"({written_month} - 3 + 12 * {before_march})"
    days_before_year = f"FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    days_before_month = f"FLOOR((153 * {month} + 2) / 5)"
    return f"{days_before_year} + {days_before_month} + {day} - {UNIX_EPOCH}"


def _seconds_past_midnight(column: Column) -> str:
    """The time that follows a full date, in UTC: 09:00, perhaps :30.5, and perhaps Z or +05:30."""
    dialect = column.dialect
    text = column.lowered
    hour = _digits(column, text, start=_HOUR_START)
    minute = _digits(column, text, start=_MINUTE_START)

    after_minute = _after_minute(column)
    zone = dialect.skip(after_minute, f"{DIGITS}:.")
    seconds_length = dialect.write("LENGTH({0}) - LENGTH({1}) - 1", after_minute, zone)
    seconds_text = dialect.substring(after_minute, 2, seconds_length)
    second = f"CASE WHEN {after_minute} LIKE ':%' THEN {dialect.double(seconds_text)} ELSE 0 END"

    # Such as +053000: a sign, then hours, minutes and seconds. It is all zeros where there is none.
    offset = dialect.write("REPLACE({0}, ':', '') || '0000000'", dialect.skip(zone, _ZONE_LETTERS))
    parts = [_digits(column, offset, start) for start in (2, 4, 6)]
    sign = f"CASE WHEN {offset} LIKE '-%' THEN -1 ELSE 1 END"
    utc = f"{_in_seconds(hour, minute, second)} - {sign} * {_in_seconds(*parts)}"
    return f"CASE WHEN {text} LIKE '%:%' THEN {utc} ELSE 0e0 END"


def _in_seconds(hours: str, minutes: str, seconds: str) -> str:
    return f"(3600 * {hours} + 60 * {minutes} + {seconds})"
