"""How well a model predicts a set of rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant
from leastwise.inference.smearing import ResidualSummary

if TYPE_CHECKING:
    from leastwise.inference.loss_error import LossError


def target_mean(folds: Iterable[ColumnMoments]) -> float:
    """Of the last column, over these sets of rows. It is exact if they all have the same."""
    filled = [(fold.total_weight, float(rounded(fold.mean)[-1])) for fold in folds if fold.rows]
    if not filled:
        return 0.0
    _, origin = max(filled)
    total = sum(weight for weight, _ in filled)
    return origin + sum(weight / total * (mean - origin) for weight, mean in filled)


@dataclass(frozen=True)
class PredictionError:
    """Weighted sums of squared errors over some rows, which merge across folds."""

    target: ColumnMoments  # of the target alone, over these rows
    squared_error: float
    baseline_error: float  # of predicting the training rows' mean
    unseen_rows: int = 0  # those with a level that no training row had
    folds: int = 1  # how many were pooled
    residuals: ResidualSummary | None = None  # of a transformed target's training rows
    by_loss: "tuple[LossError, ...]" = ()  # of each fold, if the fit's loss is not the squared one
    is_short: bool = False  # whether the fit of some fold stopped short of its optimum

    @classmethod
    def of(
        cls,
        target: ColumnMoments,
        squared_error: float,
        training_mean: float,
        unseen_rows: int,
        residuals: ResidualSummary | None = None,
    ) -> "PredictionError":
        return cls(
            target=target,
            squared_error=squared_error,
            baseline_error=target.squared_error(np.zeros(0), training_mean),
            unseen_rows=unseen_rows,
            residuals=residuals,
        )

    def merge(self, other: "PredictionError") -> "PredictionError":
        return PredictionError(
            target=self.target.merge(other.target),
            squared_error=self.squared_error + other.squared_error,
            baseline_error=self.baseline_error + other.baseline_error,
            unseen_rows=self.unseen_rows + other.unseen_rows,
            folds=self.folds + other.folds,
            residuals=self.residuals and other.residuals and self.residuals.merge(other.residuals),
            by_loss=self.by_loss + other.by_loss,
            is_short=self.is_short or other.is_short,
        )

    @cached_property
    def pooled_loss(self) -> "LossError":
        """Over all the folds. Only for a fit that has `by_loss`."""
        return reduce(lambda first, second: first.merge(second), self.by_loss)

    def rmse(self) -> float:
        return math.sqrt(self.squared_error / self.target.total_weight)

    def baseline_rmse(self) -> float:
        return math.sqrt(self.baseline_error / self.target.total_weight)

    def r_squared(self, centred: bool = True) -> float | None:
        """1 − RSS / TSS, or None if the target does not vary."""
        target = self.target if centred else self.target.about_zero()
        if is_constant(target)[0]:
            return None
        return 1 - self.squared_error / float(target.sums_of_squares[0])
