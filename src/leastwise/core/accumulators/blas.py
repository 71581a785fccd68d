"""A wide block's shifted cross-products by BLAS, whose threads all add to one matrix.

A panel of rows at a time is shifted into a buffer, and multiplied by itself there.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.symmetric_product import add_lower_square, mirror_lower

PANEL_ROWS = 768  # enough to repay waking BLAS's threads, and a multiple of its own steps
# Rows are summed in float32 in runs, each long enough to repay adding it to a float64 total.
RUN_ROWS_PER_COLUMN = 4

# Between these, a sum of squares in float32 has lost nothing to underflow or overflow.
SMALLEST_SINGLE = 1e-25
LARGEST_SINGLE = 1e35


def shifted_sums(block: Block, origin: Floats, fold_count: int, *, single: bool) -> list[Floats]:
    """For each fold, ZᵀZ with Z = √weights · [columns − origin, 1].

    With `single`, the products are taken in float32 if they lie within its range.
    """
    if block.folds is None:
        folds = [np.arange(len(block))]
    else:
        folds = [np.flatnonzero(block.folds == fold) for fold in range(fold_count)]
    if single:
        sums = [_single_sums(block, rows, origin) for rows in folds]
        if all(_is_within_single(block, origin, fold_sums) for fold_sums in sums):
            return sums
    return [_double_sums(block, rows, origin) for rows in folds]


def _double_sums(block: Block, rows: Integers, origin: Floats) -> Floats:
    sums = _lower_sums(block, rows, origin, np.float64)
    mirror_lower(sums)
    return sums


def _single_sums(block: Block, rows: Integers, origin: Floats) -> Floats:
    sums = np.zeros((block.width + 1, block.width + 1))
    run_rows = RUN_ROWS_PER_COLUMN * block.width
    for run in np.array_split(rows, max(1, math.ceil(len(rows) / run_rows))):
        sums += _lower_sums(block, run, origin, np.float32)
    mirror_lower(sums)
    return sums


def _is_within_single(block: Block, origin: Floats, sums: Floats) -> bool:
    """Whether each column's sum of squares is in float32's range, or is a constant's zero."""
    squares = sums.diagonal()
    if not (squares.max() < LARGEST_SINGLE and squares[-1] > SMALLEST_SINGLE):
        return False
    columns = [*block.dense.T, *block.targets.T]
    small = np.flatnonzero(squares < SMALLEST_SINGLE)
    return all((columns[j] == origin[j]).all() for j in small)


def _lower_sums(block: Block, rows: Integers, origin: Floats, dtype: DTypeLike) -> Floats:
    """The lower triangle of these rows' sums, in arithmetic of this dtype."""
    size = block.width + 1
    sums = np.zeros((size, size), dtype)
    memory = np.empty(min(len(rows), PANEL_ROWS) * size, dtype)
    for start in range(0, len(rows), PANEL_ROWS):
        chosen = rows[start : start + PANEL_ROWS]
        add_lower_square(sums, _panel(block, chosen, origin, memory[: len(chosen) * size]))
    return sums


def _panel(block: Block, rows: Integers, origin: Floats, memory: Floats) -> Floats:
    """These rows of Z. They lie in the memory as they were read, so that nothing is transposed."""
    are_consecutive = rows[-1] - rows[0] == len(rows) - 1
    chosen = slice(rows[0], rows[-1] + 1) if are_consecutive else rows
    features = block.dense[chosen]
    count = features.shape[1]
    row_stride, column_stride = np.abs(features.strides)
    panel = memory.reshape((len(rows), -1), order="F" if row_stride < column_stride else "C")
    # The origin is made of the block's own values, so it is exact in their dtype.
    feature_origin = origin[:count].astype(panel.dtype)
    np.subtract(features, feature_origin, out=panel[:, :count], dtype=panel.dtype)
    np.subtract(block.targets[chosen], origin[count:], out=panel[:, count:-1])
    panel[:, -1] = 1.0
    if block.weights is not None:
        panel *= np.sqrt(block.weights[chosen], dtype=np.float64).astype(panel.dtype)[:, None]
    return panel
