"""Squared errors in the target's own units: from moments or, where need be, from the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import has_rows_in
from leastwise.design.terms import Factor
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import FoldFit
from leastwise.inference.prediction_error import PredictionError, target_mean
from leastwise.inference.smearing import ResidualSummary
from leastwise.tables.scan import merge_by_key


class RowTotals(NamedTuple):
    """For each fold, what its moments cannot tell."""

    squared_errors: Floats  # after the target's transform is undone
    unseen_rows: Floats  # how many have a level that the fit's training rows lacked
    residuals: dict[int, ResidualSummary]  # for smearing

    def merge(self, other: "RowTotals") -> "RowTotals":
        return RowTotals(
            squared_errors=self.squared_errors + other.squared_errors,
            unseen_rows=self.unseen_rows + other.unseen_rows,
            residuals=merge_by_key(self.residuals, other.residuals),
        )


@dataclass(frozen=True, slots=True)
class _MeasureRows:
    fits: dict[int, Coefficients]  # for each fold to be scored
    target: Factor
    smeared: frozenset[int]  # the folds whose residuals are to be summarised

    def __call__(self, block: Block) -> RowTotals:
        count = max(self.fits) + 1
        totals = RowTotals(
            squared_errors=np.zeros(count), unseen_rows=np.zeros(count), residuals={}
        )
        for fold, coefficients in self.fits.items():
            rows = block.folds == fold
            predicted = block.with_effects(coefficients.predict(block))[rows]
            targets = block.with_effects(block.targets[:, 0])[rows]
            errors = self.target.restore(targets) - self.target.restore(predicted)
            with np.errstate(over="ignore"):
                weighted = errors if block.weights is None else errors * block.weights[rows]
                totals.squared_errors[fold] = errors @ weighted
            totals.unseen_rows[fold] = np.count_nonzero(block.uses(coefficients.unseen)[rows])
            if fold in self.smeared:
                weights = np.ones(len(targets)) if block.weights is None else block.weights[rows]
                totals.residuals[fold] = ResidualSummary.of(
                    targets - predicted, weights, self.target.growth_rate
                )
        return totals


def squared_errors(data: TrainingData, fits: dict[int, FoldFit]) -> dict[int, PredictionError]:
    """The error of each fit on the fold that it is listed under."""
    encoding = data.encoder.encoding
    is_transformed = encoding.target.is_transformed
    totals = _row_totals(data, fits)
    targets = data.original_targets
    training_means = {
        training: target_mean(targets[fold] for fold in training)
        for training in {tuple(fit.training) for fit in fits.values()}
    }
    errors = {}
    for fold, fit in fits.items():
        if totals and is_transformed:
            squared_error = totals.squared_errors[fold]
        else:
            coefficients = fit.coefficients
            squared_error = data.folds[fold].squared_error(
                coefficients.slopes, coefficients.intercept
            )
        errors[fold] = PredictionError.of(
            target=targets[fold],
            squared_error=float(squared_error),
            training_mean=training_means[tuple(fit.training)],
            unseen_rows=int(totals.unseen_rows[fold]) if totals else 0,
            residuals=totals.residuals.get(fold) if totals else None,
        )
    return errors


def _row_totals(data: TrainingData, fits: dict[int, FoldFit]) -> RowTotals | None:
    """Read the rows, but only if the target is transformed or a fold has a new level."""
    encoding = data.encoder.encoding
    has_new_levels = any(
        has_rows_in(data.folds[fold], fit.coefficients.unseen) for fold, fit in fits.items()
    )
    if data.dataset is None or not fits or not (encoding.target.is_transformed or has_new_levels):
        return None
    coefficients = {fold: fit.coefficients for fold, fit in fits.items()}
    trained_on = frozenset(fold for fold, fit in fits.items() if fold in fit.training)
    smeared = trained_on if encoding.target.is_transformed else frozenset()
    measure = _MeasureRows(fits=coefficients, target=encoding.target, smeared=smeared)
    return data.dataset.rows(encoding).reduce(measure, RowTotals.merge)
