"""What only the rows can tell, once the coefficients are known, measured block by block."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.identity import Identity
from leastwise.design.size_limits import HELD_OUT_FOLDS
from leastwise.diagnostics.row_screen import UnusualRows
from leastwise.fitting.validation.predictions import fitted_and_held_out
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.meat import Meat, Sandwich, measure_meat

if TYPE_CHECKING:
    from leastwise.inference.instruments.auxiliary import Auxiliary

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
    """Of a block or, once merged, of all the rows."""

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
    compiled: bool = False  # whether the fit is large enough to have loaded numba

    def __call__(self, block: Block, identity: Identity) -> Measurements:
        assert block.folds is not None
        fitted, held_out = fitted_and_held_out(
            block, self.coefficients, self.fold_coefficients, compiled=self.compiled
        )
        errors = self._absolute_errors(block, fitted, held_out)
        has_training_rows = errors.weights[: self.training_folds].any()
        if not has_training_rows or not (self.screen or self.sandwich):
            return Measurements(absolute_errors=errors, unusual_rows=UnusualRows(), meat=None)

        if errors.weights[self.training_folds :].any():
            training = np.flatnonzero(block.folds < self.training_folds)
            block = block.pick(training)
            identity = identity.take(training)
            fitted = fitted[training]
        residuals = block.targets[:, 0] - fitted
        unusual = self.screen(block, identity, residuals) if self.screen else UnusualRows()
        sandwich = self.sandwich
        equations = self.equations
        if not (sandwich and equations):
            return Measurements(absolute_errors=errors, unusual_rows=unusual, meat=None)
        if equations.residuals:
            residuals = equations.residuals(block)
        meat = measure_meat(sandwich, equations, block, identity, residuals, compiled=self.compiled)
        return Measurements(
            absolute_errors=errors,
            unusual_rows=unusual,
            meat=meat,
            auxiliary_meats=tuple(
                one.meat(sandwich, equations, block, identity, compiled=self.compiled)
                for one in self.auxiliaries
            ),
        )

    def _absolute_errors(self, block: Block, fitted: Floats, held_out: Floats) -> AbsoluteErrors:
        folds = block.folds
        assert folds is not None
        count = self.training_folds + HELD_OUT_FOLDS
        restore = self.restore
        if restore is None:
            unknown = np.full(count, np.nan)
            weights = _by_fold(folds, block.weights, count)
            return AbsoluteErrors(weights=weights, fitted=unknown, held_out=unknown)
        actual = restore(block.with_effects(block.targets[:, 0]))
        fitted = restore(block.with_effects(fitted))
        held_out = restore(block.with_effects(held_out)) if self.fold_coefficients else fitted
        if self.compiled:
            from leastwise.core.kernels.fitted import absolute_errors

            sums = absolute_errors(actual, fitted, held_out, block.weights, folds, count)
            return AbsoluteErrors(*sums)

        def summed_errors(predicted: Floats) -> Floats:
            sizes = np.abs(actual - predicted)
            return _by_fold(folds, sizes if block.weights is None else sizes * block.weights, count)

        return AbsoluteErrors(
            weights=_by_fold(folds, block.weights, count),
            fitted=summed_errors(fitted),
            held_out=summed_errors(held_out),
        )


def _by_fold(folds: Integers, values: Floats | None, count: int) -> Floats:
    """The sum of the values in each fold or, without values, its count of rows."""
    if folds.any():
        return np.bincount(folds, values, count)
    sums = np.zeros(count)
    sums[0] = len(folds) if values is None else values.sum()
    return sums
