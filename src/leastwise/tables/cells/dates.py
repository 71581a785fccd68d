"""Dates in their usual spellings, as days since 1970-01-01."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats

ORDERS = ("dmy", "mdy", "ymd")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_MONTHS |= {f"q{quarter + 1}": 3 * quarter + 1 for quarter in range(4)}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
DATE_WORDS = "|".join([*_MONTHS, _WEEKDAYS])
_FIELD = r"[0-9]{1,4}|[a-z]{3,9}|q[1-4]"
_PARTS = (
    rf"^(?:(?:{_WEEKDAYS})[a-z]*\.?,? )?"
    rf"(?<a>{_FIELD})(?<mark>[-/., 年]{{1,2}})(?<b>{_FIELD})(?:[-/., 月]{{1,2}}(?<c>[0-9]{{1,4}}))?[.月日]?"
    r"(?:(?:t|,? +|,? at )(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-6][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_SPACED_OUT = {
    r"([0-9])(?:st|nd|rd|th)\b": "$1",
    r"^([0-9]{4})(q[1-4])$": "$1-$2",
    r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})$": "$1-$2-$3",
    r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])$": "$1-$2-$3",
    r"[\u00a0\u202f ]+": " ",
}


def parse_dates(lowered: pl.Series) -> dict[str, Floats]:
    """The days under each order of fields, with NaN for no date. A cell that shows its own order fits all."""
    for pattern, replacement in _SPACED_OUT.items():
        lowered = lowered.str.replace_all(pattern, replacement)
    fields = lowered.str.extract_groups(_PARTS).struct.unnest()
    if fields["a"].null_count() == len(fields):
        return dict.fromkeys(ORDERS, np.full(len(fields), np.nan))

    def numbers(name: str) -> Floats:
        return fields[name].str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()

    a, b, c = map(numbers, "abc")
    a_month, b_month = (
        fields[name].replace_strict(_MONTHS, default=None, return_dtype=pl.Float64).to_numpy()
        for name in "ab"
    )
    a_digits, b_digits, c_digits = (
        fields[name].str.len_chars().fill_null(0).to_numpy() for name in "abc"
    )
    a_year, b_year, c_year = _year(a, a_digits), _year(b, b_digits), _year(c, c_digits)
    has_day, month = c_digits > 0, np.fmax(b, b_month)
    spaced = (
        fields["mark"].str.contains(" ").fill_null(False).to_numpy()
    )  # "Jan 11" is a day, with no year
    month_year = np.where(spaced & (b_digits < 4), np.nan, b_year)
    evident: list[Any] = [
        (a_digits == 4) & ~np.isnan(a), _days(a, month, np.where(has_day, c, 1)),
        ~np.isnan(a_month), np.where(has_day, _days(c_year, a_month, b), _days(month_year, a_month, 1)),
        ~has_day, _days(np.where(b_digits == 4, b, np.nan), a, 1),
        ~np.isnan(b_month), _days(c_year, month, a),
    ]  # fmt: skip
    open_to_doubt = {
        "dmy": _days(c_year, b, a),
        "mdy": _days(c_year, a, b),
        "ymd": _days(a_year, b, c),
    }

    hour, half = np.nan_to_num(numbers("hour")), fields["half"].fill_null("").to_numpy()
    hour = np.where(half == "", np.where(hour <= 24, hour, np.nan), hour % 12 + 12 * (half == "pm"))
    zone = np.nan_to_num(numbers("zone"))
    minutes = np.nan_to_num(numbers("minute")) - np.copysign(
        np.nan_to_num(numbers("zone_minute")), zone
    )
    seconds = ((hour - zone) * 60 + minutes) * 60 + np.nan_to_num(numbers("second"))
    return {
        order: np.select(evident[::2], evident[1::2], days) + seconds / 86400
        for order, days in open_to_doubt.items()
    }


def compact_dates(numbers: Floats) -> Floats:
    """Days from numbers such as 20240131."""
    year = np.where(
        (numbers >= 19000101) & (numbers <= 20991231) & (numbers % 1 == 0), numbers // 10000, np.nan
    )
    return _days(year, numbers // 100 % 100, numbers % 100)


def native_days(dates: pl.Series) -> Floats:
    """Days from a column of dates or instants, split as for text so that both give the same float."""
    microseconds = dates.dt.epoch("us")
    return (microseconds // 86_400_000_000).to_numpy() + (
        microseconds % 86_400_000_000
    ).to_numpy() / 1e6 / 86400


def _year(number: Floats, digits: Floats) -> Floats:
    """Two digits stand for 1950 to 2049."""
    return np.select(
        [digits == 4, digits == 2], [number, number + np.where(number < 50, 2000, 1900)], np.nan
    )


def _days(year: Floats, month: Floats, day: Floats | int) -> Floats:
    is_valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = (
        np.where(is_valid, (year - 1970) * 12 + month - 1, 0)
        .astype(np.int64)
        .astype("datetime64[M]")
    )
    start, end = (
        (months + np.timedelta64(step, "M")).astype("datetime64[D]").astype(np.int64)
        for step in (0, 1)
    )
    return np.where(is_valid & (day <= end - start), start + day - 1, np.nan)
