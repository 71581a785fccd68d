"""Which folds train for those that are held out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leastwise.core.column_moments import ColumnMoments, all_but_each, merge_all
from leastwise.design.folds.splits import Splitter


class Round(NamedTuple):
    """One round of cross-validation."""

    training: list[int]
    held_out: list[int]  # one fold, unless a gap has cut a stretch of time into several


def fold_plan(folds: Sequence[int], splitter: Splitter) -> list[Round]:
    """The rounds among these folds.

    Each is predicted from all the others or, in time order, from those that end before its gap.
    """
    if splitter.time is None:
        rounds = [Round([fold for fold in folds if fold != held], [held]) for held in folds]
    else:
        rounds = [
            Round(
                training=[fold for fold in folds if fold in stretch.training],
                held_out=[fold for fold in folds if fold in stretch.held_out],
            )
            for stretch in splitter.stretches
        ]
    return [one for one in rounds if one.training and one.held_out]


def rounds_with_moments(
    folds: Sequence[ColumnMoments], splitter: Splitter
) -> Iterator[tuple[Round, ColumnMoments]]:
    """Each round among all the training folds, with the moments that it trains on."""
    plan = fold_plan(range(len(folds)), splitter)
    if splitter.time is not None:
        yield from ((one, merge_all(folds[fold] for fold in one.training)) for one in plan)
    elif plan:
        yield from zip(plan, all_but_each(folds), strict=True)
