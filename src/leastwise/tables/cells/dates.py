"""Dates in their usual spellings, as days since 1970-01-01. NaN stands for no date."""

from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# A whole number between these two may be a date, written like 20240131.
FIRST_COMPACT_DATE = 19000101
LAST_COMPACT_DATE = 20991231

SECONDS_PER_DAY = 86_400
MICROSECONDS_PER_DAY = 86_400_000_000

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name[:3], name[:4], name)
}
_MONTHS |= {"q1": 1, "q2": 4, "q3": 7, "q4": 10}  # a quarter stands for its first month
_MONTHS |= {"h1": 1, "h2": 7}  # and so does a half-year
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"

# The patterns below are for polars, so they are in the syntax of Rust's regex crate. They expect
# lower case.
DATE_WORDS = "|".join([*_MONTHS, _WEEKDAYS])

_WEEKDAY = rf"(?:{_WEEKDAYS})[a-z]*\.?,? "
_FIELD = r"[0-9]{1,4}|[a-z]{3,9}|q[1-4]|h[12]"  # a number, a month's name, a quarter or a half
_DATE = (
    rf"(?<first>{_FIELD})"
    r"(?<mark>[-/., 年]{1,2})"
    rf"(?<middle>{_FIELD})"
    r"(?:[-/., 月]{1,2}(?<last>[0-9]{1,4}))?"  # absent where only a month is meant
    r"[.月日]?"
)
_TIME = (
    r"(?:t|,? +|,? at )"  # what joins it to the date
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-6][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?"
    r"(?:(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?"  # the offset from UTC
)
_DATE_AND_TIME = rf"^(?:{_WEEKDAY})?{_DATE}(?:{_TIME})?$"
_ENDS_IN_OFFSET = r":.*[-+][0-9:]+$"

_YEAR = r"(?:18|19|20)[0-9]{2}"  # in a period's code, where other digits make some other code
_WEEK = rf"^(?<year>{_YEAR})[- ]?w(?<week>[0-9]{{1,2}})$"

# Applied first and in this order, so that one pattern serves every spelling.
_RESPELLINGS = {
    r"([0-9])(?:st|nd|rd|th)\b": "$1",  # 31st → 31
    r"^([0-9]{4})(q[1-4])$": "$1-$2",  # 2024q1 → 2024-q1
    rf"^({_YEAR})-?[kt]([1-4])$": "$1-q$2",  # 2024k1 and 2024t1, in other languages → 2024-q1
    rf"^({_YEAR})[- ]?[hs]([12])$": "$1-h$2",  # 2024h1, 2024-s1 → 2024-h1
    rf"^({_YEAR})(?:-?m([0-9])|[- ]?m([0-9]{{2}}))$": "$1-$2$3",  # 2024m01 → 2024-01, not 2000 m2
    rf"^({_YEAR})m([0-9]{{2}})d([0-9]{{2}})$": "$1-$2-$3",  # 2024m01d31 → 2024-01-31
    rf"^({_YEAR})([a-z]{{3}})$": "$1-$2",  # 2024jan → 2024-jan
    r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})$": "$1-$2-$3",  # 31jan2024 → 31-jan-2024
    r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])$": "$1-$2-$3",  # 20240131 → 2024-01-31
    r"[\u00a0\u202f ]+": " ",  # any run of spaces → one
}


class _Field(NamedTuple):
    """One of the three fields of a date, for every cell."""

    number: Floats  # NaN where it is a word, or absent
    length: Integers  # in characters; 0 where it is absent

    def as_year(self) -> Floats:
        """Four digits are a year as they stand, and two stand for 1950 to 2049."""
        century = np.where(self.number < 50, 2000, 1900)
        return np.select(
            [self.length == 4, self.length == 2], [self.number, self.number + century], np.nan
        )


def parse_dates(lowered: pl.Series) -> dict[DateOrder, Floats]:
    """The days under each order of the fields. A cell that shows its own order fits them all."""
    mondays = _mondays(lowered)
    pieces = _pieces(lowered)
    if pieces["first"].null_count() == len(pieces):
        return dict.fromkeys(ORDERS, mondays)
    time_of_day = _seconds_past_midnight(pieces) / SECONDS_PER_DAY
    return {
        order: np.fmax(days + time_of_day, mondays) for order, days in _whole_days(pieces).items()
    }


def parse_utc_offsets(lowered: pl.Series) -> Floats:
    """How many seconds each cell's clock is ahead of UTC: 0 unless it says."""
    if not lowered.str.contains(_ENDS_IN_OFFSET).any():  # one look spares most columns the parsing
        return np.zeros(len(lowered))
    return _minutes_ahead_of_utc(_pieces(lowered)) * 60


def compact_dates(numbers: Floats) -> Floats:
    """Days from numbers such as 20240131."""
    is_in_range = (numbers >= FIRST_COMPACT_DATE) & (numbers <= LAST_COMPACT_DATE)
    is_whole = numbers % 1 == 0
    year = np.where(is_in_range & is_whole, numbers // 10000, np.nan)
    return _days(year, month=numbers // 100 % 100, day=numbers % 100)


def native_days(dates: pl.Series) -> Floats:
    """Days from a column of dates or instants.

    Whole days and seconds are added as they are for text, so that both give the same float.
    """
    microseconds = dates.dt.epoch("us")
    whole_days = (microseconds // MICROSECONDS_PER_DAY).to_numpy()
    seconds = (microseconds % MICROSECONDS_PER_DAY).to_numpy() / 1e6
    return whole_days + seconds / SECONDS_PER_DAY


def _pieces(lowered: pl.Series) -> pl.DataFrame:
    return _respelled(lowered).str.extract_groups(_DATE_AND_TIME).struct.unnest()


def _respelled(lowered: pl.Series) -> pl.Series:
    if lowered.str.contains("|".join(_RESPELLINGS)).any():  # one look spares most columns them all
        for pattern, replacement in _RESPELLINGS.items():
            lowered = lowered.str.replace_all(pattern, replacement)
    return lowered


def _mondays(lowered: pl.Series) -> Floats:
    """Days from weeks such as 2024-w05. By ISO 8601, the first week holds 4 January."""
    if not lowered.str.contains(_WEEK).any():
        return np.full(len(lowered), np.nan)
    pieces = lowered.str.extract_groups(_WEEK).struct.unnest()
    year = _numbers(pieces["year"])
    week = _numbers(pieces["week"])
    fourth = _days(year, month=np.ones_like(year), day=4)
    days_since_monday = (fourth + 3) % 7  # 1970-01-01 was a Thursday
    monday = fourth - days_since_monday + 7 * (week - 1)
    return np.where((week >= 1) & (week <= 53), monday, np.nan)


def _whole_days(pieces: pl.DataFrame) -> dict[DateOrder, Floats]:
    first = _field(pieces["first"])
    middle = _field(pieces["middle"])
    last = _field(pieces["last"])
    first_as_name = _named_month(pieces["first"])
    middle_as_name = _named_month(pieces["middle"])
    middle_as_month = np.fmax(middle.number, middle_as_name)
    last_as_year = last.as_year()
    has_day = last.length > 0

    # "Jan-11" is a month of 2011, but "Jan 11" is a day, with no year.
    is_spaced = pieces["mark"].str.contains(" ").fill_null(False).to_numpy()
    year_after_name = np.where(is_spaced & (middle.length < 4), np.nan, middle.as_year())
    year_after_number = np.where(middle.length == 4, middle.number, np.nan)

    # Four spellings show their own order. The first that applies is taken.
    is_evident = [
        (first.length == 4) & ~np.isnan(first.number),  # 2024-01-31, 2024-01
        ~np.isnan(first_as_name),  # Jan 31, 2024; Jan 2024
        ~has_day,  # 01/2024
        ~np.isnan(middle_as_name),  # 31 Jan 2024
    ]
    evident_days = [
        _days(first.number, middle_as_month, day=np.where(has_day, last.number, 1)),
        np.where(
            has_day,
            _days(last_as_year, first_as_name, day=middle.number),
            _days(year_after_name, first_as_name, day=1),
        ),
        _days(year_after_number, month=first.number, day=1),
        _days(last_as_year, middle_as_month, day=first.number),
    ]
    otherwise: dict[DateOrder, Floats] = {
        "dmy": _days(last_as_year, month=middle.number, day=first.number),
        "mdy": _days(last_as_year, month=first.number, day=middle.number),
        "ymd": _days(first.as_year(), month=middle.number, day=last.number),
    }
    return {order: np.select(is_evident, evident_days, days) for order, days in otherwise.items()}


def _seconds_past_midnight(pieces: pl.DataFrame) -> Floats:
    """The time of day in UTC: 0 where there is none, and NaN where the hour is impossible."""

    def or_zero(name: str) -> Floats:
        return np.nan_to_num(_numbers(pieces[name]))

    written_hour = or_zero("hour")
    half = pieces["half"].fill_null("").to_numpy()
    on_24_hour_clock = np.where(written_hour <= 24, written_hour, np.nan)
    on_12_hour_clock = written_hour % 12 + np.where(half == "pm", 12, 0)
    hour = np.where(half == "", on_24_hour_clock, on_12_hour_clock)

    minutes = hour * 60 + or_zero("minute") - _minutes_ahead_of_utc(pieces)
    return minutes * 60 + or_zero("second")


def _minutes_ahead_of_utc(pieces: pl.DataFrame) -> Floats:
    hours = np.nan_to_num(_numbers(pieces["zone"]))
    minutes = np.nan_to_num(_numbers(pieces["zone_minute"]))
    return hours * 60 + np.copysign(minutes, hours)


def _field(cells: pl.Series) -> _Field:
    return _Field(number=_numbers(cells), length=cells.str.len_chars().fill_null(0).to_numpy())


def _numbers(cells: pl.Series) -> Floats:
    return cells.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()


def _named_month(cells: pl.Series) -> Floats:
    return cells.replace_strict(_MONTHS, default=None, return_dtype=pl.Float64).to_numpy()


def _days(year: Floats, month: Floats, day: Floats | int) -> Floats:
    """Days since 1970-01-01, or NaN where the calendar has no such day."""
    is_plausible = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months_since_1970 = np.where(is_plausible, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    start = _first_day(months_since_1970)
    month_length = _first_day(months_since_1970 + 1) - start
    return np.where(is_plausible & (day <= month_length), start + day - 1, np.nan)


def _first_day(months_since_1970: Integers) -> Integers:
    return months_since_1970.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
