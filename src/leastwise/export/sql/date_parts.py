"""The year, month, weekday and hour of a date in SQL, on the clock that its text shows."""

from collections.abc import Callable

from leastwise.design.derived.date_parts import DATE_PARTS, FIRST_WEEKDAY
from leastwise.export.sql.column import Column
from leastwise.export.sql.dates import WrittenDate, date_value


def date_part(column: Column, function: str) -> str:
    """A number, or else the place of the level, from 0: January, Monday and midnight come first."""
    value = date_value(column, _PARTS[function.removesuffix("_number")])
    first = DATE_PARTS[function].first
    return f"({value} + {first})" if first else value


def _remainder(whole: str, divisor: int) -> str:
    """Engines differ in their remainders of doubles, and of negative numbers."""
    return f"({whole} - {divisor} * FLOOR({whole} / {divisor}))"


def _day(date: WrittenDate) -> str:
    """Since 1970. The hour 24 is in the day after."""
    return f"({date.days()} + FLOOR({date.hour()} / 24))"


def _months(date: WrittenDate) -> str:
    """Since January of the year 0."""
    is_next_month = f"{_day(date)} >= {date.start_of_next_month()}"
    last = f"CASE WHEN {is_next_month} THEN 0 ELSE -1 END"
    return f"(12 * {date.field('y')} + {date.field('m')} + {last})"


_PARTS: dict[str, Callable[[WrittenDate], str]] = {
    "year": lambda date: f"FLOOR({_months(date)} / 12)",
    "month": lambda date: _remainder(_months(date), 12),
    "weekday": lambda date: _remainder(f"({_day(date)} + {FIRST_WEEKDAY})", 7),
    "hour": lambda date: _remainder(date.hour(), 24),
}
