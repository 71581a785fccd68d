"""Periods that only their whole column shows to be dates, as the day on which each starts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.tables.cells.dates import FIRST_COMPACT_DATE, LAST_COMPACT_DATE, compact_dates
from leastwise.tables.cells.name_hints import names_period

# A whole number between these two may be a month, written like 201907.
FIRST_COMPACT_MONTH = FIRST_COMPACT_DATE // 100
LAST_COMPACT_MONTH = LAST_COMPACT_DATE // 100

# The months from one row of a series to the next, if it is monthly or quarterly.
_SERIES_STEPS = (1, 3)

# For polars, so in the syntax of Rust's regex crate.
_SEASON = r"^(?<start>(?:19|20)[0-9]{2}) ?[-/–] ?(?<end>[0-9]{2}|[0-9]{4})$"


@dataclass(frozen=True, slots=True)
class Months:
    """What shows that numbers such as 201907 are months, since a price may have those digits."""

    seen: frozenset[int] = frozenset()  # counted from January 1970
    is_named: bool = False  # whether the column has the name of a date or a period

    @classmethod
    def of(cls, days: Floats, name: str) -> "Months":
        months = np.unique(days[~np.isnan(days)]).astype(int).astype("M8[D]").astype("M8[M]")
        return cls(seen=frozenset(months.astype(int).tolist()), is_named=names_period(name))

    def merge(self, later: "Months") -> "Months":
        return Months(seen=self.seen | later.seen, is_named=self.is_named or later.is_named)

    @property
    def are_likely(self) -> bool:
        """Whether the name says so, or most of the months follow on from another."""
        steps = np.diff(sorted(self.seen))
        in_series = int(np.isin(steps, _SERIES_STEPS).sum())
        return self.is_named or (in_series > 1 and 2 * in_series > len(steps))


def compact_months(numbers: Floats) -> Floats:
    """Days from numbers such as 201907."""
    return np.where(numbers % 1 == 0, compact_dates(numbers * 100 + 1), np.nan)


def parse_compact_months(cells: pl.Series) -> Floats:
    """Days from cells such as 201907. With a comma or a currency, those digits are an amount."""
    return compact_months(cells.cast(pl.Float64, strict=False).to_numpy())


def parse_seasons(cells: pl.Series) -> Floats:
    """1 January of the first year, from two years in a row, such as 2005/06 or 2005-2006."""
    if not cells.str.contains(_SEASON).any():
        return np.full(len(cells), np.nan)
    years = cells.str.extract_groups(_SEASON).struct.unnest().cast(pl.Float64)
    start = years["start"].to_numpy()
    end = years["end"].to_numpy()
    is_next_year = (end == start + 1) | (end == (start + 1) % 100)
    return np.where(is_next_year, compact_months(start * 100 + 1), np.nan)
