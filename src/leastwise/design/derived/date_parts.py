"""The parts of a date, from days since 1970-01-01 on the date's own clock."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.tables.cells.dates import SECONDS_PER_DAY
from leastwise.tables.cells.text import MISSING_NAME
from leastwise.tables.cells.values import Levels

SECONDS_PER_HOUR = 3_600
FIRST_YEAR = 1970
FIRST_WEEKDAY = 3  # 1970-01-01 was a Thursday, and Monday is 0
SECOND_DECIMALS = 4  # a count of days holds a time to about a microsecond, so 9:00 may fall short


def seconds(days: Floats) -> Floats:
    """Since 1970-01-01, without the rounding error of a fraction of a day."""
    return np.round(days * SECONDS_PER_DAY, SECOND_DECIMALS)


def whole_days(days: Floats) -> Integers:
    return (seconds(days) // SECONDS_PER_DAY).astype(np.int64)


def whole_months(days: Floats) -> Integers:
    """Since January 1970."""
    return whole_days(days).astype("M8[D]").astype("M8[M]").astype(np.int64)


def weekdays(days: Floats) -> Integers:
    """From 0 for Monday."""
    return (whole_days(days) + FIRST_WEEKDAY) % 7


def _years(days: Floats) -> Integers:
    return whole_months(days) // 12 + FIRST_YEAR


def _months(days: Floats) -> Integers:
    return whole_months(days) % 12


def _hours(days: Floats) -> Integers:
    return (seconds(days) % SECONDS_PER_DAY // SECONDS_PER_HOUR).astype(np.int64)


class DatePart(NamedTuple):
    of_days: Callable[[Floats], Integers]  # a number, or the place of a level
    levels: tuple[str, ...] = ()  # in calendar order; none for a number
    first: int = 0  # the number of January, Monday or midnight

    def numbers(self, days: Floats) -> Floats:
        is_missing = np.isnan(days)
        return np.where(is_missing, np.nan, self.of_days(np.nan_to_num(days)) + self.first)

    def category(self, days: Floats) -> Levels:
        codes = np.where(np.isnan(days), len(self.levels), self.of_days(np.nan_to_num(days)))
        return Levels(names=[*self.levels, MISSING_NAME], codes=codes)


_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_WEEKDAYS = "Mon Tue Wed Thu Fri Sat Sun"

DATE_PARTS = {
    "year": DatePart(_years),
    "month": DatePart(_months, levels=tuple(_MONTHS.split())),
    "weekday": DatePart(weekdays, levels=tuple(_WEEKDAYS.split())),
    "hour": DatePart(_hours, levels=tuple(map(str, range(24)))),
    "month_number": DatePart(_months, first=1),
    "weekday_number": DatePart(weekdays, first=1),  # as ISO 8601 counts
    "hour_number": DatePart(_hours),
}
