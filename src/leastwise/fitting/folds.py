"""Which folds train for each one that is held out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leastwise.core.arrays import Mask
from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import ColumnMoments, DenseMoments, all_but_each, merge_all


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


def coarse(moments: ColumnMoments) -> ColumnMoments:
    """In float64, which is many times quicker to merge and to solve."""
    return moments.coarse() if isinstance(moments, DenseMoments) else moments


def is_precise(moments: ColumnMoments) -> bool:
    """Whether they are held in double-double."""
    return isinstance(moments, DenseMoments) and isinstance(moments.cross, DoubleDouble)


def target_alone(moments: ColumnMoments) -> ColumnMoments:
    return coarse(moments.select([moments.width - 1]))


def has_values(moments: ColumnMoments, columns: Mask) -> bool:
    """Whether any row is nonzero in these columns of levels: only exact zeros carry no error."""
    return bool(moments.error[:-1][columns].any())
