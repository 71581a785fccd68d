"""How well a line predicts some rows, from their moments, or from the rows where the target was transformed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant
from leastwise.core.moments import DenseMoments, all_but_each, merge_all


@dataclass(frozen=True, slots=True)
class Score:
    target: DenseMoments  # of the target alone, over the rows scored
    squared_error: float
    baseline_error: float  # of predicting the training rows' mean
    unseen_rows: int = 0

    @classmethod
    def of(
        cls,
        target: DenseMoments,
        squared_error: float,
        training_target: DenseMoments,
        unseen_rows: int = 0,
    ) -> "Score":
        baseline = target.squared_error(np.zeros(0), float(rounded(training_target.mean)[0]))
        return cls(target, squared_error, baseline, unseen_rows)

    def merge(self, other: "Score") -> "Score":
        errors = (
            self.squared_error + other.squared_error,
            self.baseline_error + other.baseline_error,
        )
        return Score(self.target.merge(other.target), *errors, self.unseen_rows + other.unseen_rows)

    def rmse(self) -> float:
        return math.sqrt(self.squared_error / self.target.total_weight)

    def baseline_rmse(self) -> float:
        return math.sqrt(self.baseline_error / self.target.total_weight)

    def r_squared(self, centred: bool = True) -> float | None:
        """None if the target does not vary."""
        target = self.target if centred else self.target.about_zero()
        return (
            None
            if is_constant(target)[0]
            else 1 - self.squared_error / float(target.sums_of_squares[0])
        )


def target_of(moments: DenseMoments) -> DenseMoments:
    return moments.select([moments.width - 1])


def fold_plan(count: int, in_time: bool) -> list[tuple[list[int], int]]:
    """For each fold that is held out, the folds that train for it."""
    if in_time:
        return [(list(range(held)), held) for held in range(1, count)]
    return [
        ([fold for fold in range(count) if fold != held], held)
        for held in range(count)
        if count > 1
    ]


def training_sets(folds: Sequence[DenseMoments], in_time: bool) -> Iterator[DenseMoments]:
    """The training moments for each entry of `fold_plan`."""
    if in_time:
        yield from (merge_all(folds[:held]) for held in range(1, len(folds)))
    elif len(folds) > 1:
        yield from all_but_each(folds)


@dataclass(frozen=True, slots=True)
class RowErrors:
    """Measures one line in each part: its errors in the target's original units, and its rows of new levels."""

    fits: dict[int, Coefficients]
    restore: Callable[[Floats], Floats]

    def __call__(self, block: Block) -> Floats:
        assert block.folds is not None
        totals = np.zeros((max(self.fits) + 1, 2))
        for fold, coefficients in self.fits.items():
            rows = block.folds == fold
            errors = self.restore(block.targets[rows, 0]) - self.restore(
                coefficients.predict(block)[rows]
            )
            with np.errstate(over="ignore"):
                totals[fold, 0] = errors @ (
                    errors if block.weights is None else errors * block.weights[rows]
                )
            totals[fold, 1] = np.count_nonzero(block.uses(coefficients.unseen)[rows])
        return totals
