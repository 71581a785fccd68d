"""A column of dates in SQL, as days since 1970-01-01 UTC.

It is arithmetic on the date's text, since the engines have no date function in common, and since
the same SQL must serve whether dates are stored as dates, as text or as numbers like 20240131.
"""

from typing import NamedTuple

from leastwise.export.sql.column import Column
from leastwise.export.sql.dialects import first_that_applies
from leastwise.export.sql.numbers import DIGITS
from leastwise.tables.cells.dates import SECONDS_PER_DAY

UNIX_EPOCH = 719469  # the day count in `_days_since_1970` that 1 January 1970 has

FULL_DATE_LENGTH = len("1970-01-01")
_CLOCK = "___:__%"  # a pattern for LIKE: a space or a T, the hour, the minute and any more
_ZONE_LETTERS = " zutcgm"  # of Z, UTC and GMT


class _Layout(NamedTuple):
    """A way to write dates, with the fields at fixed places."""

    picture: str  # such as yyyy-mm-dd. With no dd, it is the first of the month
    marks: str  # each of which may stand for the picture's hyphens


_ISO = _Layout(picture="yyyy-mm-dd", marks="/.-")
_ISO_MONTH = _Layout(picture="yyyy-mm", marks="/m-")
_COMPACT = _Layout(picture="yyyymmdd", marks="")
_COMPACT_MONTH = _Layout(picture="yyyymm", marks="")
_BY_ORDER = {
    "dmy": _Layout(picture="dd-mm-yyyy", marks="/.-"),
    "mdy": _Layout(picture="mm-dd-yyyy", marks="/.-"),
}


def date_value(column: Column) -> str:
    """The cell's date, NULL if it is missing, and an error if it is written in some other way."""
    layouts = [_ISO, _ISO_MONTH, _COMPACT]
    if column.type.period == "yyyymm":
        layouts.append(_COMPACT_MONTH)
    if column.type.date_order in _BY_ORDER:
        layouts.append(_BY_ORDER[column.type.date_order])
    branches = [*column.own_marks(), column.usual_marks()]
    for layout in layouts:
        days = _days_since_1970(column, layout)
        if len(layout.picture) == FULL_DATE_LENGTH:
            days += f"\n      + {_seconds_past_midnight(column)} / {SECONDS_PER_DAY}"
        branches.append((_has_layout(column, layout), days))
    return first_that_applies(branches, otherwise=column.failure("holds no ISO date"))


def _has_layout(column: Column, layout: _Layout) -> str:
    text = column.lowered
    pattern = "".join("-" if symbol == "-" else "_" for symbol in layout.picture)
    shapes = [pattern.replace("-", mark) for mark in layout.marks]
    characters = DIGITS + layout.marks
    if not layout.marks:
        # A column of whole numbers may be stored as one of decimals.
        decimals = column.dialect.skip(text, DIGITS)
        whole = f"({text} LIKE '{pattern}' AND COALESCE({decimals}, '') = '')"
        return f"{whole} OR ({text} LIKE '{pattern}.0%' AND {decimals} LIKE '.0%')"
    if len(layout.picture) == FULL_DATE_LENGTH:
        shapes += [shape + _CLOCK for shape in shapes]
        characters = f"{_ZONE_LETTERS}:+{characters}"
    has_shape = " OR ".join(f"{text} LIKE '{shape}'" for shape in shapes)
    return f"({has_shape}) AND COALESCE({column.dialect.skip(text, characters)}, '') = ''"


def _digits(column: Column, text: str, start: int, length: int = 2) -> str:
    """The number at a place in some text, counting from 1."""
    return column.dialect.double(column.dialect.write("SUBSTR({0}, {1}, {2})", text, start, length))


def _days_since_1970(column: Column, layout: _Layout) -> str:
    def field(letters: str) -> str:
        return _digits(column, column.text, layout.picture.index(letters) + 1, len(letters))

    day = field("dd") if "dd" in layout.picture else "1"
    # Years start in March, which puts leap days last. Then every five months have 153 days.
    before_march = f"FLOOR((14 - {field('mm')}) / 12)"
    year = f"({field('yyyy')} - {before_march})"
    month = f"({field('mm')} - 3 + 12 * {before_march})"
    days_before_year = f"FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    days_before_month = f"FLOOR((153 * {month} + 2) / 5)"
    return f"{days_before_year} + {days_before_month} + {day} - {UNIX_EPOCH}"


def _seconds_past_midnight(column: Column) -> str:
    """The time that follows a full date, in UTC: 09:00, perhaps :30.5, and perhaps Z or +05:30."""
    dialect = column.dialect
    text = column.lowered
    hour_start = FULL_DATE_LENGTH + 2
    hour = _digits(column, text, start=hour_start)
    minute = _digits(column, text, start=hour_start + len("09:"))

    after_minute = dialect.write("SUBSTR({0}, {1}, 99)", text, hour_start + len("09:00"))
    zone = dialect.skip(after_minute, f"{DIGITS}:.")
    seconds_length = dialect.write("LENGTH({0}) - LENGTH({1}) - 1", after_minute, zone)
    seconds_text = dialect.write("SUBSTR({0}, 2, {1})", after_minute, seconds_length)
    second = f"CASE WHEN {after_minute} LIKE ':%' THEN {dialect.double(seconds_text)} ELSE 0 END"

    # Such as +053000: a sign, then hours, minutes and seconds. It is all zeros where there is none.
    offset = dialect.write("REPLACE({0}, ':', '') || '0000000'", dialect.skip(zone, _ZONE_LETTERS))
    parts = [_digits(column, offset, start) for start in (2, 4, 6)]
    sign = f"CASE WHEN {offset} LIKE '-%' THEN -1 ELSE 1 END"
    utc = f"{_in_seconds(hour, minute, second)} - {sign} * {_in_seconds(*parts)}"
    return f"CASE WHEN {text} LIKE '%:%' THEN {utc} ELSE 0e0 END"


def _in_seconds(hours: str, minutes: str, seconds: str) -> str:
    return f"(3600 * {hours} + 60 * {minutes} + {seconds})"
