"""Errors by a fit's own loss, beside those of a constant."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import ON_THE_FIT, Coefficients
from leastwise.core.losses import Cost
from leastwise.core.order_statistics import Tally
from leastwise.design.terms import Factor
from leastwise.inference.loss_error import LossError, Misses

NEAR_THE_FIT = 1e-6  # of the target's size: only a row so near is tested for lying on the fit

# Of a row's error. Predictions that differ by less are equally wrong: then neither the rounding of
# a wild row's loss nor a solver's tolerance counts as a gain.
LEAST_DIFFERENCE = 1e-6


class Rivals(NamedTuple):
    """A model and a constant, fitted to the same rows by the same loss."""

    model: Coefficients
    constant: float


def total(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values @ weights)


def residuals_beyond_rounding(block: Block, coefficients: Coefficients) -> Floats:
    """Zero for a row that the fit passes through."""
    targets = block.targets[:, 0]
    residuals = targets - coefficients.predict(block)
    lengths = np.abs(residuals)
    usual_size = abs(coefficients.intercept) + lengths.sum() / max(len(block), 1)
    near = np.flatnonzero(lengths <= NEAR_THE_FIT * (np.abs(targets) + usual_size))
    is_rounding = coefficients.passes_through(block.take(near), lengths[near])
    residuals[near[is_rounding]] = 0.0
    return residuals


@dataclass(frozen=True, slots=True)
class ScoreFolds:
    """Measures a block: the error on each fold of the rivals that are listed under it."""

    rivals: dict[int, Rivals]
    cost: Cost  # the whole fit's, so that every fold is judged alike
    common_target: Factor  # likewise
    target: Factor  # as the blocks have it, which a fold may have learned for itself

    def __call__(self, block: Block) -> dict[int, LossError]:
        errors = {}
        model = None
        targets = Block(dense=block.dense[:, :0], targets=block.targets, weights=block.weights)
        for fold, rivals in self.rivals.items():
            if rivals.model is not model:  # the whole fit is listed under every fold
                model = rivals.model
                residuals = residuals_beyond_rounding(block, model)
            is_in_fold = np.asarray(block.folds == fold)
            if is_in_fold.all():
                errors[fold] = self._error(targets, residuals, rivals.constant)
            else:
                places = np.flatnonzero(is_in_fold)
                errors[fold] = self._error(targets.take(places), residuals[places], rivals.constant)
        return errors

    def _error(self, block: Block, of_model: Floats, level: float) -> LossError:
        of_constant = block.targets[:, 0] - level
        sizes = np.abs(of_constant)
        is_level = sizes <= ON_THE_FIT * abs(level)
        of_constant[is_level] = 0.0
        sizes[is_level] = 0.0
        model, model_losses = self._misses(block, of_model)
        constant, gains = self._misses(block, of_constant)
        gains -= model_losses
        gains[np.abs(of_constant - of_model) <= LEAST_DIFFERENCE * sizes] = 0.0

        counts = self.cost.counts(block)
        counted_gains = gains if counts is None else gains * counts
        weight = observations = float(len(block))
        if block.weights is not None:
            weight = float(block.weights.sum())
            with_weight = float(np.count_nonzero(block.weights))
            observations = weight if self.cost.by_frequency else with_weight
        return LossError(
            model=model,
            constant=constant,
            weight=weight,
            loss_weight=weight if self.cost.scale is None else observations,
            observations=observations,
            gain=float(counted_gains.sum()),
            gain_squares=total(counted_gains, gains if self.cost.by_frequency else counted_gains),
        )

    def _misses(self, block: Block, residuals: Floats) -> tuple[Misses, Floats]:
        """The sums, and each row's loss."""
        targets = block.targets[:, 0]
        below = 0.0
        sizes = None
        if self.cost.scale is None:
            below = total(1 - np.sign(residuals), block.weights) / 2
        else:
            errors = self.target.restore(targets) - self.target.restore(targets - residuals)
            sizes = Tally.of(np.abs(errors, out=errors), block.weights)
        if self.target != self.common_target:
            residuals = self._on_common_scale(targets) - self._on_common_scale(targets - residuals)
        losses = self.cost.of(block, residuals)
        return Misses(loss=total(losses, self.cost.counts(block)), below=below, sizes=sizes), losses

    def _on_common_scale(self, values: Floats) -> Floats:
        common = self.common_target
        values = self.target.restore(values)
        with np.errstate(all="ignore"):  # a prediction beyond the transform's range has no loss
            for step in common.steps[len(common.outcome.steps) :]:
                values = step.apply(values)
        return values
