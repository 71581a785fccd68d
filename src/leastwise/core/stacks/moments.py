"""A stack: the moments of many groups, as one array of 2 planes × groups × cells.

A group's cells hold its count of rows, its origin, and the lower triangle of Σ w zzᵀ, where
z = [1, columns − origin]. Each of those sums is the total of the two planes: the first has what
was added recently, and the second the rest.

Arithmetic has moved a sum of squares by a multiple of itself. If some rows were first summed about
another origin, their squares about it count too. The second plane carries those, under the origin.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels import stacks as kernels
from leastwise.core.kernels.lanes import aligned_zeros
from leastwise.core.kernels.picking import new_batch
from leastwise.core.stacks.piles import KernelRows
from leastwise.errors import DataError

MOST_CELLS = 500_000_000  # of groups × (columns + 2)², which is about 4 GB of moments
MOST_COLUMNS = 1_000  # one fit of so many, in double-double, takes seconds

_product_cell = kernels.product_cell.py_func  # type: ignore[attr-defined]


def check_size(groups: int, columns: int) -> None:
    """Refuse a stack that would not fit in memory. The columns count the target."""
    if columns > MOST_COLUMNS:
        raise DataError(
            f"Each group's fit would have {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Use fewer terms, or categories with fewer levels."
        )
    most_groups = MOST_CELLS // (columns + 2) ** 2
    if groups > most_groups:
        raise DataError(
            f"{groups:,} groups are too many to hold in memory: with {columns:,} columns, counting "
            f"the target, the limit is {most_groups:,}. Use fewer terms, or fit some of the groups "
            "at a time, with --where."
        )


@dataclass(frozen=True, eq=False)
class StackedMoments:
    """The `Summation` of stacks: in float64, or in double-double about origins that are given."""

    width: int  # counting the target
    origins: Floats | None = None  # groups × columns

    @property
    def cells(self) -> int:
        return 2 * _product_cell(self.width, self.width + 1, 0)

    def zeros(self, groups: range) -> Floats:
        stack = aligned_zeros(2, len(groups), self.cells // 2)
        if self.origins is not None:
            origin = slice(kernels.ORIGIN, kernels.ORIGIN + self.width)
            stack[kernels.RECENT, :, origin] = self.origins[groups.start : groups.stop]
        return stack

    def add_rows(self, sums: Floats, first: int, rows: KernelRows, groups: range) -> None:
        if self.origins is None:
            add = kernels.add_rows
            shifted = np.empty(self.width + 1)
        else:
            add = kernels.add_rows_precisely
            shifted = np.empty((2, self.width + 1))
        add(*rows, sums, first, groups.start, groups.stop, new_batch(), shifted)

    def add_sums(self, sums: Floats, first: int, others: Floats, groups: range) -> None:
        kernels.add_stack(sums, first, others, groups.start, groups.stop, self.width)


def means_of(stack: Floats, groups: Integers, width: int) -> Floats:
    """Each column's mean in each of these groups, which must have rows."""
    cells = [_product_cell(width, i, 0) for i in range(width + 1)]  # the weight, then each total
    totals = stack[:, groups[:, None], cells].sum(axis=0)
    origins = stack[kernels.RECENT, groups, kernels.ORIGIN : kernels.ORIGIN + width]
    return origins + totals[:, 1:] / totals[:, :1]
