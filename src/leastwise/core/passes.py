"""From rows to moments: the fast pass, the precise pass, and the choice between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeVar

import numpy as np

from leastwise.core.accumulators import plain as numpy_sums
from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments, merge_foldwise
from leastwise.core.rows import Rows
from leastwise.errors import DataError

T = TypeVar("T")

# Work is rows × width × (width + 32): the arithmetic, and the handling of each cell.
ALWAYS_PRECISE_WORK = 400_000
COMPILED_FROM_WORK = 100_000_000
NUMPY_PRECISE_COST = 8
CONFINED_FROM_WIDTH = 100
SMALLEST, LARGEST = 1e-130, 1e130  # magnitudes whose squares keep all their double-double digits


class NeedsPrecision(Exception):
    """The moments are too coarse for what is asked of them. `columns` are those to sum again."""

    def __init__(self, columns: Integers | None = None) -> None:
        self.columns = columns


class NotFiniteError(DataError):
    """Some cell is NaN or infinite. Callers that know the rows' names say which."""


@dataclass(frozen=True, slots=True)
class Pass:
    """One way to measure blocks."""

    fold_count: int
    precise: tuple[
        bool, ...
    ]  # the columns whose products, with every column, are summed in double-double
    compiled: bool

    def __call__(self, block: Block) -> list[DenseMoments]:
        precision, (block, shifts) = block.column_precision(), block.with_full_columns_shifted()
        origin, precise = provisional_centre(block), np.array(self.precise)
        with np.errstate(
            all="ignore"
        ):  # what overflowed or was not a number is found from the result
            if self.compiled:
                from leastwise.core.accumulators.compiled import shifted_sums

                sums = shifted_sums(block, origin, self.fold_count, precise)
            else:
                sums = numpy_sums.shifted_sums(block, origin, self.fold_count, any(self.precise))
        _check_magnitudes(
            block, origin, reduce(np.add, (rounded(fold).diagonal() for fold in sums))
        )
        origin[: block.sparse_width] = shifts
        return [
            DenseMoments.from_sums(count, origin, fold, precise, precision)
            for count, fold in zip(_row_counts(block, self.fold_count), sums, strict=True)
        ]

    @classmethod
    def first(
        cls,
        shape: tuple[int, int],
        fold_count: int = 1,
        compiled: bool = False,
        may_be_precise: bool = True,
    ) -> "Pass":
        """The fast pass, unless the precise one costs next to nothing."""
        work = _work(shape)
        precise = (may_be_precise and work <= ALWAYS_PRECISE_WORK,) * shape[1]
        return cls(fold_count, precise, compiled or work > COMPILED_FROM_WORK)

    def refined(self, shape: tuple[int, int], doubtful: Integers | None = None) -> "Pass":
        """A precise pass. On wide data, the first is confined to the doubtful columns if they are few."""
        compiled = self.compiled or _work(shape) * NUMPY_PRECISE_COST > COMPILED_FROM_WORK
        precise = np.ones(len(self.precise), bool)
        may_confine = compiled and len(precise) > CONFINED_FROM_WIDTH and not any(self.precise)
        if may_confine and doubtful is not None and 0 < len(doubtful) < len(precise) // 4:
            precise[:] = False
            precise[doubtful] = True
        return replace(self, precise=tuple(precise.tolist()), compiled=compiled)


def with_enough_precision(
    rows: Rows,
    use: Callable[[list[DenseMoments]], T],
    plan: Pass,
    folds: list[DenseMoments] | None = None,
) -> T:
    """Hand `use` the moments of each part, and read the rows again, more precisely, if it doubts them."""
    while True:
        try:
            return use(folds or rows.reduce(plan, merge_foldwise))
        except NeedsPrecision as doubt:
            assert not all(plan.precise), "nothing is more precise"
            plan, folds = plan.refined(rows.shape, doubt.columns), None


def _work(shape: tuple[int, int]) -> int:
    rows, width = shape
    return rows * width * (width + 32)


def provisional_centre(block: Block) -> Floats:
    """The median of a few rows: near the mean, unmoved by an outlier, and exact for a constant column."""
    origin = np.zeros(block.width)
    if len(block):
        few = slice(None, None, max(1, len(block) // 15))
        sample = np.concatenate([block.dense[few], block.targets[few]], axis=1)
        sample.sort(axis=0)
        origin[block.sparse_width :] = sample[len(sample) // 2]
    return origin


def _row_counts(block: Block, fold_count: int) -> list[int]:
    if block.folds is None:
        return [len(block) if block.weights is None else int(np.count_nonzero(block.weights))]
    folds = block.folds if block.weights is None else block.folds[block.weights > 0]
    return [int(np.count_nonzero(folds == fold)) for fold in range(fold_count)]


def _check_magnitudes(block: Block, origin: Floats, squares: Floats) -> None:
    """Refuse what squaring would turn into infinity or zero. The sums show where to look, if anywhere."""
    size = np.sqrt(squares[:-1]) + np.abs(origin)
    if size.min() > SMALLEST and size.max() < LARGEST:
        return
    stored = [*block.dense.T, *block.targets.T]
    for index in np.flatnonzero(~((size > SMALLEST) & (size < LARGEST))) - block.sparse_width:
        values = stored[index] if index >= 0 else block.sparse.values  # type: ignore[union-attr]
        largest = float(np.abs(values.astype(float)).max(initial=0))
        if not np.isfinite(largest):
            raise NotFiniteError("The data holds NaN or infinity. Remove or replace those values.")
        if largest and (largest < SMALLEST or not size[index + block.sparse_width] < LARGEST):
            raise DataError(
                f"A column whose values reach {largest:.3g} is out of range: sizes, times the root of the "
                f"total weight, must lie between {SMALLEST:.0e} and {LARGEST:.0e}. Change its units."
            )
