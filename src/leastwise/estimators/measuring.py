"""The moments of an estimator's rows: of them all, and of each split of a scikit-learn splitter."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.model_selection import check_cv

from leastwise.core.arrays import Integers
from leastwise.core.blocks import ArrayRows, Block
from leastwise.core.moments import all_but_each, merge_all, merge_partwise
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.wide import MAX_MOMENT_COLUMNS, WIDE_SPARSE_FROM_COLUMNS, WideMoments, is_wide
from leastwise.errors import DataError
from leastwise.estimators.inputs import as_data_errors

T = TypeVar("T")

MOST_FOLD_CELLS = 1 << 26


def keeps_rows(block: Block) -> bool:
    """Whether the block is too wide for a cross-product matrix to pay, or to fit."""
    features = block.width - block.targets.shape[1]
    if block.sparse:
        return features > WIDE_SPARSE_FROM_COLUMNS
    return is_wide(len(block), features) or features > MAX_MOMENT_COLUMNS


def with_moments(block: Block, use: Callable[[Any], T], threads: int | None = None) -> T:
    if keeps_rows(block):
        return use(WideMoments.of(block, keep_sparse=True))
    rows = ArrayRows(block, threads)
    return with_enough_precision(rows, lambda parts: use(parts[0]), Pass.first(rows.shape, compiled=True))


def each_target(moments: Any, features: int) -> list[Any]:
    if moments.width == features + 1:
        return [moments]
    return [moments.select([*range(features), target]) for target in range(features, moments.width)]


class Split(NamedTuple):
    training: Any
    held: Any
    held_rows: Integers | slice


def split_moments(
    block: Block, cv: Any, X: Any, y: Any, groups: Any, threads: int | None
) -> tuple[Any, Iterator[Split]]:
    """The moments of all the rows, and of each split. Folds that share out the rows take a single pass."""
    count, splits = len(block), _splits(len(block), cv, X, y, groups)
    if keeps_rows(block):
        whole = WideMoments.of(block, keep_sparse=True)
        return whole, _one_by_one(splits, count, lambda rows: whole.only(np.bincount(rows, minlength=count)))

    def measure(rows: Block, part_count: int = 1) -> list[Any]:
        return ArrayRows(rows, threads).reduce(
            Pass.first((len(rows), rows.width), part_count, compiled=True, may_be_precise=False), merge_partwise
        )

    labels = _fold_labels(splits, count) if len(splits) * block.width**2 <= MOST_FOLD_CELLS else None
    if labels is not None:
        folds = measure(replace(block, parts=labels), len(splits))
        trios = zip(all_but_each(folds), folds, splits, strict=True)
        return merge_all(folds), _checked(Split(training, held, rows) for training, held, (_, rows) in trios)
    return measure(block)[0], _one_by_one(splits, count, lambda rows: measure(block.take(rows))[0])


def _splits(count: int, cv: Any, X: Any, y: Any, groups: Any) -> list[tuple[Any, Any]]:
    """Training and held-out rows. Plain K folds are slices, with None for "all the others"."""
    folds = 5 if cv is None else cv
    if isinstance(folds, Integral) and 2 <= int(folds) <= count:
        edges = [at * (count // int(folds)) + min(at, count % int(folds)) for at in range(int(folds) + 1)]
        return [(None, slice(edges[at], edges[at + 1])) for at in range(int(folds))]
    with as_data_errors():
        splits = list(check_cv(cv).split(X, y, **({} if groups is None else {"groups": groups})))
    if not splits:
        raise DataError("cv gave no splits. Was it a generator that has already been used?")
    return [
        tuple(np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows, np.intp) for rows in pair)
        for pair in splits
    ]


def _one_by_one(splits: list[tuple[Any, Any]], count: int, measure: Callable[[Integers], Any]) -> Iterator[Split]:
    rows = np.arange(count)
    return _checked(
        Split(measure(np.delete(rows, held) if training is None else rows[training]), measure(rows[held]), held)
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
            raise DataError(f"Split {at} of cv has no rows of positive weight on one side. Use other folds.")
        yield split
