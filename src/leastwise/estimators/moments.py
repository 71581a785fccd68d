"""Measuring an estimator's rows as a cross-product matrix."""

from collections.abc import Callable
from typing import TypeVar

from leastwise.core.moments import ColumnMoments, DenseMoments, merge_foldwise
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import Rows
from leastwise.core.wide import MAX_MOMENT_COLUMNS
from leastwise.errors import DataError

T = TypeVar("T")


def require_room_for_matrix(rows: Rows) -> None:
    """Refuse a cross-product matrix that is too large, before it is allocated."""
    _, width = rows.shape
    if width > MAX_MOMENT_COLUMNS:
        raise DataError(
            f"This needs the moments of {width:,} columns; the limit is {MAX_MOMENT_COLUMNS:,}. "
            "Wider data must be sparse or have fewer rows than columns, and go to fit in one piece."
        )


def with_dense_moments(rows: Rows, use: Callable[[DenseMoments], T]) -> T:
    """Hand `use` the rows' moments, and again more precisely if it raises `NeedsPrecision`."""

    def use_only_fold(folds: list[DenseMoments]) -> T:
        (moments,) = folds
        if not moments.rows:
            raise DataError("There are no rows of non-zero weight.")
        return use(moments)

    require_room_for_matrix(rows)
    return with_enough_precision(rows, use_only_fold, Pass.first(rows.shape, compiled=True))


def precise_moments(rows: Rows) -> DenseMoments:
    """The moments in double-double at once, for rows that cannot be read again."""
    precise_pass = Pass.first(rows.shape, compiled=True).refined(rows.shape)
    (moments,) = rows.reduce(precise_pass, merge_foldwise)
    return moments


def fold_moments(rows: Rows, fold_count: int = 1) -> list[DenseMoments]:
    """The moments of each fold from one pass, in float64, which is all that a path uses."""
    require_room_for_matrix(rows)
    fast_pass = Pass.first(rows.shape, fold_count, compiled=True, may_be_precise=False)
    return rows.reduce(fast_pass, merge_foldwise)


def each_target(moments: ColumnMoments, features: int) -> list[ColumnMoments]:
    """For each target, the moments of the features and that target alone."""
    if moments.width == features + 1:
        return [moments]
    return [moments.select([*range(features), target]) for target in range(features, moments.width)]
