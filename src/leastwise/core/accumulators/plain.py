"""A block's shifted cross-products with NumPy alone, for jobs that end sooner than numba loads."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble, Numbers

SLICE_BITS = 22
SLICE_ROWS = 2 ** (53 - 2 * SLICE_BITS)  # so many products of two slices still sum exactly


def shifted_sums(block: Block, origin: Floats, fold_count: int, precise: bool) -> list[Numbers]:
    """For each part, ZᵀZ with Z = √weights · [columns − origin, 1]."""
    table = np.column_stack([block.features(), block.targets, np.ones(len(block))])
    shifted: Numbers = (DoubleDouble.of(table) if precise else table) - np.append(origin, 0.0)
    if block.weights is not None:
        shifted = shifted * np.sqrt(block.weights)[:, None]
    pieces = (
        [shifted] if block.folds is None else [shifted[block.folds == k] for k in range(fold_count)]
    )
    return [_precise_square(piece) if precise else piece.T @ piece for piece in pieces]


def _precise_square(table: DoubleDouble) -> DoubleDouble:
    """Cut each column into short-mantissa slices, whose products an ordinary matrix product gets exactly."""
    count, width = table.high.shape
    square = DoubleDouble.zeros(width, width)
    for start in range(0, count, SLICE_ROWS):
        rows = table[start : start + SLICE_ROWS]
        ceiling = np.ldexp(1.0, np.frexp(np.abs(rows.high).max(axis=0))[1])
        top = _to_multiple(rows.high, ceiling * 2.0**-SLICE_BITS)
        middle = _to_multiple(rows.high - top, ceiling * 4.0**-SLICE_BITS)
        bottom = (rows.high - top - middle) + rows.low
        mixed, tiny, rest = top.T @ middle, top.T @ bottom, middle + bottom
        square = square + top.T @ top + DoubleDouble(mixed + mixed.T, tiny + tiny.T + rest.T @ rest)
    return square


def _to_multiple(values: Floats, unit: Floats) -> Floats:
    magnet = unit * (1.5 * 2.0**52)
    return (values + magnet) - magnet
