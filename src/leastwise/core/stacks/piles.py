"""Sums for each of many groups, from blocks that may each touch all of the groups or a few.

A block with many rows to a group is summed by itself. Any other would take more room as sums than
as rows, so it is kept as it is. Merging piles these pieces up. Once they are large enough to repay
sums for every group, those are made, and later pieces are added to them in place. So the work is
linear in the rows and in the groups.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import read_only
from leastwise.core.kernels.picking import Columns, as_columns
from leastwise.core.rows import BLOCK_CELLS, stretches
from leastwise.parallel.threads import in_order, thread_count

T = TypeVar("T")

SUMMED_FROM_ROWS = 64  # to a group, in one block: enough to repay merging the sums
FEWEST_PILED_CELLS = 1 << 22  # pieces wait until they hold so many numbers
PILED_SHARE = 1 / 8  # and so much of the sums of every group, if those have yet to be made
SHARED_FROM_CELLS = 1 << 18  # enough to repay starting threads

_NO_WEIGHTS = np.empty(0)


class GroupedRows(Protocol):
    """Rows that can be read as often as needed, each with the number of its group."""

    def reduce(self, measure: Callable[[Block, Integers], T], merge: Callable[[T, T], T]) -> T:
        """Measure every block with its codes, and merge the results in order.

        A row whose code is negative is in no group.
        """


class KernelRows(NamedTuple):
    """Rows in the types that kernels are compiled for."""

    columns: Columns  # the target last
    weights: Floats  # empty if there are none
    codes: Integers


class Summation(Protocol):
    """What is summed. Sums are arrays of planes × groups × cells."""

    @property
    def cells(self) -> int:
        """How many numbers each group takes."""

    def zeros(self, groups: range) -> Floats:
        """The sums of no rows."""

    def add_rows(self, sums: Floats, first: int, rows: KernelRows, groups: range) -> None:
        """Add the rows of just these groups, to sums that start at group `first`."""

    def add_sums(self, sums: Floats, first: int, others: Floats, groups: range) -> None:
        """To the sums of all groups, add just these, of others that start at group `first`."""


class _Summed(NamedTuple):
    first: int
    sums: Floats


class _Waiting(NamedTuple):
    block: Block
    codes: Integers


class Pile(NamedTuple):
    pieces: tuple[_Summed | _Waiting, ...]
    cells: int  # that they hold
    precision: Floats  # the relative rounding of each column that is summed
    # The sums of every group, if any come before the pieces. Merging takes them out of the list
    # and changes them, so merging a pile twice would fail, and could not count rows twice.
    whole: list[Floats] | None = None


class GroupSums(NamedTuple):
    sums: Floats
    precision: Floats


@dataclass(frozen=True, eq=False)
class Piling:
    """One pass over grouped rows. Called on a block and its codes, it gives a pile."""

    summation: Summation
    group_count: int
    columns: tuple[int, ...]  # of the blocks, the target last
    places: Integers | None = None  # if only some groups are summed: their places, and else -1
    threads: int | None = None

    def read(self, rows: GroupedRows) -> GroupSums:
        """The sums of every group."""
        pile = rows.reduce(self, self.merge)
        return GroupSums(sums=self._added_up(pile), precision=pile.precision)

    def __call__(self, block: Block, codes: Integers) -> Pile:
        precision = block.column_precision()[list(self.columns)]
        if self.places is not None:
            codes = np.where(codes < 0, codes, self.places.take(codes))
            if codes.min(initial=0) < 0:
                wanted = np.flatnonzero(codes >= 0)
                block = block.take(wanted)
                codes = codes[wanted]
        if not len(block):
            return Pile(pieces=(), cells=0, precision=precision)
        groups = range(max(int(codes.min()), 0), max(int(codes.max()), 0) + 1)
        waiting = _Waiting(block=block, codes=codes)
        row_cells = len(block) * (block.width - block.sparse_width + 1)
        if len(block) < SUMMED_FROM_ROWS * len(groups):
            return Pile(pieces=(waiting,), cells=row_cells, precision=precision)
        sums = self.summation.zeros(groups)
        for rows in self._for_kernels(waiting):
            self.summation.add_rows(sums, groups.start, rows, groups)
        return Pile(pieces=(_Summed(groups.start, sums),), cells=sums.size, precision=precision)

    def merge(self, earlier: Pile, later: Pile) -> Pile:
        """It uses up both piles."""
        pieces = earlier.pieces
        cells = earlier.cells + later.cells
        whole_cells = self.group_count * self.summation.cells
        if later.whole is not None:
            pieces += (_Summed(0, later.whole.pop()),)
            cells += whole_cells
        both = Pile(
            pieces=pieces + later.pieces,
            cells=cells,
            precision=np.maximum(earlier.precision, later.precision),
            whole=earlier.whole,
        )
        if cells < FEWEST_PILED_CELLS or (both.whole is None and cells < PILED_SHARE * whole_cells):
            return both
        return Pile(pieces=(), cells=0, precision=both.precision, whole=[self._added_up(both)])

    def _added_up(self, pile: Pile) -> Floats:
        """Each thread takes its own groups, piece by piece, so threads change no digit."""
        every_group = range(self.group_count)
        sums = self.summation.zeros(every_group) if pile.whole is None else pile.whole.pop()

        def add(groups: range) -> None:
            for piece in pile.pieces:
                if isinstance(piece, _Waiting):
                    for rows in self._for_kernels(piece):
                        self.summation.add_rows(sums, 0, rows, groups)
                else:
                    end = piece.first + piece.sums.shape[1]
                    shared = range(max(groups.start, piece.first), min(groups.stop, end))
                    if shared:
                        self.summation.add_sums(sums, piece.first, piece.sums, shared)

        share_out(add, self.group_count, pile.cells, self.threads)
        return sums

    def _for_kernels(self, waiting: _Waiting) -> Iterator[KernelRows]:
        """Sparse columns become dense a stretch at a time."""
        block = waiting.block
        cuts = [slice(0, len(block))]
        if block.sparse:
            cuts = stretches(len(block), block.width, BLOCK_CELLS // 8)
        for cut in cuts:
            some = block[cut]
            every_column = [*some.features().T, *some.targets.T]
            yield KernelRows(
                columns=as_columns([every_column[column] for column in self.columns]),
                weights=read_only(_NO_WEIGHTS if some.weights is None else some.weights, float),
                codes=read_only(waiting.codes[cut], np.int32),
            )


def share_out(work: Callable[[range], None], count: int, cells: int, threads: int | None) -> None:
    """Do the work for so many groups, on threads if it has enough cells to repay them."""
    shares = max(1, min(thread_count(threads), count, cells // SHARED_FROM_CELLS))
    edges = [count * share // shares for share in range(shares + 1)]
    tasks = (partial(work, range(start, stop)) for start, stop in pairwise(edges))
    list(in_order(tasks, shares))
