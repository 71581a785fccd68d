"""How long a period is, judged from the training table's times, and how many lie between rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.derived.date_parts import seconds, weekdays, whole_days, whole_months
from leastwise.design.derived.definitions import Period, PeriodUnit

COMMON_SHARE = 0.1  # of the steps between times: a shorter step than so many have is a stray
EVEN_SHARE = 0.8  # of the steps must be whole periods, or else the times are uneven
SLACK = 0.1  # of a period, for a month written as 2000.08, or a clock that is a second late
SIZE_DIGITS = 6  # so that a step of 0.1 is not called 0.09999999999999998
SHORTEST_MONTH = 28  # days
MONTH_END_SPREAD = 3  # days: a month's last is from the 28th to the 31st
SATURDAY = 5
LONGEST_HOLIDAY = 3  # weekdays in a row, as from Christmas Eve to Boxing Day

_LARGER_UNITS: dict[PeriodUnit, dict[int, str]] = {
    "month": {12: "year", 3: "quarter"},
    "day": {7: "week"},
    "second": {3_600: "hour", 60: "minute"},
}


class Times(NamedTuple):
    """The times of some rows, sorted by the unit of the panel and then by time."""

    instants: Floats  # numbers or, for dates, days since 1970-01-01 in UTC
    on_own_clock: Floats | None  # for dates
    follows: Mask  # for each row but the first, whether it is of the same unit as the one before

    def steps(self, unit: PeriodUnit) -> Floats:
        """From each row to the next of its own unit."""
        return np.diff(self.positions(unit))[self.follows]

    def positions(self, unit: PeriodUnit) -> Floats:
        """Each time, counted in this unit. Hours pass evenly in UTC, and days on the own clock."""
        dates = self.instants if self.on_own_clock is None else self.on_own_clock
        match unit:
            case "number":
                return self.instants
            case "second":
                return seconds(self.instants)
            case "day":
                return whole_days(dates)
            case "month":
                return whole_months(dates)
            case "trading day":
                return _trading_days(dates)
            case "time":
                return np.unique(self.instants, return_inverse=True)[1]
            case "row":
                return np.cumsum(np.diff(self.instants, prepend=-np.inf) != 0)


def _trading_days(dates: Floats) -> Floats:
    """A count of weekdays that passes over holidays: short runs of them that no row has."""
    days, places = np.unique(whole_days(dates), return_inverse=True)
    calendar = days.astype("M8[D]")
    closed = np.busday_count(calendar[:-1] + 1, calendar[1:])
    steps = np.where(closed <= LONGEST_HOLIDAY, 1, closed + 1)
    return np.cumsum(np.append(0, steps))[places]


def periods_between(times: Times, period: Period) -> Floats:
    """From each row to the next, and infinite from one unit to another."""
    periods = np.diff(times.positions(period.unit)) / period.size
    periods = np.where(_are_whole(periods), np.round(periods), periods)
    return np.where(times.follows, periods, np.inf)


def _are_whole(periods: Floats) -> Mask:
    nearest = np.round(periods)
    return (np.abs(periods - nearest) <= SLACK) & (nearest > 0)


def infer_period(times: Times) -> Period:
    """The longest that the steps within units are whole numbers of. No time may be repeated."""
    if not times.follows.any():
        return Period("row")
    for unit in _likely_units(times):
        if size := _even_step(times.steps(unit)):
            is_daily = unit == "day" and size == 1
            if is_daily and _skip_weekends(times):
                return Period("trading day")
            return Period(unit, size)
    # Where the units share their uneven times, as in the waves of a survey, one can be missed.
    share_times = np.median(times.steps("time")) == 1
    return Period("time" if share_times else "row")


def _likely_units(times: Times) -> Iterator[PeriodUnit]:
    if times.on_own_clock is None:
        yield "number"
        return
    if not _go_by_days(times):
        yield "month"
    yield "day"
    yield "second"


def _go_by_days(times: Times) -> bool:
    """Whether the dates drift through the month at a fixed pace, as every 30 days."""
    steps = times.steps("day")
    if not SHORTEST_MONTH <= np.gcd.reduce(steps) < 12 * SHORTEST_MONTH:
        return False
    month_starts = times.positions("month").astype("M8[M]").astype("M8[D]").astype(np.int64)
    return bool(np.ptp(times.positions("day") - month_starts) > MONTH_END_SPREAD)


def _even_step(steps: Floats) -> float | None:
    """The shortest common step, if most of the others are multiples of it."""
    if not steps.all():  # two rows fall within one of these units
        return None
    shortest = np.quantile(steps, COMMON_SHARE, method="inverted_cdf")
    alike = steps[(steps >= shortest) & (steps <= shortest * (1 + 2 * SLACK))]
    size = float(f"{_typical(alike):.{SIZE_DIGITS}g}")
    return size if _are_whole(steps / size).mean() >= EVEN_SHARE else None


def _typical(steps: Floats) -> float:
    """Of whole steps, the middle one. Others have been rounded, which their mean undoes."""
    if (steps % 1 == 0).all():
        return float(np.quantile(steps, 0.5, method="inverted_cdf"))
    return float(steps.mean())


def _skip_weekends(times: Times) -> bool:
    """Whether the dates span a weekend, and none of them falls on one."""
    dates = times.on_own_clock
    assert dates is not None
    return bool(weekdays(dates).max() < SATURDAY and np.ptp(dates) > SATURDAY)


def length_in_words(period: Period) -> str:
    """Such as "1 quarter" or "15 minutes". A plain number has no unit."""
    size = period.size
    unit: str = period.unit
    if unit == "number":
        return f"{size:g}"
    for factor, larger in _LARGER_UNITS.get(period.unit, {}).items():
        if size % factor == 0:
            size /= factor
            unit = larger
            break
    return f"{size:g} {unit}" if size == 1 else f"{size:g} {unit}s"
