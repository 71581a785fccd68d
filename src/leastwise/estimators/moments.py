"""Measuring an estimator's rows as a cross-product matrix."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from leastwise.core.column_moments import ColumnMoments
from leastwise.core.many_targets import are_many
from leastwise.core.moments import DenseMoments, merge_foldwise
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import Rows, moment_work
from leastwise.core.wide import MAX_MOMENT_COLUMNS, WideMoments
from leastwise.errors import DataError

T = TypeVar("T")

# A class is often fitted in a loop, where the kernel's speed counts for more than its loading.
# NumPy keeps up with it to this much work, as `moment_work` counts it.
COMPILED_FROM_WORK = 4_000_000
PRECISE_UP_TO_WORK = 20_000  # beyond this, NumPy's precise pass would be much of a fit's time


def require_room_for_matrix(rows: Rows) -> None:
    """Refuse a cross-product matrix that is too large, before it is allocated.

    The targets count as one column, since many of them take no matrix of their own.
    """
    width = rows.shape[1] - _target_count(rows) + 1
    if width > MAX_MOMENT_COLUMNS:
        raise DataError(
            f"This needs the moments of {width:,} columns; the limit is {MAX_MOMENT_COLUMNS:,}. "
            "Wider data must be sparse or have fewer rows than columns, and go to fit in one piece."
        )


def first_pass(rows: Rows, fold_count: int = 1, *, may_be_precise: bool = True) -> Pass:
    """The pass to try first, which keeps the targets separate if they are many."""
    count, width = rows.shape
    is_tiny = moment_work(count, width) <= PRECISE_UP_TO_WORK
    plan = Pass.first(
        (count, width),
        fold_count,
        compiled_from=COMPILED_FROM_WORK,
        may_be_precise=may_be_precise and is_tiny,
    )
    targets = _target_count(rows)
    if are_many(targets, width - targets):
        return replace(plan, separate_targets=True)
    return plan


def with_dense_moments(rows: Rows, use: Callable[[DenseMoments], T]) -> T:
    """Hand `use` the rows' moments, and again more precisely if it raises `NeedsPrecision`."""

    def use_only_fold(folds: list[DenseMoments]) -> T:
        (moments,) = folds
        if not moments.rows:
            raise DataError("There are no rows of non-zero weight.")
        return use(moments)

    require_room_for_matrix(rows)
    return with_enough_precision(rows, use_only_fold, first_pass(rows))


def precise_moments(rows: Rows) -> DenseMoments:
    """The moments in double-double at once, for one of many chunks that cannot be read again."""
    precise_pass = replace(first_pass(rows), compiled=True).refined(rows.shape)
    (moments,) = rows.reduce(precise_pass, merge_foldwise)
    return moments


def fold_moments(rows: Rows, fold_count: int = 1) -> list[DenseMoments]:
    """The moments of each fold from one pass, in float64, which is all that a path uses."""
    require_room_for_matrix(rows)
    fast_pass = first_pass(rows, fold_count, may_be_precise=False)
    return rows.reduce(fast_pass, merge_foldwise)


def each_target(moments: ColumnMoments, features: int) -> Iterator[ColumnMoments]:
    """For each target in turn, the moments of the features and that target alone."""
    if moments.width == features + 1:
        yield moments
        return
    for target in range(features, moments.width):
        alone = moments.select(np.append(np.arange(features), target))
        yield alone.compacted() if isinstance(alone, WideMoments) else alone


def _target_count(rows: Rows) -> int:
    """Training rows say how many targets they have. Rows that do not say have one."""
    return getattr(rows, "target_count", 1)
