"""Which folds train for each one that is held out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leastwise.core.moments import ColumnMoments, all_but_each, merge_all


class Round(NamedTuple):
    """One round of cross-validation."""

    training: list[int]
    held_out: int


def fold_plan(count: int, in_time: bool) -> list[Round]:
    """Each fold is predicted from all the others or, in time order, from those before it."""
    if in_time:
        return [Round(list(range(held_out)), held_out) for held_out in range(1, count)]
    if count < 2:
        return []
    return [
        Round([fold for fold in range(count) if fold != held_out], held_out)
        for held_out in range(count)
    ]


def training_sets(folds: Sequence[ColumnMoments], in_time: bool) -> Iterator[ColumnMoments]:
    """The training moments for each round of `fold_plan`."""
    if in_time:
        yield from (merge_all(folds[:held_out]) for held_out in range(1, len(folds)))
    elif len(folds) > 1:
        yield from all_but_each(folds)
