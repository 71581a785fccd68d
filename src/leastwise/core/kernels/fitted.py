"""Each row's fitted value by one fit or two, in one sweep of the columns, and the errors' sums."""

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.columns import (
    ColumnArrays,
    column_arguments,
    load_across,
    load_down,
    open_stretch,
    value_at,
)
from leastwise.core.kernels.compiling import SparseArrays, kernel, read_only, sparse_arguments
from leastwise.core.kernels.lanes import (
    FLOAT_BYTES,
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
from leastwise.core.sparse_columns import SparseColumns

STRETCH_ROWS = 1024  # long enough for the processor to fetch ahead, and the totals stay in cache


def by_one_fit(stored: Floats | SeparateColumns, slopes: Floats) -> Floats:
    """The columns times the slopes."""
    products = np.empty((1, stored.shape[0]))
    _multiply(column_arguments(stored, STRETCH_ROWS), read_only(slopes, np.float64), products)
    return products[0]


@kernel
def _multiply(columns: ColumnArrays, slopes: Floats, products: Floats) -> None:
    places = columns[2]
    for start in range(0, products.shape[1], STRETCH_ROWS):
        count = min(STRETCH_ROWS, products.shape[1] - start)
        in_registers = count - count % LANES
        open_stretch(columns, start, count)
        for row in range(start, start + count):
            products[0, np.uintp(row)] = 0.0
        for j in range(len(slopes)):
            place = places[j]
            slope = slopes[j]
            for row in range(0, in_registers, LANES):
                so_far = load(products, 0, start + row)
                store(products, 0, start + row, fma(load_down(place, row), splat(slope), so_far))
            for row in range(in_registers, count):
                value = value_at(place + row * FLOAT_BYTES, np.float64)
                products[0, start + row] = fma(value, slope, products[0, start + row])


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


def of_sparse(sparse: SparseColumns, slopes: Floats, own_fits: Integers | None = None) -> Floats:
    """What sparse columns add to each row by its own fit's slopes, or else by the first fit's."""
    totals = np.empty(sparse.row_count)
    fits = None if own_fits is None else read_only(own_fits, np.int64)
    _multiply_sparse(sparse_arguments(sparse), read_only(slopes, np.float64), fits, totals)
    return totals


@kernel
def _multiply_sparse(
    sparse: SparseArrays, slopes: Floats, own_fits: Integers | None, totals: Floats
) -> None:
    starts, columns, values = sparse
    for row in range(len(totals)):
        fit = np.uintp(0 if own_fits is None else own_fits[row])
        so_far = 0.0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            so_far += values[entry] * slopes[fit, np.uintp(columns[entry])]
        totals[row] = so_far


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
