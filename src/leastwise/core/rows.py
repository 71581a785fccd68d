"""Rows that are read block by block, and where to cut them."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Protocol, TypeVar

from leastwise.core.blocks import Block
from leastwise.parallel.threads import in_order, limited_blas

T = TypeVar("T")

BLOCK_CELLS = 1 << 22  # enough to repay handing a block to a thread
MERGE_ROWS_PER_COLUMN = 16  # enough to repay merging a block's moments
SHARED_ROWS_PER_COLUMN = 128  # the same, where one thread merges what all have summed
MANY_THREADS = 16  # the cuts of a long table keep so many busy to the end
CACHE_CELLS = 1 << 16  # half a megabyte of float64, which stays in cache
SHORTEST_STRETCH = 512  # rows; fewer would not repay the calls into NumPy

HANDLING_WORK = 32  # fetching and shifting a cell costs about so many multiplications
SHARED_FROM_WORK = 1 << 26  # enough to repay a second thread
COMPILED_FROM_ROWS = 1_000_000  # a fit of so many loads numba in any case

# From so many dense columns, BLAS multiplies faster than the compiled tiles, and its threads have
# enough to share in one matrix.
BLAS_FROM_COLUMNS = 512
# Separate targets go to the threads so many at a time, which is enough for BLAS to run at speed.
TASK_TARGETS = 1024


class SharingMeasure:
    """A measure that may share a block among threads. Such blocks are taken one at a time."""

    __slots__ = ()

    def shares(self, block: Block) -> bool:
        raise NotImplementedError


class Rows(Protocol):
    """Rows that can be read block by block, as often as needed: from memory, files or a cluster."""

    @property
    def shape(self) -> tuple[int, int]:
        """Roughly how many rows, and exactly how many columns."""

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Measure every block, and merge the results in an order that timing cannot change."""


@dataclass(frozen=True, slots=True)
class ArrayRows:
    """Rows in memory. Their blocks are views, cut by shape alone, so threads change no digit."""

    block: Block
    threads: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.block), self.block.width

    @property
    def target_count(self) -> int:
        return self.block.target_count

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        rows, width = self.shape
        if isinstance(measure, SharingMeasure) and measure.shares(self.block):
            cuts = stretches(rows, width, cells=SHARED_ROWS_PER_COLUMN * width * width)
            with limited_blas(self.threads):
                return reduce(merge, (measure(self.block[cut]) for cut in cuts))
        cuts = block_slices(rows, width, stored_width=width - self.block.sparse_width)
        if len(cuts) == 1:
            return measure(self.block)
        tasks = (partial(measure, self.block[cut]) for cut in cuts)
        return reduce(merge, in_order(tasks, self.threads))


@dataclass(frozen=True, slots=True)
class HeldBlocks:
    """Rows in memory, left in the blocks that they came in, since joining those would copy them."""

    blocks: Sequence[Block]
    threads: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(len, self.blocks)), self.blocks[0].width

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        if len(self.blocks) == 1:
            return ArrayRows(self.blocks[0], self.threads).reduce(measure, merge)
        tasks = (partial(measure, block) for block in self.blocks)
        return reduce(merge, in_order(tasks, self.threads))


def fills_a_shared_matrix(block: Block) -> bool:
    """Whether threads should add to one matrix of the block's products, and not to one each."""
    return block.stored.shape[1] >= BLAS_FROM_COLUMNS and not block.sparse


def limited_if_wide(threads: int | None, width: int) -> AbstractContextManager[None]:
    """Hold the work on a shared matrix to so many threads. A narrow fit does no such work."""
    return limited_blas(threads) if threads and width >= BLAS_FROM_COLUMNS else nullcontext()


def moment_work(rows: int, width: int) -> int:
    """The cost of measuring moments, in multiplications: the products, and handling each cell."""
    return rows * width * (width + HANDLING_WORK)


def block_slices(rows: int, width: int, stored_width: int) -> list[slice]:
    """Cuts long enough that merging width² moments costs little beside computing them.

    `stored_width` counts the cells that a row takes in memory, where sparse columns take few.
    """
    cells = max(BLOCK_CELLS, MERGE_ROWS_PER_COLUMN * width * width)
    longest = cells // stored_width
    count = math.ceil(rows / longest)
    if moment_work(rows, width) > SHARED_FROM_WORK:
        count += count % 2  # so that neither of two threads waits for the other
    return _equal_cuts(rows, count)


def shared_slices(rows: int, width: int) -> list[slice]:
    """As `block_slices` of dense columns, in a count that the usual numbers of cores share evenly.

    It is the nearest power of two or, for a long table, the nearest multiple of MANY_THREADS.
    """
    count = len(block_slices(rows, width, width))
    if count > MANY_THREADS:
        return _equal_cuts(rows, round(count / MANY_THREADS) * MANY_THREADS)
    return _equal_cuts(rows, 2 ** round(math.log2(count)))


def stretches(rows: int, width: int, cells: int = CACHE_CELLS) -> list[slice]:
    """Cuts short enough for a dense copy of each to stay in cache."""
    longest = max(SHORTEST_STRETCH, cells // max(width, 1))
    return _equal_cuts(rows, math.ceil(rows / longest))


def batches(count: int, cells_each: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Cuts of some items, each with about so many cells in all, or with a single item."""
    longest = max(1, cells // max(cells_each, 1))
    return _equal_cuts(count, math.ceil(count / longest))


def _equal_cuts(rows: int, count: int) -> list[slice]:
    """So many slices, and at least one, whose lengths differ by no more than a row."""
    count = max(count, 1)
    edges = [rows * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]
