"""Every group's moments, summed in the same read of a large table that finds the groups.

Until that read ends no group has its code, so each piece goes by levels of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.core.stacks.moments import StackedMoments, check_size
from leastwise.core.stacks.piles import FEWEST_PILED_CELLS, SUMMED_FROM_ROWS, GroupSums, Piling
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter, take_rows
from leastwise.design.rows import encode_rows
from leastwise.fitting.many.groups.rows import GroupedTableRows
from leastwise.tables.keys.levels import KeyLevels, union
from leastwise.tables.table import Chunk

T = TypeVar("T")


class _Waiting(NamedTuple):
    """Rows that would take more room as sums."""

    levels: KeyLevels
    block: Block
    codes: Integers

    @property
    def cells(self) -> int:
        return len(self.block) * (self.block.width - self.block.sparse_width + 1)


class _Summed(NamedTuple):
    levels: KeyLevels
    stack: GroupSums

    @property
    def cells(self) -> int:
        return self.stack.sums.size


_Pieces = list[_Waiting | _Summed]


def sum_by_levels(
    rows: GroupedTableRows, features: tuple[int, ...], threads: int | None
) -> GroupSums:
    """The stack of the rows' groups, by a measure that can be taken before they are known."""
    summer = _Summer(
        encoding=rows.encoding,
        row_filter=rows.source.row_filter,
        by=rows.by,
        columns=(*features, -1),
        threads=threads,
    )
    pieces = rows.source.scan.reduce(summer, summer.merge)
    return summer.added_up(pieces, rows.levels).stack


@dataclass(frozen=True, slots=True)
class _Summer:
    encoding: Encoding
    row_filter: RowFilter
    by: tuple[str, ...]
    columns: tuple[int, ...]  # of the blocks, the target last
    threads: int | None = field(compare=False)

    def __call__(self, chunk: Chunk) -> _Pieces:
        filtered = self.row_filter(chunk)
        key = self.row_filter.key(chunk, *self.by)
        block = encode_rows(chunk, self.encoding, self.row_filter, filtered)
        waiting = _Waiting(
            levels=key.levels, block=block, codes=take_rows(key.codes, filtered.rows)
        )
        if len(block) <= SUMMED_FROM_ROWS * len(key.levels):
            return [waiting]
        return [self.added_up([waiting], key.levels)]

    def merge(self, earlier: _Pieces, later: _Pieces) -> _Pieces:
        """Pieces pile up, and are added once they outgrow the first, so the work stays linear."""
        pieces = earlier + later
        first, *others = (piece.cells for piece in pieces)
        if sum(others) <= max(first, FEWEST_PILED_CELLS):
            return pieces
        return [self.added_up(pieces, union([piece.levels for piece in pieces]).levels)]

    def added_up(self, pieces: _Pieces, levels: KeyLevels) -> _Summed:
        """One stack for these levels, which include those of every piece."""
        check_size(len(levels), len(self.columns))
        moments = StackedMoments(len(self.columns))
        waiting = [piece for piece in pieces if isinstance(piece, _Waiting)]
        if waiting:
            piling = Piling(moments, len(levels), self.columns, threads=self.threads)
            sums, precision = piling.read(_WaitingRows(waiting, levels))
        else:
            sums = moments.zeros(range(len(levels)))
            precision = np.zeros(len(self.columns))
        for piece in pieces:
            if isinstance(piece, _Summed):
                places = levels.find(piece.levels)
                shared = sums.take(places, axis=1)
                moments.add_sums(shared, 0, piece.stack.sums, range(len(places)))
                sums[:, places] = shared
                precision = np.maximum(precision, piece.stack.precision)
        return _Summed(levels=levels, stack=GroupSums(sums=sums, precision=precision))


class _WaitingRows(NamedTuple):
    """Implements `GroupedRows`."""

    pieces: list[_Waiting]
    levels: KeyLevels

    def reduce(self, measure: Callable[[Block, Integers], T], merge: Callable[[T, T], T]) -> T:
        measured = (
            measure(piece.block, self.levels.find(piece.levels)[piece.codes])
            for piece in self.pieces
        )
        return reduce(merge, measured)
