"""The compiled accumulator's sums, bit for bit, with NumPy alone.

It is a hundred times slower, but has nothing to load or compile. So it serves a process's first few
small fits, and since every rounding is the kernel's, no digit shows which of the two was used.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leastwise.core.accumulators.buffers import HEADROOM, buffer_length
from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble, Numbers
from leastwise.core.error_free import fused_multiply_add, two_product, two_sum

# Cost is counted in fused multiply-adds, of which NumPy imitates about 50 million a second.
MOST_COST = 10_000_000  # of one block: half of what loading numba and a cached kernel takes
LOOP_FROM_COST = 2_000_000  # a process that has spent so much is probably fitting in a loop
STEP_COST = 2_000  # of the calls into NumPy for one row of the buffers
PRECISE_COST = 5  # of a precise product, counted in fast ones

BATCH_PRODUCTS = 1 << 13  # so many at a time, with their temporaries, stay in cache
KERNELS = "leastwise.core.accumulators.compiled"


@dataclass(slots=True)
class Allowance:
    """What a process has spent here. Threads may miscount it, which changes no result."""

    spent: int = 0

    def covers(self, block: Block, fold_count: int, precise: Mask) -> bool:
        """Whether to sum this block here rather than load the kernel. If so, it is charged for."""
        if KERNELS in sys.modules or self.spent > LOOP_FROM_COST:
            return False
        if block.sparse or precise.any() != precise.all():
            return False
        size = block.width + 1
        steps = min(len(block), buffer_length(block, fold_count)) * fold_count
        cost = len(block) * size * (size + 1) // 2 + steps * STEP_COST
        if precise.all():
            cost *= PRECISE_COST
        if cost > MOST_COST:
            return False
        self.spent += cost
        return True


allowance = Allowance()


def shifted_sums(block: Block, origin: Floats, fold_count: int, *, precise: bool) -> list[Numbers]:
    """For each fold, ZᵀZ with Z = √weights · [columns − origin, 1]."""
    table = _shifted(block, origin, precise=precise)
    length = buffer_length(block, fold_count)
    folds = np.zeros(len(block)) if block.folds is None else block.folds
    size = block.width + 1
    square = _precise_square if precise else _fast_square
    return [square(_buffers(table, folds == fold, length), size) for fold in range(fold_count)]


def _shifted(block: Block, origin: Floats, *, precise: bool) -> Floats:
    """Z, as parts × rows × columns. A precise one has a second part: what rounding took."""
    table = np.column_stack([block.dense, block.targets, np.ones(len(block))])
    high, low = two_sum(table.astype(np.float64), -np.append(origin, 0.0))
    if block.weights is not None:
        roots = np.sqrt(block.weights, dtype=np.float64)[:, None]
        high, lost = two_product(high, roots)
        low = fused_multiply_add(low, roots, lost)
    return np.array([high, low] if precise else [high])


def _buffers(table: Floats, in_fold: Mask, length: int) -> Iterator[Floats]:
    """A fold's rows in the kernel's buffers, in batches of parts × rows × columns × buffers.

    Rows of zeros, which change no sum, fill each buffer up to the longest.
    """
    rows = np.flatnonzero(in_fold)
    if not len(rows):
        return
    _, starts, owners = np.unique(rows // length, return_index=True, return_inverse=True)
    places = np.arange(len(rows)) - starts[owners]
    parts, _, size = table.shape
    buffers = np.zeros((parts, places.max() + 1, size, len(starts)))
    buffers[:, places, :, owners] = table[:, rows].swapaxes(0, 1)
    batch = max(1, 2 * BATCH_PRODUCTS // size**2)
    for first in range(0, len(starts), batch):
        yield buffers[..., first : first + batch]


def _fast_square(batches: Iterator[Floats], size: int) -> Floats:
    """The sums of `tiles.add_square`."""
    left, right = np.tril_indices(size)
    sums = np.zeros(len(left))
    for (rows,) in batches:
        totals = np.zeros((len(left), rows.shape[-1]))
        for row in rows:
            totals = fused_multiply_add(row[left], row[right], totals)
        for total in totals.T:
            sums += total
    return _mirrored(sums, size)


def _precise_square(batches: Iterator[Floats], size: int) -> DoubleDouble:
    """The sums of `tiles.add_precise_square`."""
    left, right = np.tril_indices(size)
    sums = DoubleDouble.zeros(len(left))
    for rows, row_lows in batches:
        squares = np.zeros(rows.shape[1:])
        for row in rows:
            squares = fused_multiply_add(row, row, squares)
        lengths = np.sqrt(squares)

        start = HEADROOM * lengths[left] * lengths[right]
        total = start
        low = np.zeros(start.shape)
        for row, row_low in zip(rows, row_lows, strict=True):
            next_total = fused_multiply_add(row[left], row[right], total)
            lost = fused_multiply_add(row[left], row[right], total - next_total)
            lost = fused_multiply_add(row_low[left], row[right], lost)
            low += fused_multiply_add(row[left], row_low[right], lost)
            total = next_total
        for added, added_low in zip((total - start).T, low.T, strict=True):
            high, lost = two_sum(sums.high, added)
            sums = DoubleDouble(*two_sum(high, sums.low + (added_low + lost)))
    return DoubleDouble(high=_mirrored(sums.high, size), low=_mirrored(sums.low, size))


def _mirrored(triangle: Floats, size: int) -> Floats:
    """The symmetric matrix that has these cells on and below its diagonal."""
    left, right = np.tril_indices(size)
    matrix = np.empty((size, size))
    matrix[left, right] = triangle
    matrix[right, left] = triangle
    return matrix
