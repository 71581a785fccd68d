"""A block's shifted cross-products with NumPy alone, for jobs that end sooner than numba loads."""

from collections.abc import Callable

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble, Numbers

SIGNIFICAND_BITS = 53
SLICE_BITS = 22  # a product of two slices leaves nine bits of a float64 to spare
SLICE_ROWS = 2 ** (SIGNIFICAND_BITS - 2 * SLICE_BITS)  # so many such products still sum exactly


def shifted_sums(block: Block, origin: Floats, fold_count: int, *, precise: bool) -> list[Numbers]:
    """For each fold, ZᵀZ with Z = √weights · [columns − origin, 1]."""
    shifted = _shifted_precisely(block, origin) if precise else _shifted(block, origin)
    if block.folds is None:
        return [_square(shifted)]
    fold_rows = (np.flatnonzero(block.folds == fold) for fold in range(fold_count))
    return [_square(_rows_of(shifted, rows)) for rows in fold_rows]


def _rows_of(table: Numbers, rows: Integers) -> Numbers:
    """Column by column, which is much the quicker way for a table in Fortran's order."""
    if isinstance(table, DoubleDouble):
        return table[rows]
    return table.T.take(rows, axis=1).T


def _shifted(block: Block, origin: Floats) -> Floats:
    """Z, with each column contiguous, since NumPy is slow along short rows."""
    columns = np.empty((len(origin) + 1, len(block)))
    write_shifted(block, origin, out=columns[:-1])
    columns[-1] = 1.0
    if block.weights is not None:
        columns *= np.sqrt(block.weights)
    return columns.T


def write_shifted(block: Block, origin: Floats, out: Floats) -> None:
    """Fill `out`, which is columns × rows, with the block's columns less their origin."""
    features = block.features()
    count = features.shape[1]
    np.subtract(features.T, origin[:count, None], out=out[:count])
    np.subtract(block.targets.T, origin[count:, None], out=out[count:])


def _shifted_precisely(block: Block, origin: Floats) -> DoubleDouble:
    """Z, in double-double."""
    table = np.column_stack([block.features(), block.targets, np.ones(len(block))])
    return shifted_exactly(table, np.append(origin, 0.0), block.weights)


def shifted_exactly(columns: Floats, origin: Floats, weights: Floats | None) -> DoubleDouble:
    """√weights · (columns − origin), with what rounding takes from it."""
    shifted = DoubleDouble.of(np.asarray(columns, np.float64)) - origin
    return shifted if weights is None else shifted * np.sqrt(weights)[:, None]


def _square(table: Numbers) -> Numbers:
    """tableᵀ table, in the table's own precision."""
    if isinstance(table, DoubleDouble):
        return _precise_square(table)
    return table.T @ table


def _precise_square(table: DoubleDouble) -> DoubleDouble:
    """Square by ordinary matrix products, which are exact on slices with short significands."""
    count, width = table.high.shape
    square = DoubleDouble.zeros(width, width)
    for start in range(0, count, SLICE_ROWS):
        top, middle, bottom = _slices(table[start : start + SLICE_ROWS])
        rest = middle + bottom
        mixed = top.T @ middle
        tiny = top.T @ bottom
        smaller_terms = DoubleDouble(high=mixed + mixed.T, low=tiny + tiny.T + rest.T @ rest)
        square = (square + smaller_terms if start else smaller_terms) + top.T @ top
    return square


def precise_product(
    left: DoubleDouble,
    right: DoubleDouble,
    multiply: Callable[[Floats, Floats], Floats] = lambda left, right: left.T @ right,
    ceilings: Callable[[Floats], Floats] | None = None,
) -> DoubleDouble:
    """leftᵀ right, or what else `multiply` sums over the rows, which number SLICE_ROWS at most.

    `ceilings` stands in for `_ceilings`, for arrays that are not NumPy's.
    """
    top, middle, bottom = _slices(left, ceilings)
    other_top, other_middle, other_bottom = (
        (top, middle, bottom) if right is left else _slices(right, ceilings)
    )
    mixed = multiply(top, other_middle) + multiply(middle, other_top)
    tiny = multiply(top, other_bottom) + multiply(bottom, other_top)
    tiny += multiply(middle + bottom, other_middle + other_bottom)
    return DoubleDouble(high=mixed, low=tiny) + multiply(top, other_top)


def _ceilings(rows: Floats) -> Floats:
    """The least power of two above each column."""
    _, exponents = np.frexp(np.abs(rows).max(axis=0))
    return np.ldexp(1.0, exponents)


def _slices(
    rows: DoubleDouble, ceilings: Callable[[Floats], Floats] | None = None
) -> tuple[Floats, Floats, Floats]:
    """Three arrays that sum to the rows: each column's first SLICE_BITS, its next, and the rest."""
    ceiling = (ceilings or _ceilings)(rows.high)
    top = _to_multiple(rows.high, ceiling * 2.0**-SLICE_BITS)
    below_top = rows.high - top
    middle = _to_multiple(below_top, ceiling * 4.0**-SLICE_BITS)
    bottom = (below_top - middle) + rows.low
    return top, middle, bottom


def _to_multiple(values: Floats, unit: Floats) -> Floats:
    """Round to a multiple of a power of two, by adding a number whose last bit is worth that."""
    rounder = unit * (1.5 * 2.0 ** (SIGNIFICAND_BITS - 1))
    return (values + rounder) - rounder
