"""That saved fits have keys that can be read, and a possible figure for each fit."""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.fits_result import Shortfall
from leastwise.saving.derived import restore_derived
from leastwise.saving.packed import FLOAT, floats_of
from leastwise.saving.schemas import fits as schema
from leastwise.saving.validation.model import validate_design, validate_row_counts
from leastwise.saving.validation.rules import (
    LARGEST_FLOAT,
    require,
    require_between,
    require_counts,
    require_distinct,
    require_length,
    require_not_negative,
    require_positive,
)
from leastwise.solvers.stacks.factors import multiples_of
from leastwise.support.wording import quoted

EVERY_SHORTFALL = sum(Shortfall)  # each is a bit of its own


def validate_fits(fits: schema.Fits) -> None:
    validate_design(fits.design)
    has_instruments = fits.design.endogenous or fits.design.instruments
    require(not has_instruments, "there are instruments, which many fits cannot have")
    validate_row_counts(fits.row_counts)
    require(0 < fits.confidence < 1, "`confidence` is not between 0 and 1")
    require_not_negative("ridge_strength", [fits.ridge_strength])
    require_positive("count", fits.count)
    _validate_keys(fits)
    _validate_figures(fits)
    require(fits.factors or fits.windows, "it needs `factors` or `windows`")
    if fits.factors:
        _validate_factors(fits.factors, fits.count, slopes=len(fits.design.slots))
    if fits.windows:
        _validate_windows(fits.windows, fits.count)


def _validate_keys(fits: schema.Fits) -> None:
    require_distinct("by", fits.by)
    require(fits.by or (fits.windows and fits.count == 1), "there are groups, but `by` is empty")
    for column in fits.by:
        require(column in fits.design.readings, f"`readings` lacks {quoted(column)}")
    require(fits.lags_by in ((), fits.by), "`lags_by` is not `by`")
    if derived := fits.design.derived:
        restored = restore_derived(derived, fits.design.encoding)
        bounding_columns = fits.lags_by if restored.looks_back else ()
        for column in bounding_columns:
            is_known = column in restored.sources or column in restored.definitions
            require(is_known, f"lags stay within {quoted(column)}, which `derived` lacks")
    require_length("keys", fits.keys, len(fits.by))
    for names in fits.keys:
        require(names.count("\n") + 1 == fits.count, "`keys` does not have a line for each fit")


def _validate_figures(fits: schema.Fits) -> None:
    count = fits.count
    _validate_integers("rows", fits.rows, schema.ROWS_TYPE, count, high=fits.row_counts["used"])
    _validate_integers(
        "shortfalls", fits.shortfalls, schema.SHORTFALLS_TYPE, count, high=EVERY_SHORTFALL
    )
    cells = count * (len(fits.design.slots) + fits.design.intercept)
    _validate_floats("coefficients", fits.coefficients, cells)
    require_length("empty", fits.empty, math.ceil(cells / 8))  # a bit for each
    if fits.std_errors is not None:
        _validate_floats("std_errors", fits.std_errors, cells, low=0)
    _validate_floats("degrees_of_freedom", fits.degrees_of_freedom, count)
    _validate_floats("r_squared", fits.r_squared, count, high=1)
    _validate_floats("residual_std_error", fits.residual_std_error, count, low=0)


def _validate_factors(factors: schema.Factors, count: int, slopes: int) -> None:
    weights = _validate_floats("factors.weights", factors.weights, count, low=0)
    require(not (weights == 0).any(), "`factors.weights` holds a zero")
    _validate_floats("factors.centres", factors.centres, count * slopes)
    _validate_floats("factors.inverses", factors.inverses, count * slopes, low=0)
    _validate_floats("factors.multiples", factors.multiples, count * multiples_of(slopes).start)
    require_length("factors.input_precision", factors.input_precision, slopes)
    require_between("factors.input_precision", factors.input_precision, 0, 1)


def _validate_windows(windows: schema.Windows, count: int) -> None:
    has_one_reach = (windows.window is None) != (windows.half_life is None)
    require(has_one_reach, "`windows` needs one of `window` and `half_life`")
    require_counts("windows.min_rows", [windows.min_rows])
    of_time = (windows.time, windows.time_reading, windows.last_times)
    require(len({part is None for part in of_time}) == 1, "`windows` has only part of its time")
    if windows.time_reading and windows.last_times is not None:
        require(windows.time_reading.kind != "category", "the time is read as a category")
        _validate_floats("windows.last_times", windows.last_times, count)


def _validate_integers(field: str, saved: bytes, dtype: str, count: int, high: int) -> None:
    require_length(field, saved, count * np.dtype(dtype).itemsize)
    entries = np.frombuffer(saved, dtype)
    require_between(field, [int(entries.min()), int(entries.max())], 0, high)


def _validate_floats(
    field: str, saved: bytes, count: int, low: float = -LARGEST_FLOAT, high: float = LARGEST_FLOAT
) -> Floats:
    """NaN is an empty figure, and passes any range."""
    require_length(field, saved, count * FLOAT.itemsize)
    figures = floats_of(saved)
    outside = figures[(figures < low) | (figures > high)]
    require_between(field, outside[:1].tolist(), low, high)
    return figures
