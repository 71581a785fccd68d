"""From rows to moments: the fast pass, the precise pass, and the choice between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from leastwise.core.accumulators import plain
from leastwise.core.arrays import EPSILON, SINGLE_EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import Numbers, rounded
from leastwise.core.level_products import LevelProducts
from leastwise.core.moments import DenseMoments, diagonal_of, merge_foldwise
from leastwise.core.rows import (
    TASK_TARGETS,
    Rows,
    SharingMeasure,
    fills_a_shared_matrix,
    moment_work,
)
from leastwise.core.separate_columns import column_of
from leastwise.errors import DataError
from leastwise.support.process import runs_one_command

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock

T = TypeVar("T")

# Work is counted by `moment_work`.
ALWAYS_PRECISE_WORK = 400_000  # so little that double-double costs next to nothing
COMPILED_FROM_WORK = 100_000_000  # enough to repay loading numba
COMPILED_IN_COMMAND_FROM_WORK = 500_000_000  # the same, where it is loaded for one fit alone
NUMPY_PRECISE_COST = 8  # of a precise pass in NumPy, counted in fast ones

# A precise pass is confined to the doubtful columns only where that saves much.
CONFINED_FROM_WIDTH = 100
CONFINED_BELOW_ONE_IN = 4

# Between these magnitudes, squares keep all their double-double digits.
SMALLEST = 1e-130
LARGEST = 1e130

CENTRE_ROWS = 15  # the median of about so many lies near enough to the mean


class NeedsPrecision(Exception):
    """The moments are too coarse for what is asked of them. `columns` are those to sum again."""

    def __init__(self, columns: Integers | None = None) -> None:
        self.columns = columns


class NotFiniteError(DataError):
    """Some cell is NaN or infinite. Callers that know the rows' names say which."""

    def __init__(
        self, message: str = "The data holds NaN or infinity. Remove or replace those values."
    ) -> None:
        super().__init__(message)


@dataclass(frozen=True, slots=True)
class Pass(SharingMeasure):
    """One way to measure blocks. Called on a block, it gives the moments of each fold."""

    fold_count: int
    # The columns whose products, with every column, are summed in double-double.
    precise: tuple[bool, ...]
    compiled: bool
    separate_targets: bool = False  # whether they are kept from being multiplied by each other
    compiled_from: int = COMPILED_FROM_WORK  # the work above which numba is worth loading
    single: bool = False  # whether BLAS multiplies float32 features in float32
    device: str | None = None  # the name of one to send blocks to, which multiplies them
    levels: range | None = None  # of a large category: each row has one entry among these columns

    @classmethod
    def first(
        cls,
        shape: tuple[int, int],
        fold_count: int = 1,
        *,
        compiled_from: int | None = None,
        may_be_precise: bool = True,
    ) -> "Pass":
        """The fast pass, unless the precise one costs next to nothing."""
        if compiled_from is None:
            compiled_from = _work_that_repays_numba()
        rows, width = shape
        work = moment_work(rows, width)
        is_precise = may_be_precise and work <= ALWAYS_PRECISE_WORK
        return cls(
            fold_count=fold_count,
            precise=(is_precise,) * width,
            compiled=work > compiled_from,
            compiled_from=compiled_from,
        )

    def refined(self, shape: tuple[int, int], doubtful: Integers | None = None) -> "Pass":
        """A precise pass. On wide data, the first is confined to a few doubtful columns."""
        compiled = self.compiled or moment_work(*shape) * NUMPY_PRECISE_COST > self.compiled_from
        width = len(self.precise)
        may_confine = compiled and width > CONFINED_FROM_WIDTH and not any(self.precise)
        are_few = doubtful is not None and 0 < len(doubtful) < width // CONFINED_BELOW_ONE_IN
        if may_confine and are_few:
            precise = np.zeros(width, bool)
            precise[doubtful] = True
        else:
            precise = np.ones(width, bool)
        return replace(self, precise=tuple(precise.tolist()), compiled=compiled, levels=None)

    def shares(self, block: Block) -> bool:
        has_many_tasks = self.separate_targets and block.target_count > TASK_TARGETS
        is_wide = self.compiled and fills_a_shared_matrix(block)
        return not self.device and (has_many_tasks or is_wide)

    def __call__(self, block: "Block | DeviceBlock") -> list[DenseMoments]:
        if self.device or not isinstance(block, Block):
            return self._on_device(block)
        if self.separate_targets:
            return self._with_separate_targets(block)
        precision = block.column_precision()
        block, sparse_shifts = block.with_full_columns_shifted()
        origin = provisional_centre(block)
        precise = np.array(self.precise)
        with np.errstate(all="ignore"):  # overflow and NaN are found from the result
            sums = self._sums(block, origin, precise)
        squares = reduce(np.add, (diagonal_of(fold_sums) for fold_sums in sums))
        check_magnitudes(block, origin, squares[:-1])
        origin[: block.sparse_width] = sparse_shifts
        row_counts = _row_counts(block, self.fold_count)
        folds = [
            DenseMoments.from_sums(rows, origin, fold_sums, precise, precision)
            for rows, fold_sums in zip(row_counts, sums, strict=True)
        ]
        if self.single:
            # An error of one rounding, which is half the gap between neighbours.
            coarseness = SINGLE_EPSILON / 2 / EPSILON
            return [replace(fold, error=fold.error * coarseness) for fold in folds]
        return folds

    def _on_device(self, block: "Block | DeviceBlock") -> list[DenseMoments]:
        """On a device, a precise pass is never confined to some columns."""
        from leastwise.core.accumulators.device import DeviceAccumulator, source_of

        rows = source_of(block, self.device)
        origin = provisional_centre(rows.sample(CENTRE_ROWS))
        accumulator = DeviceAccumulator(
            device=rows.device,
            origin=origin,
            precise=any(self.precise),
            separate_targets=self.separate_targets,
        )
        folds = [accumulator.measure(fold) for fold in rows.by_fold(self.fold_count)]
        squares = reduce(np.add, (fold.squares for fold in folds))
        sizes = np.sqrt(squares) + np.abs(origin)
        if not _are_in_range(sizes):
            check_magnitudes(rows.extremes(), origin, squares)
        return [fold.moments for fold in folds]

    def _with_separate_targets(self, block: Block) -> list[DenseMoments]:
        """The features' moments by this pass, with the targets' beside them."""
        from leastwise.core.many_targets import sums_of_each_fold

        count = block.width - block.target_count
        precision = block.column_precision()
        of_features = replace(self, precise=self.precise[:count], separate_targets=False)
        folds = of_features(replace(block, targets=block.targets[:, :0], precision=None))

        block, _ = block.with_full_columns_shifted()
        origin = provisional_centre(block)
        origin[block.sparse_width : count] = folds[0].origin[block.sparse_width :]
        with np.errstate(all="ignore"):  # overflow and NaN are found from the result
            sums = sums_of_each_fold(block, origin, self.fold_count, precise=any(self.precise))
            squares = np.sum([rounded(fold_sums.squares) for fold_sums in sums], axis=0)
        targets = Block(dense=block.dense[:, :0], targets=block.targets)
        check_magnitudes(targets, origin[count:], squares)
        return [
            moments.with_targets(origin[count:], fold_sums, precision[count:])
            for moments, fold_sums in zip(folds, sums, strict=True)
        ]

    def _sums(
        self, block: Block, origin: Floats, precise: Mask
    ) -> Sequence[Numbers | LevelProducts]:
        if self.levels is None or precise.any():
            return self._shifted_sums(block, origin, precise)
        from leastwise.core.accumulators import levels

        sum_others = partial(self._shifted_sums, precise=np.delete(precise, self.levels))
        return levels.shifted_sums(block, origin, self.levels, sum_others)

    def _shifted_sums(self, block: Block, origin: Floats, precise: Mask) -> list[Numbers]:
        if not self.compiled:
            return plain.shifted_sums(block, origin, self.fold_count, precise=any(self.precise))
        if self.shares(block) and not precise.any():
            from leastwise.core.accumulators import blas

            return [*blas.shifted_sums(block, origin, self.fold_count, single=self.single)]
        from leastwise.core.accumulators import compiled

        return compiled.shifted_sums(block, origin, self.fold_count, precise=precise)


def with_enough_precision(
    rows: Rows,
    use: Callable[[list[DenseMoments]], T],
    plan: Pass,
    folds: list[DenseMoments] | None = None,
) -> T:
    """Hand `use` the moments of each fold. While it needs more precision, read the rows again.

    `folds` are the moments that the plan gives, if they have been measured already.
    """
    while True:
        try:
            return use(folds or rows.reduce(plan, merge_foldwise))
        except NeedsPrecision as need:
            assert not all(plan.precise), "nothing is more precise"
            plan = plan.refined(rows.shape, need.columns)
            folds = None


def repays_compiling(rows: int, width: int) -> bool:
    """Whether the moments of so many rows are summed by kernels, so that numba is loaded anyway."""
    return moment_work(rows, width) > _work_that_repays_numba()


def _work_that_repays_numba() -> int:
    return COMPILED_IN_COMMAND_FROM_WORK if runs_one_command.is_set() else COMPILED_FROM_WORK


def provisional_centre(block: Block) -> Floats:
    """The median of a few rows, and zero for the sparse columns.

    It is near the mean, unmoved by an outlier, and exact for a constant column.
    """
    origin = np.zeros(block.width)
    if len(block):
        stride = max(1, len(block) // CENTRE_ROWS)
        sample = np.concatenate([block.stored[::stride], block.targets[::stride]], axis=1)
        sample.sort(axis=0)
        origin[block.sparse_width :] = sample[len(sample) // 2]
    return origin


def _row_counts(block: Block, fold_count: int) -> list[int]:
    """How many rows of each fold have a positive weight."""
    if block.folds is None:
        return [block.weighted_rows]
    folds = block.folds if block.weights is None else block.folds[block.weights > 0]
    return [int(np.count_nonzero(folds == fold)) for fold in range(fold_count)]


def check_magnitudes(block: Block, origin: Floats, squares: Floats) -> None:
    """Refuse what squaring would turn into infinity or zero. The sums show where to look."""
    sizes = np.sqrt(squares) + np.abs(origin)
    if _are_in_range(sizes):
        return
    is_in_range = (sizes > SMALLEST) & (sizes < LARGEST)
    dense_width = block.stored.shape[1]
    for column in np.flatnonzero(~is_in_range).tolist():
        place = column - block.sparse_width
        if block.sparse and place < 0:
            values = block.sparse.values
        elif place < dense_width:
            values = column_of(block.stored, place)
        else:
            values = block.targets[:, place - dense_width]
        _check_column(values, sizes[column])


def _are_in_range(sizes: Floats) -> bool:
    return bool(sizes.min() > SMALLEST and sizes.max() < LARGEST)


def _check_column(values: Floats, size: float) -> None:
    """Refuse a column whose size is out of range, unless that is because it is all zeros."""
    largest = float(np.abs(values.astype(float)).max(initial=0))
    if not np.isfinite(largest):
        raise NotFiniteError
    overflows = not size < LARGEST  # an overflow may have left NaN
    if largest and (largest < SMALLEST or overflows):
        raise out_of_range(largest)


def out_of_range(largest: float) -> DataError:
    return DataError(
        f"A column whose values reach {largest:.3g} is out of range: sizes, times the root of "
        f"the total weight, must lie between {SMALLEST:.0e} and {LARGEST:.0e}. "
        "Change its units."
    )
