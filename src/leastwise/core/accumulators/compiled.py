"""A block's shifted cross-products in one sweep of memory, whatever its layout and however it is parted."""

from functools import partial
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble, Numbers
from leastwise.core.kernels.compiling import kernel, read_only, sparse_arguments, step
from leastwise.core.kernels.lanes import (
    LANES,
    aligned_zeros,
    fma,
    load,
    load_rest,
    padded,
    prefetch,
    splat,
    store,
)
from leastwise.core.kernels.outer import plus_product
from leastwise.core.kernels.tiles import add_precise_square, add_square, two_sum

NO_FOLDS = read_only(np.empty(0, np.int16))


def shifted_sums(block: Block, origin: Floats, fold_count: int, precise: Mask) -> list[Numbers]:
    """For each part, ZᵀZ with Z = √weights · [columns − origin, 1]."""
    corner, size = block.sparse_width, block.width + 1
    is_mixed = (
        block.folds is not None and len(set(block.folds[:16].tolist())) > 1
    )  # then a chunk is shared out
    width, chunk = (
        padded(size - corner),
        max(64, min(size, 128), 48 * min(fold_count, 8) * is_mixed),
    )
    shape = (fold_count, corner + width, corner + width)
    # Row 0 of each buffer is spare: it holds the origin in the first, and column lengths in the second.
    buffers = aligned_zeros(1 + bool(precise.any()), 1 + chunk, width)
    buffers[0, 0, : size - 1 - corner] = origin[corner:]
    accumulate = partial(
        _accumulate, *kernel_arguments(block), buffers, np.arange(chunk + fold_count)
    )
    if precise.all():
        sums: Numbers = DoubleDouble.zeros(*shape)
        accumulate(sums.high, sums.low, np.ones(size - corner, bool))
    else:
        sums = aligned_zeros(*shape)
        accumulate(sums, None, None)
        if len(buffers) > 1:
            wanted = np.append(precise[corner:], True)
            strip, sums = DoubleDouble.zeros(*shape), DoubleDouble(sums, np.zeros(shape))
            accumulate(strip.high, strip.low, wanted)
            exact = np.flatnonzero(np.append(np.ones(corner), wanted))
            sums[:, exact], sums[:, :, exact] = strip[:, exact], strip[:, :, exact]
    return [sums[fold, :size, :size] for fold in range(fold_count)]


def kernel_arguments(block: Block) -> tuple[Any, ...]:
    """The block's arrays in the few types that kernels are compiled for. Float features are not copied."""
    dense = (
        block.dense
        if block.dense.dtype in (np.float64, np.float32)
        else block.dense.astype(np.float64)
    )
    weights = None if block.weights is None else read_only(block.weights, np.float64)
    folds = NO_FOLDS if block.folds is None else read_only(block.folds, np.int16)
    sparse = block.sparse and sparse_arguments(block.sparse)
    return read_only(dense), read_only(block.targets, np.float64), weights, folds, sparse


@kernel
def _accumulate(
    dense: Floats,
    targets: Floats,
    weights: Floats | None,
    folds: Integers,
    sparse: Any,
    buffers: Floats,
    places: Integers,
    sums: Floats,
    lows: Floats | None,
    wanted: Any,
) -> None:
    """Shift a cache-sized chunk into a buffer, grouped by part, then add each part's square to its sums."""
    origin, buffer, lengths, buffer_lows = (
        buffers[0, :1],
        buffers[0, 1:],
        buffers[-1, :1],
        buffers[-1, 1:],
    )
    chunk, corner = len(buffer), sums.shape[1] - buffer.shape[1]
    slots, ends, last = places[:chunk], places[chunk:], dense.shape[1] + targets.shape[1]
    for start in range(0, len(dense), chunk):
        count = min(chunk, len(dense) - start)
        _group_by_fold(folds, start, count, slots, ends)
        _shift(dense, start, count, origin, slots, buffer, buffer_lows, lows)
        for j in range(dense.shape[1], last):
            _shift_column(
                targets[start:, j - dense.shape[1]],
                count,
                origin,
                j,
                slots,
                buffer,
                buffer_lows,
                lows,
            )
        for row in range(count):
            buffer[row, np.uintp(last)] = 1.0
            if lows is not None:
                buffer_lows[row, np.uintp(last)] = 0.0
        if weights is not None:
            _weigh(weights, start, count, slots, buffer, buffer_lows, lows)
        if sparse is not None:
            _add_sparse(sparse, folds, start, count, slots, last, buffer, buffer_lows, sums, lows)
        for fold in range(len(sums)):
            first, end = ends[fold - 1] if fold else 0, ends[fold]
            if first == end:
                continue
            if lows is None:
                add_square(buffer[first:end], last + 1, sums[fold], corner)
            else:
                rows, row_lows = buffer[first:end], buffer_lows[first:end]
                add_precise_square(rows, row_lows, sums[fold], lows[fold], corner, wanted, lengths)
    for fold in range(len(sums)):
        _mirror(sums[fold], corner, wanted)
        if lows is not None:
            _mirror(lows[fold], corner, wanted)


@step
def _group_by_fold(
    folds: Integers, start: int, count: int, slots: Integers, ends: Integers
) -> None:
    """A counting sort: row r goes to slots[r], and part k ends at ends[k]."""
    if not len(folds):
        ends[0] = count
        return
    for fold in range(len(ends)):
        ends[fold] = 0
    for row in range(count):
        ends[folds[start + row]] += 1
    filled = 0
    for fold in range(len(ends)):
        ends[fold], filled = filled, filled + ends[fold]
    for row in range(count):
        slots[row] = ends[folds[start + row]]
        ends[folds[start + row]] += 1


@step
def _shift(
    source: Floats,
    start: int,
    count: int,
    origin: Floats,
    slots: Integers,
    buffer: Floats,
    lows: Floats,
    precise: Any,
) -> None:
    """Read along whichever axis lies together in memory, and fetch the next chunk meanwhile."""
    if source.strides[1] == source.itemsize:
        for row in range(count):
            for j in range(0, source.shape[1], LANES):
                prefetch(source, (start + count + row, j))
                values, centre = load_rest(source, start + row, j), load(origin, 0, j)
                if precise is None:
                    store(buffer, slots[row], j, values - centre)
                else:
                    high, low = two_sum(values, splat(0.0) - centre)
                    store(buffer, slots[row], j, high)
                    store(lows, slots[row], j, low)
        return
    for j in range(source.shape[1]):
        for ahead in range(0, count, 8):
            prefetch(source, (start + count + ahead, j))
        _shift_column(source[start:, j], count, origin, j, slots, buffer, lows, precise)


@step
def _shift_column(
    values: Floats,
    count: int,
    origin: Floats,
    j: int,
    slots: Integers,
    buffer: Floats,
    lows: Floats,
    precise: Any,
) -> None:
    centre = origin[0, j]
    for row in range(count):
        at = np.uintp(slots[row]), np.uintp(j)  # unsigned indices skip the test for negative ones
        if precise is None:
            buffer[at] = values[row] - centre
        else:
            buffer[at], lows[at] = two_sum(np.float64(values[row]), -centre)


@step
def _weigh(
    weights: Floats,
    start: int,
    count: int,
    slots: Integers,
    buffer: Floats,
    lows: Floats,
    precise: Any,
) -> None:
    for row in range(count):
        root, slot = splat(np.sqrt(weights[start + row])), slots[row]
        for j in range(0, buffer.shape[1], LANES):
            values = load(buffer, slot, j)
            store(buffer, slot, j, values * root)
            if precise is not None:
                lost = fma(values, root, splat(0.0) - values * root)
                store(lows, slot, j, fma(load(lows, slot, j), root, lost))


@step
def _add_sparse(
    sparse: Any,
    folds: Integers,
    start: int,
    count: int,
    slots: Integers,
    last: int,
    buffer: Floats,
    buffer_lows: Floats,
    sums: Floats,
    lows: Floats | None,
) -> None:
    """Products with a sparse column are group sums: each entry adds its row to one row of the sums."""
    starts, columns, values = sparse
    corner = np.uintp(sums.shape[1] - buffer.shape[1])
    for row in range(count):
        fold, slot = folds[start + row] if len(folds) else 0, slots[row]
        root, first = buffer[slot, last], starts[start + row]
        for entry in range(first, starts[start + row + 1]):
            i, a = columns[entry], values[entry] * root
            a_low = fma(values[entry], root, -a)
            for j in range(np.uintp(last + 1)):
                b_low = 0.0 if lows is None else buffer_lows[slot, j]
                _add_product(sums, lows, fold, i, corner + j, a, a_low, buffer[slot, j], b_low)
            for other in range(first, entry + 1):
                k, b = columns[other], values[other] * root
                b_low = fma(values[other], root, -b)
                _add_product(sums, lows, fold, max(i, k), min(i, k), a, a_low, b, b_low)


@step
def _add_product(
    sums: Floats,
    lows: Floats | None,
    fold: int,
    i: int,
    j: int,
    a: float,
    a_low: float,
    b: float,
    b_low: float,
) -> None:
    if lows is None:
        sums[fold, i, j] += a * b
    else:
        sums[fold, i, j], lows[fold, i, j] = plus_product(
            sums[fold, i, j], lows[fold, i, j], a, a_low, b, b_low
        )


@step
def _mirror(sums: Floats, corner: int, wanted: Any) -> None:
    """Copy each product from the side of the diagonal on which it was summed to the other."""
    for first in range(0, len(sums), 16):
        for j in range(min(len(sums), first + 16)):
            for i in range(max(first, j + 1), min(len(sums), first + 16)):
                above = j < corner <= i
                if wanted is not None and corner <= j and i - corner < len(wanted):
                    above = not wanted[i - corner]
                if above:
                    sums[i, j] = sums[j, i]
                else:
                    sums[j, i] = sums[i, j]
