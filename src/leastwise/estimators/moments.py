"""The moments of an estimator's rows: of them all, and of each split of a scikit-learn splitter."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.model_selection import check_cv

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.core.moments import all_but_each, merge_all, merge_foldwise
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import ArrayRows
from leastwise.core.wide import MAX_MOMENT_COLUMNS, WIDE_SPARSE_FROM_COLUMNS, WideMoments, is_wide
from leastwise.errors import DataError, OptionError
from leastwise.estimators.inputs import as_data_errors

T = TypeVar("T")

MOST_FOLD_CELLS = 1 << 26


def keeps_rows(block: Any) -> bool:
    """Whether the block is too wide for a cross-product matrix to pay."""
    features = block.width - block.target_count
    if not isinstance(block, Block):
        return False
    return features > WIDE_SPARSE_FROM_COLUMNS if block.sparse else is_wide(len(block), features)


def as_rows(block: Any, threads: int | None = None) -> Any:
    """For a pass that makes a cross-product matrix. One too large is refused before it is allocated."""
    if block.width > MAX_MOMENT_COLUMNS:
        raise DataError(
            f"This needs the moments of {block.width:,} columns; the limit is {MAX_MOMENT_COLUMNS:,}. Wider data "
            "must be sparse or have fewer rows than columns, and go to fit in one piece."
        )
    return ArrayRows(block, threads) if isinstance(block, Block) else block


def with_moments(block: Any, use: Callable[[Any], T], threads: int | None = None) -> T:
    if keeps_rows(block):
        return use(WideMoments.of(block, keep_sparse=True))
    rows = as_rows(block, threads)
    return with_enough_precision(
        rows, lambda folds: use(_weighty(folds[0])), Pass.first(rows.shape, compiled=True)
    )


def _weighty(moments: Any) -> Any:
    if not moments.rows:
        raise DataError("There are no rows of non-zero weight.")
    return moments


def each_target(moments: Any, features: int) -> list[Any]:
    if moments.width == features + 1:
        return [moments]
    return [moments.select([*range(features), target]) for target in range(features, moments.width)]


class Split(NamedTuple):
    training: Any
    held: Any
    held_rows: Integers | slice


def split_moments(
    block: Any, cv: Any, X: Any, groups: Any, threads: int | None
) -> tuple[Any, Iterator[Split]]:
    """The moments of all the rows, and of each split. Folds that share out the rows take a single pass."""
    if not isinstance(block, Block) and not (cv is None or isinstance(cv, Integral)):
        raise OptionError(
            "With Dask arrays, cv must be a number of folds: a splitter would list every row."
        )
    count, splits = len(block), _splits(block, cv, X, groups)
    if keeps_rows(block):
        whole = WideMoments.of(block, keep_sparse=True)
        return whole, _one_by_one(
            splits, count, lambda rows: whole.only(np.bincount(rows, minlength=count))
        )

    def measure(rows: Block, fold_count: int = 1) -> list[Any]:
        return as_rows(rows, threads).reduce(
            Pass.first((len(rows), rows.width), fold_count, compiled=True, may_be_precise=False),
            merge_foldwise,
        )

    parted = None
    if not isinstance(block, Block):
        parted = replace(block, fold_edges=[held.stop for _, held in splits[:-1]])
    elif (
        len(splits) * block.width**2 <= MOST_FOLD_CELLS
        and (labels := _fold_labels(splits, count)) is not None
    ):
        parted = replace(block, folds=labels)
    if parted is not None:
        folds = measure(parted, len(splits))
        trios = zip(all_but_each(folds), folds, splits, strict=True)
        return merge_all(folds), _checked(
            Split(training, held, rows) for training, held, (_, rows) in trios
        )
    return measure(block)[0], _one_by_one(splits, count, lambda rows: measure(block.take(rows))[0])


def _splits(block: Any, cv: Any, X: Any, groups: Any) -> list[tuple[Any, Any]]:
    """Training and held-out rows. Plain K folds are slices, with None for "all the others"."""
    folds, count = 5 if cv is None else cv, len(block)
    if isinstance(folds, Integral) and 2 <= int(folds) <= count:
        edges = [
            at * (count // int(folds)) + min(at, count % int(folds)) for at in range(int(folds) + 1)
        ]
        return [(None, slice(edges[at], edges[at + 1])) for at in range(int(folds))]
    y = (
        (block.targets[:, 0] if block.target_count == 1 else block.targets)
        if isinstance(block, Block)
        else None
    )
    with as_data_errors():
        splits = list(check_cv(cv).split(X, y, **({} if groups is None else {"groups": groups})))
    if any(
        np.asarray(rows).dtype != bool and np.max(rows, initial=0) >= count
        for pair in splits
        for rows in pair
    ):
        raise DataError(f"cv names a row past the last, though X has only {count:,}.")
    if not splits:
        raise DataError("cv gave no splits. Was it a generator that has already been used?")
    return [
        tuple(
            np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows, np.intp)
            for rows in pair
        )
        for pair in splits
    ]


def _one_by_one(
    splits: list[tuple[Any, Any]], count: int, measure: Callable[[Integers], Any]
) -> Iterator[Split]:
    rows = np.arange(count)
    return _checked(
        Split(
            measure(np.delete(rows, held) if training is None else rows[training]),
            measure(rows[held]),
            held,
        )
        for training, held in splits
    )


def _fold_labels(splits: list[tuple[Any, Any]], count: int) -> Integers | None:
    """Each row's fold, if every row is held out once and trains for all the other folds."""
    if not 2 <= len(splits) < 2**15:
        return None
    labels = np.full(count, -1, np.int16)
    for fold, (training, held) in enumerate(splits):
        if training is not None:
            seen = np.zeros(count, bool)
            seen[training], seen[held] = True, True
            if len(training) + len(held) != count or not seen.all() or (labels[held] >= 0).any():
                return None
        labels[held] = fold
    return labels if labels.min() >= 0 else None


def _checked(splits: Iterator[Split]) -> Iterator[Split]:
    for at, split in enumerate(splits):
        if not (split.training.rows and split.held.rows):
            raise DataError(
                f"Split {at} of cv has no rows of positive weight on one side. Use other folds."
            )
        yield split
