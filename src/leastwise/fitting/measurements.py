"""What only the rows can tell, once the coefficients are known, measured block by block."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.identity import Identity
from leastwise.core.rows import stretches
from leastwise.diagnostics.row_screen import UnusualRows
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.meat import Meat, Sandwich, measure_meat

if TYPE_CHECKING:
    from leastwise.inference.instruments.auxiliary import Auxiliary

MOST_STACKED = 12  # fits that are applied in one matrix product

Screen = Callable[[Block, Identity, Floats], UnusualRows]  # of some rows, with their residuals


class AbsoluteErrors(NamedTuple):
    """Weighted sums for each fold, in the target's own units."""

    weights: Floats
    fitted: Floats  # of the model's errors
    held_out: Floats  # of the errors of the fit that was made without the fold

    def merge(self, other: "AbsoluteErrors") -> "AbsoluteErrors":
        return AbsoluteErrors(
            weights=self.weights + other.weights,
            fitted=self.fitted + other.fitted,
            held_out=self.held_out + other.held_out,
        )

    def mean(self, folds: Iterable[int], held_out: bool) -> float | None:
        """The mean absolute error over these folds, if they have rows."""
        errors = self.held_out if held_out else self.fitted
        folds = list(folds)
        weight = sum(self.weights[folds])
        return float(sum(errors[folds]) / weight) if weight else None


@dataclass(frozen=True, slots=True)
class Measurements:
    absolute_errors: AbsoluteErrors
    unusual_rows: UnusualRows
    meat: Meat | None
    saw_all_rows: bool = True  # if not, these are from the sample
    auxiliary_meats: tuple[Meat, ...] = ()  # for the tests of instruments

    def merge(self, later: "Measurements") -> "Measurements":
        meat = self.meat or later.meat  # a block of held-out rows has none
        auxiliary_meats = self.auxiliary_meats or later.auxiliary_meats
        if self.meat and later.meat:
            meat = self.meat.merge(later.meat)
            pairs = zip(self.auxiliary_meats, later.auxiliary_meats, strict=True)
            auxiliary_meats = tuple(first.merge(second) for first, second in pairs)
        return Measurements(
            absolute_errors=self.absolute_errors.merge(later.absolute_errors),
            unusual_rows=self.unusual_rows.merge(later.unusual_rows),
            meat=meat,
            auxiliary_meats=auxiliary_meats,
        )


@dataclass(frozen=True, slots=True)
class Measure:
    """Takes all the measurements of a block together, since they share its fitted values."""

    coefficients: Coefficients
    fold_coefficients: dict[int, Coefficients]
    restore: Callable[[Floats], Floats] | None  # undoes a transform; None measures no errors
    training_folds: int
    equations: EstimatingEquations | None
    screen: Screen | None
    sandwich: Sandwich | None
    auxiliaries: "Sequence[Auxiliary]" = ()

    def __call__(self, block: Block, identity: Identity) -> Measurements:
        assert block.folds is not None
        fitted, held_out = fitted_and_held_out(block, self.coefficients, self.fold_coefficients)
        errors = self._absolute_errors(block, fitted, held_out)
        has_training_rows = errors.weights[: self.training_folds].any()
        if not has_training_rows or not (self.screen or self.sandwich):
            return Measurements(absolute_errors=errors, unusual_rows=UnusualRows(), meat=None)

        if errors.weights[self.training_folds :].any():
            training = np.flatnonzero(block.folds < self.training_folds)
            block = block.take(training)
            identity = identity.take(training)
            fitted = fitted[training]
        residuals = block.targets[:, 0] - fitted
        unusual = self.screen(block, identity, residuals) if self.screen else UnusualRows()
        if not (self.sandwich and self.equations):
            return Measurements(absolute_errors=errors, unusual_rows=unusual, meat=None)
        return Measurements(
            absolute_errors=errors,
            unusual_rows=unusual,
            meat=measure_meat(self.sandwich, self.equations, block, identity, residuals),
            auxiliary_meats=tuple(
                one.meat(self.sandwich, self.equations, block, identity) for one in self.auxiliaries
            ),
        )

    def _absolute_errors(self, block: Block, fitted: Floats, held_out: Floats) -> AbsoluteErrors:
        folds = block.folds
        assert folds is not None
        count = self.training_folds + 2  # validation and test
        weights = _by_fold(folds, block.weights, count)
        restore = self.restore
        if restore is None:
            unknown = np.full(count, np.nan)
            return AbsoluteErrors(weights=weights, fitted=unknown, held_out=unknown)
        actual = restore(block.with_effects(block.targets[:, 0]))

        def summed_errors(predicted: Floats) -> Floats:
            sizes = actual - restore(block.with_effects(predicted))
            np.abs(sizes, out=sizes)
            return _by_fold(folds, sizes if block.weights is None else sizes * block.weights, count)

        of_fitted = summed_errors(fitted)
        of_held_out = summed_errors(held_out) if self.fold_coefficients else of_fitted
        return AbsoluteErrors(weights=weights, fitted=of_fitted, held_out=of_held_out)


def _by_fold(folds: Integers, values: Floats | None, count: int) -> Floats:
    """The sum of the values in each fold or, without values, its count of rows."""
    if folds.any():
        return np.bincount(folds, values, count)
    sums = np.zeros(count)
    sums[0] = len(folds) if values is None else values.sum()
    return sums


def fitted_and_held_out(
    block: Block, coefficients: Coefficients, fold_coefficients: dict[int, Coefficients]
) -> tuple[Floats, Floats]:
    """Each row's prediction by the model, and by the fit made without its fold if there is one."""
    assert block.folds is not None
    fits = [coefficients, *fold_coefficients.values()]
    predictions = _predict_with_each(block, fits)
    if not fold_coefficients:
        return predictions[0], predictions[0]
    last_fold = max([int(block.folds.max(initial=0)), *fold_coefficients])
    fit_of_fold = np.zeros(last_fold + 1, np.intp)
    fit_of_fold[list(fold_coefficients)] = np.arange(1, len(fits))
    # Indexing the flat array is several times quicker than indexing by fit and by row.
    own = fit_of_fold.take(block.folds) * len(block) + np.arange(len(block))
    held_out = predictions.ravel().take(own)
    if block.held_out is not None:
        held_out = np.where(np.isnan(block.held_out), held_out, block.held_out)
    return predictions[0], held_out


def _predict_with_each(block: Block, fits: list[Coefficients]) -> Floats:
    """A row of predictions for each fit."""
    if len(fits) > MOST_STACKED:
        return np.array([fit.predict(block) for fit in fits])
    slopes = np.array([fit.slopes for fit in fits])
    sparse_slopes, dense_slopes = np.hsplit(slopes, [block.sparse_width])
    predictions = np.empty((len(fits), len(block)))
    for rows in stretches(len(block), block.dense.shape[1]):
        np.matmul(dense_slopes, block.dense[rows].T, out=predictions[:, rows])
    if block.sparse:
        for fit, from_sparse in enumerate(block.sparse.times_each(sparse_slopes)):
            predictions[fit] += from_sparse
    predictions += np.array([[fit.intercept] for fit in fits])
    return predictions
