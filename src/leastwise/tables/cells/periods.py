"""Periods that only their whole column shows to be dates, as the day on which each starts."""

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.tables.cells.dates import FIRST_COMPACT_DATE, LAST_COMPACT_DATE, compact_dates

# A whole number between these two may be a month, written like 201907.
FIRST_COMPACT_MONTH = FIRST_COMPACT_DATE // 100
LAST_COMPACT_MONTH = LAST_COMPACT_DATE // 100

# For polars, so in the syntax of Rust's regex crate.
_SEASON = r"^(?<start>(?:19|20)[0-9]{2}) ?[-/–] ?(?<end>[0-9]{2}|[0-9]{4})$"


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
