"""The splits that `cv` asks for: first as rows, and then as moments."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from leastwise.core.arrays import Floats, Integers
from leastwise.core.column_moments import ColumnMoments, all_but_each, merge_all
from leastwise.core.moments import DenseMoments
from leastwise.errors import DataError, OptionError
from leastwise.estimators.arrays import as_data_errors
from leastwise.support.tensors import from_tensor

DEFAULT_FOLDS = 5  # as in scikit-learn
MOST_LABELLED_FOLDS = int(np.iinfo(np.int16).max)
NO_FOLD = -1


class RowSplit(NamedTuple):
    """Which rows train, and which are held out."""

    training: Integers | None  # None stands for all the others
    held: Integers | slice

    def training_rows(self, count: int) -> Integers:
        rows = np.arange(count)
        return np.delete(rows, self.held) if self.training is None else rows[self.training]

    def held_rows(self, count: int) -> Integers:
        return np.arange(count)[self.held]


class Split(NamedTuple):
    """The moments on each side of a split."""

    training: ColumnMoments
    held: ColumnMoments
    held_rows: Integers | slice
    training_weights: Floats | None = None  # of every row, where the moments keep their rows


class SplitMoments(NamedTuple):
    """The moments of all the rows, and of each split of them."""

    whole: ColumnMoments
    splits: Iterator[Split]  # made on demand, so that one is in memory at a time

    @classmethod
    def of(cls, whole: ColumnMoments, splits: Iterable[Split]) -> "SplitMoments":
        return cls(whole=whole, splits=_refusing_empty_sides(splits))

    @classmethod
    def of_folds(cls, folds: list[DenseMoments], splits: list[RowSplit]) -> "SplitMoments":
        """Where each split holds out one fold, and trains on all the others."""
        measured = (
            Split(training=training, held=held, held_rows=split.held)
            for training, held, split in zip(all_but_each(folds), folds, splits, strict=True)
        )
        return cls.of(merge_all(folds), measured)


def list_splits(cv: Any, count: int, X: Any, y: Floats | None, groups: Any) -> list[RowSplit]:
    """The splits of `count` rows. `cv` is a number of folds, a splitter, or a list of splits.

    With `groups`, a number of folds means scikit-learn's `GroupKFold`.
    """
    folds = DEFAULT_FOLDS if cv is None else cv
    if groups is not None:
        return _grouped_splits(folds, count, X, y, from_tensor(groups))
    if isinstance(folds, Integral) and 2 <= int(folds) <= count:
        edges = consecutive_fold_edges(count, int(folds))
        return [RowSplit(training=None, held=slice(start, end)) for start, end in pairwise(edges)]
    with as_data_errors():
        return _row_splits(check_cv(cv).split(X, y), count)


def consecutive_fold_edges(count: int, folds: int) -> list[int]:
    """Where scikit-learn's `KFold` cuts the rows, ends included. Its first few folds are longer."""
    size, longer = divmod(count, folds)
    return [fold * size + min(fold, longer) for fold in range(folds + 1)]


def fold_labels(splits: list[RowSplit], count: int) -> Integers | None:
    """Each row's fold, if every row is held out once and trains for all the other folds."""
    if not 2 <= len(splits) <= MOST_LABELLED_FOLDS:
        return None
    labels = np.full(count, NO_FOLD, np.int16)
    for fold, (training, held) in enumerate(splits):
        if training is not None:
            held_labels = labels[held]
            is_used = np.zeros(count, bool)
            is_used[training] = True
            is_used[held] = True
            uses_each_row_once = len(training) + len(held_labels) == count and is_used.all()
            if not uses_each_row_once or (held_labels != NO_FOLD).any():
                return None
        labels[held] = fold
    return None if labels.min() == NO_FOLD else labels


def _grouped_splits(cv: Any, count: int, X: Any, y: Floats | None, groups: Any) -> list[RowSplit]:
    """Splits that heed the groups. A user's own splitter is left to heed them in its own way."""
    with as_data_errors():
        splitter = GroupKFold(int(cv)) if isinstance(cv, Integral) else check_cv(cv)
        if not type(splitter).__module__.startswith("sklearn."):
            return _row_splits(splitter.split(X, y, groups=groups), count)
        if np.shape(groups) not in ((count,), (count, 1)):
            raise DataError(
                f"groups has shape {np.shape(groups)}, but X has {count:,} rows. Give one per row."
            )
        if "groups" in get_routing_for_object(splitter).split.requests:
            return _row_splits(splitter.split(X, y, groups=groups), count)
        splits = _row_splits(splitter.split(X, y), count)
    _require_groups_apart(splits, np.ravel(groups))
    return splits


def _require_groups_apart(splits: list[RowSplit], groups: np.ndarray) -> None:
    """Refuse splits that were made without the groups, unless they keep each to one side anyway."""
    labels, codes = np.unique(groups, return_inverse=True)
    for at, split in enumerate(splits):
        is_held = np.zeros(len(labels), bool)
        is_held[codes[split.held]] = True
        training_codes = codes[split.training_rows(len(codes))]
        on_both_sides = training_codes[is_held[training_codes]]
        if len(on_both_sides):
            raise OptionError(
                f"This cv ignores groups: its split {at} has group {labels[on_both_sides[0]]} on "
                "both sides. Use a number of folds or a splitter such as GroupKFold, or leave "
                "groups out."
            )


def _row_splits(sides: Iterable[tuple[ArrayLike, ArrayLike]], count: int) -> list[RowSplit]:
    splits = [
        RowSplit(training=_row_numbers(training, count), held=_row_numbers(held, count))
        for training, held in sides
    ]
    if not splits:
        raise DataError("cv gave no splits. Was it a generator that has already been used?")
    return splits


def _row_numbers(side: ArrayLike, count: int) -> Integers:
    """One side of a split, which a splitter may give as numbers or as a mask."""
    rows = np.asarray(side)
    if rows.dtype == bool:
        return np.flatnonzero(rows)
    if rows.max(initial=0) >= count:
        raise DataError(f"cv names a row past the last, though X has only {count:,}.")
    return np.asarray(rows, np.intp)


def _refusing_empty_sides(splits: Iterable[Split]) -> Iterator[Split]:
    for at, split in enumerate(splits):
        if not (split.training.rows and split.held.rows):
            raise DataError(
                f"Split {at} of cv has no rows of positive weight on one side. Use other folds."
            )
        yield split
