"""Many fits as frames: the keys, and then the figures, with null for an empty one."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.fits_result import FitsResult, Shortfall

KEY_SUFFIX = "_key"  # for a key that has the name of a term or a statistic
ERROR_SUFFIX = "_std_error"  # in the table that holds both estimates and errors
STATISTICS = ("rows", "r_squared", "residual_std_error", "note")

NOTES = {
    Shortfall.NO_ROWS: "no usable rows",
    Shortfall.TOO_FEW_ROWS: "too few rows",
    Shortfall.NO_SPARE_ROWS: "no rows to spare for standard errors",
    Shortfall.REDUNDANT: "a term is constant or collinear here",
    Shortfall.NO_LEVEL: "no rows at some level",
    Shortfall.NO_BASELINE: "no rows at a baseline level",
    Shortfall.CONSTANT_TARGET: "the target is constant here",
    Shortfall.OUT_OF_RANGE: "numbers too large or too small to square",
    Shortfall.NO_PLACE: "its time or its group is missing",
    Shortfall.WITHHELD: "hidden in the saved file, since it would give its rows away",
    Shortfall.ERRORS_WITHHELD: "the saved file hides its errors",
}


def coefficient_frame(result: FitsResult) -> pl.DataFrame:
    return _beside_keys(result, _by_term(result.terms, result.coefficients))


def std_error_frame(result: FitsResult) -> pl.DataFrame:
    return _beside_keys(result, _by_term(result.terms, result.std_errors))


def statistics_frame(result: FitsResult) -> pl.DataFrame:
    return _beside_keys(result, _statistics(result))


def forecast_frame(result: FitsResult) -> pl.DataFrame:
    return _beside_keys(result, _forecasts(result))


def whole_table(result: FitsResult) -> pl.DataFrame:
    """The estimates, their errors, any forecasts and the statistics, as `--output` has them.

    A term keeps its name, so a later column with the same name gets underscores after it.
    """
    columns = _by_term(result.terms, result.coefficients)
    if result.std_error_kind is not None:
        columns += _by_term([term + ERROR_SUFFIX for term in result.terms], result.std_errors)
    columns += [*_forecasts(result), *_statistics(result)]
    names = _distinct([column.name for column in columns], taken=(), suffix="_")
    return _beside_keys(result, list(map(pl.Series.alias, columns, names)))


def _beside_keys(result: FitsResult, columns: list[pl.Series]) -> pl.DataFrame:
    """The keys and then these columns. A key that must be renamed is so in every frame."""
    taken = [*result.terms, *STATISTICS, *(column.name for column in columns)]
    names = _distinct(result.keys.columns, taken, KEY_SUFFIX)
    return pl.DataFrame([*map(pl.Series.alias, result.keys, names), *columns])


def figures(name: str, values: Floats) -> pl.Series:
    """A column of numbers, with null in place of NaN."""
    return pl.Series(name, values, dtype=pl.Float64, nan_to_null=True)


def _note_of(shortfall: int) -> str | None:
    """The reasons in words, or None if there are none."""
    return "; ".join(words for reason, words in NOTES.items() if shortfall & reason) or None


def _notes(shortfalls: Integers) -> pl.Series:
    possible = range(int(shortfalls.max(initial=0)) + 1)
    return pl.Series("note", list(map(_note_of, possible)), dtype=pl.String).gather(shortfalls)


def _statistics(result: FitsResult) -> list[pl.Series]:
    return [
        pl.Series("rows", result.rows.astype(np.int64, copy=False)),
        figures("r_squared", result.r_squared),
        figures("residual_std_error", result.residual_std_error),
        _notes(result.shortfalls),
    ]


def _forecasts(result: FitsResult) -> list[pl.Series]:
    return [] if result.windows is None else [figures("forecast", result.windows.forecasts)]


def _by_term(names: list[str], values: Floats) -> list[pl.Series]:
    return [figures(name, column) for name, column in zip(names, values.T, strict=True)]


def _distinct(names: list[str], taken: Iterable[str], suffix: str) -> list[str]:
    """The names, each with the suffix as often as it takes to be new."""
    used = set(taken)
    distinct = []
    for name in names:
        while name in used:
            name += suffix
        used.add(name)
        distinct.append(name)
    return distinct
