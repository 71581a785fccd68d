"""Rows that are read block by block, and where to cut them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Protocol, TypeVar

from leastwise.core.blocks import Block
from leastwise.parallel.threads import in_order

T = TypeVar("T")

BLOCK_CELLS, MERGE_ROWS_PER_COLUMN = 1 << 22, 16
CACHE_CELLS = 1 << 16


class Rows(Protocol):
    """Rows that can be read block by block, as often as needed: from memory, files or a cluster."""

    @property
    def shape(self) -> tuple[int, int]:
        """Roughly how many rows, and exactly how many columns."""

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Measure every block, and merge the results in an order that timing cannot change."""


@dataclass(frozen=True, slots=True)
class ArrayRows:
    """Rows in memory. Their blocks are views, cut by shape alone so that threads change no digit."""

    block: Block
    threads: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.block), self.block.width

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        stored_width = self.block.width - self.block.sparse_width
        pieces = block_slices(*self.shape, stored_width)
        if len(pieces) == 1:
            return measure(self.block)
        return reduce(
            merge, in_order((partial(measure, self.block[piece]) for piece in pieces), self.threads)
        )


def block_slices(rows: int, width: int, stored_width: int) -> list[slice]:
    """Cuts long enough that merging width² moments costs little beside computing them."""
    count = -(
        -rows
        // max(BLOCK_CELLS // stored_width, MERGE_ROWS_PER_COLUMN * width * width // stored_width)
    )
    if rows * width * (width + 32) > 1 << 26:
        count += count % 2  # so that neither of two threads waits for the other
    return _cut(rows, count)


def stretches(rows: int, width: int, cells: int = CACHE_CELLS) -> list[slice]:
    """Cuts short enough for a dense copy of each to stay in cache."""
    return _cut(rows, -(-rows // max(512, cells // max(width, 1))))


def _cut(rows: int, count: int) -> list[slice]:
    edges = [rows * index // max(count, 1) for index in range(max(count, 1) + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]
