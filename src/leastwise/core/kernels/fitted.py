"""Each row's fitted value by two fits, in one sweep of the columns, and the errors' sums."""

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.columns import (
    ColumnArrays,
    column_arguments,
    load_across,
    open_stretch,
)
from leastwise.core.kernels.compiling import kernel, read_only
from leastwise.core.kernels.lanes import (
    LANES,
    aligned_zeros,
    fma,
    load,
    padded,
    splat,
    store,
    total,
)
from leastwise.core.separate_columns import SeparateColumns

STRETCH_ROWS = 1024  # long enough for the processor to fetch ahead, and the totals stay in cache


def by_first_and_own(
    stored: Floats | SeparateColumns, slopes: Floats, intercepts: Floats, own_fits: Integers
) -> tuple[Floats, Floats]:
    """Each row's value by the first fit, and by its own. `slopes` has a row for each fit."""
    count, width = stored.shape
    padded_slopes = aligned_zeros(len(slopes), padded(width))
    padded_slopes[:, :width] = slopes
    by_first = np.empty(count)
    by_own = np.empty(count)
    _predict(
        column_arguments(stored, STRETCH_ROWS),
        padded_slopes,
        read_only(intercepts, np.float64),
        read_only(own_fits, np.int64).view(np.uint64),
        aligned_zeros(STRETCH_ROWS, 2 * LANES),
        by_first,
        by_own,
    )
    return by_first, by_own


@kernel
def _predict(
    columns: ColumnArrays,
    slopes: Floats,
    intercepts: Floats,
    own_fits: Integers,
    totals: Floats,
    by_first: Floats,
    by_own: Floats,
) -> None:
    """`totals` is scratch space: zeros, with two registers for each row of a stretch."""
    places = columns[2]
    for start in range(0, len(own_fits), STRETCH_ROWS):
        count = min(STRETCH_ROWS, len(own_fits) - start)
        fits = own_fits[start:]
        open_stretch(columns, start, count)
        for j in range(0, slopes.shape[1], LANES):
            some = to_fixed_tuple(places[j:], LANES)
            first_slopes = load(slopes, 0, j)
            for row in range(count):
                values = load_across(some, row)
                own_slopes = load(slopes, fits[row], j)
                store(totals, row, 0, fma(values, first_slopes, load(totals, row, 0)))
                store(totals, row, LANES, fma(values, own_slopes, load(totals, row, LANES)))
        for row in range(count):
            at = np.uintp(start + row)
            by_first[at] = total(load(totals, row, 0)) + intercepts[0]
            by_own[at] = total(load(totals, row, LANES)) + intercepts[fits[row]]
            store(totals, row, 0, splat(0.0))
            store(totals, row, LANES, splat(0.0))


def absolute_errors(
    actual: Floats,
    fitted: Floats,
    held_out: Floats,
    weights: Floats | None,
    folds: Integers,
    fold_count: int,
) -> Floats:
    """Three rows of sums for each fold: Σ w, Σ w |actual − fitted| and Σ w |actual − held out|."""
    sums = np.zeros((3, fold_count))
    _add_errors(
        read_only(actual, np.float64),
        read_only(fitted, np.float64),
        read_only(held_out, np.float64),
        None if weights is None else read_only(weights, np.float64),
        read_only(folds, np.int16),
        sums,
    )
    return sums


@kernel
def _add_errors(
    actual: Floats,
    fitted: Floats,
    held_out: Floats,
    weights: Floats | None,
    folds: Integers,
    sums: Floats,
) -> None:
    for row in range(len(folds)):
        fold = np.uintp(folds[row])
        weight = 1.0 if weights is None else weights[row]
        sums[0, fold] += weight
        sums[1, fold] += weight * abs(actual[row] - fitted[row])
        sums[2, fold] += weight * abs(actual[row] - held_out[row])
