"""A block's shifted cross-products in one sweep of memory, whatever its layout and its folds.

A few rows at a time are shifted into a buffer that stays in cache, and multiplied by themselves
there. The buffer holds the dense columns, the targets and a column of ones, padded to a whole
number of registers. The sums have the sparse columns first, and the buffer's from `corner` on.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble, Numbers
from leastwise.core.kernels.buffering import (
    group_by_fold,
    shift_column,
    shift_columns,
    shift_rows,
    weigh_rows,
)
from leastwise.core.kernels.columns import ColumnArrays, column_arguments, fetch_ahead
from leastwise.core.kernels.compiling import SparseArrays, kernel, read_only, sparse_arguments, step
from leastwise.core.kernels.lanes import LANES, aligned_zeros, padded
from leastwise.core.kernels.sparse_products import add_sparse_products
from leastwise.core.kernels.tiles import add_band, add_precise_square
from leastwise.core.rows import fills_a_shared_matrix
from leastwise.core.separate_columns import SeparateColumns
from leastwise.parallel.threads import in_order, spare_threads

NO_FOLDS = read_only(np.empty(0, np.int16))
WHOLE = (0, 1)  # the share of a thread that works alone

# The buffer must be long enough to repay updating the sums, and short enough to stay in cache.
FEWEST_BUFFER_ROWS = 64
WIDE_BUFFER_ROWS = 128  # it has a row for each column, up to so many
ROWS_PER_MIXED_FOLD = 48  # folds whose rows alternate share the buffer, so each adds to it
MOST_MIXED_FOLDS = 8
GLANCE_ROWS = 16  # enough to tell whether folds alternate

MIRROR_ROWS = 16  # a band of so many rows stays in cache while it is transposed


def shifted_sums(block: Block, origin: Floats, fold_count: int, *, precise: Mask) -> list[Numbers]:
    """For each fold, ZᵀZ with Z = √weights · [columns − origin, 1]."""
    if block.stored.dtype not in (np.float64, np.float32):  # float features are not copied
        block = replace(block, dense=block.dense.astype(np.float64))
    size = block.width + 1
    corner = block.sparse_width
    padded_size = corner + padded(size - corner)
    shape = (fold_count, padded_size, padded_size)

    sums: Numbers
    if precise.all():
        sums = _precise_sums(block, origin, shape, np.ones(size - corner, bool))
    else:
        sums = _coarse_sums(block, origin, shape)
        if precise.any():
            sums = _refined(sums, block, origin, precise)
    return [sums[fold, :size, :size] for fold in range(fold_count)]


def _coarse_sums(block: Block, origin: Floats, shape: tuple[int, ...]) -> Floats:
    sums = aligned_zeros(*shape)
    if not fills_a_shared_matrix(block):
        _accumulator(block, origin, len(sums), with_lows=False)(sums, None, None, WHOLE)
        return sums
    from leastwise.core.accumulators import blas

    size = block.width + 1
    for fold, fold_sums in enumerate(blas.shifted_sums(block, origin, len(sums), single=False)):
        sums[fold, :size, :size] = fold_sums
    return sums


def _precise_sums(
    block: Block, origin: Floats, shape: tuple[int, ...], wanted: Mask
) -> DoubleDouble:
    """On wide data each thread reads every row, for its own rows of the sums. No bit changes."""
    sums = DoubleDouble.zeros(*shape)
    threads = spare_threads() if fills_a_shared_matrix(block) else 1

    def add_share(index: int) -> None:
        accumulate = _accumulator(block, origin, shape[0], with_lows=True)
        accumulate(sums.high, sums.low, wanted, (index, threads))

    if threads == 1:
        add_share(0)
    else:
        list(in_order((partial(add_share, index) for index in range(threads)), threads))
        _mirror_shared(sums.high, sums.low, wanted)
    return sums


def _refined(coarse: Floats, block: Block, origin: Floats, precise: Mask) -> DoubleDouble:
    """The sums, with those of the precise columns, the sparse ones and the ones summed again."""
    corner = block.sparse_width
    wanted = np.append(precise[corner:], True)
    strips = _precise_sums(block, origin, coarse.shape, wanted)
    columns = np.flatnonzero(np.append(np.ones(corner, bool), wanted))
    sums = DoubleDouble(coarse, np.zeros(coarse.shape))
    sums[:, columns] = strips[:, columns]
    sums[:, :, columns] = strips[:, :, columns]
    return sums


def _accumulator(
    block: Block, origin: Floats, fold_count: int, *, with_lows: bool
) -> Callable[[Floats, Floats | None, Mask | None, tuple[int, int]], None]:
    """`_accumulate`, given its scratch space and the block in the few types it is compiled for."""
    targets = read_only(block.targets, np.float64)
    weights = None if block.weights is None else read_only(block.weights, np.float64)
    folds = NO_FOLDS if block.folds is None else read_only(block.folds, np.int16)
    sparse = sparse_arguments(block.sparse) if block.sparse else None

    buffer_rows = _buffer_rows(block, fold_count)
    buffer_count = 2 if with_lows else 1
    stored_origin = origin[block.sparse_width :]
    buffers = aligned_zeros(buffer_count, 1 + buffer_rows, padded(len(stored_origin) + 1))
    buffers[0, 0, : len(stored_origin)] = stored_origin
    places = np.arange(buffer_rows + fold_count)
    stored = block.stored
    if isinstance(stored, SeparateColumns) or stored.strides[1] != stored.itemsize:
        dense = partial(_accumulate, None, column_arguments(stored, buffer_rows))
    else:
        dense = partial(_accumulate, read_only(stored), None)
    return partial(dense, targets, weights, folds, sparse, buffers, places)


def _buffer_rows(block: Block, fold_count: int) -> int:
    rows = max(FEWEST_BUFFER_ROWS, min(block.width + 1, WIDE_BUFFER_ROWS))
    folds_alternate = block.folds is not None and len(set(block.folds[:GLANCE_ROWS].tolist())) > 1
    if folds_alternate:
        return max(rows, ROWS_PER_MIXED_FOLD * min(fold_count, MOST_MIXED_FOLDS))
    return rows


@kernel
def _accumulate(
    by_row: Floats | None,
    by_column: ColumnArrays | None,
    targets: Floats,
    weights: Floats | None,
    folds: Integers,
    sparse: SparseArrays | None,
    buffers: Floats,
    places: Integers,
    sums: Floats,
    lows: Floats | None,
    wanted: Mask | None,
    share: tuple[int, int],
) -> None:
    """Add each fold's cross-products to its sums.

    The dense columns are either `by_row` or `by_column`, and the other is None.

    In a precise pass, `lows` are the sums' low parts, and `wanted` marks the columns of the buffer
    to sum. In a fast pass both are None. `share` is this thread's place, and the count of threads.

    Kernels allocate nothing, so `buffers` and `places` are scratch space. Row 0 of each buffer is
    spare: it holds the origin in the first, and column lengths in the second.
    """
    origin = buffers[0, :1]
    buffer = buffers[0, 1:]
    lengths = buffers[-1, :1]
    buffer_lows = buffers[-1, 1:]
    buffer_rows = len(buffer)
    positions = places[:buffer_rows]  # of each row in the buffer
    fold_ends = places[buffer_rows:]
    corner = sums.shape[1] - buffer.shape[1]
    first_target = 0
    if by_row is not None:
        first_target = by_row.shape[1]
    if by_column is not None:
        first_target = by_column[0].shape[1]
    ones_column = first_target + targets.shape[1]

    for start in range(0, len(targets), buffer_rows):
        count = min(buffer_rows, len(targets) - start)
        group_by_fold(folds, start, count, positions, fold_ends)
        if by_row is not None:
            shift_rows(by_row, start, count, origin, positions, buffer, buffer_lows, lows)
        if by_column is not None:
            shift_columns(by_column, start, count, origin, positions, buffer, buffer_lows, lows)
        for j in range(first_target, ones_column):
            target = targets[start:, j - first_target]
            shift_column(target, count, origin, j, positions, buffer, buffer_lows, lows)
        for row in range(count):
            buffer[row, np.uintp(ones_column)] = 1.0
            if lows is not None:
                buffer_lows[row, np.uintp(ones_column)] = 0.0
        if weights is not None:
            weigh_rows(weights, start, count, positions, buffer, buffer_lows, lows)

        if sparse is not None:
            add_sparse_products(
                sparse, folds, start, count, positions, ones_column, buffer, buffer_lows, sums, lows
            )
        for fold in range(len(sums)):
            first = fold_ends[fold - 1] if fold else 0
            end = fold_ends[fold]
            if first == end:
                continue
            rows = buffer[first:end]
            if lows is None:
                for i in range(0, ones_column + 1, LANES):
                    if by_column is not None:  # a little at a time, so that the sums never wait
                        fetch_ahead(by_column, i, i + LANES, start + count + first, end - first)
                    add_band(rows, ones_column + 1, sums[fold], corner, i)
            else:
                row_lows = buffer_lows[first:end]
                add_precise_square(
                    rows, row_lows, sums[fold], lows[fold], corner, wanted, lengths, share
                )

    if share[1] > 1:  # the others may not have finished
        return
    for fold in range(len(sums)):
        _mirror(sums[fold], corner, wanted)
        if lows is not None:
            _mirror(lows[fold], corner, wanted)


@kernel
def _mirror_shared(sums: Floats, lows: Floats, wanted: Mask) -> None:
    for fold in range(len(sums)):
        _mirror(sums[fold], 0, wanted)
        _mirror(lows[fold], 0, wanted)


@step
def _mirror(sums: Floats, corner: int, wanted: Mask | None) -> None:
    """Copy each product from the side of the diagonal on which it was summed to the other.

    It was summed below, unless the row above is a sparse column's or the row below is unwanted.
    """
    for first in range(0, len(sums), MIRROR_ROWS):
        end = min(len(sums), first + MIRROR_ROWS)
        for j in range(end):
            for i in range(max(first, j + 1), end):
                was_summed_above = j < corner <= i
                if wanted is not None and corner <= j and i - corner < len(wanted):
                    was_summed_above = not wanted[i - corner]
                if was_summed_above:
                    sums[i, j] = sums[j, i]
                else:
                    sums[j, i] = sums[i, j]
