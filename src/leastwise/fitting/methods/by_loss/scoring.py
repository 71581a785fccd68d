"""Errors by a fit's own loss, beside those of a constant."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import ON_THE_FIT, Coefficients
from leastwise.core.losses import Loss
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


@dataclass(frozen=True, slots=True)
class Yardstick:
    """The whole fit's loss, scale and target, so that every fold is judged alike."""

    loss: Loss
    scale: float | None  # None for a quantile, whose weights multiply its loss
    target: Factor
    by_frequency: bool

    def losses(self, residuals: Floats, weights: Floats) -> Floats:
        """What each observation costs. NaN if the scale is zero."""
        if self.scale is None:
            losses = self.loss.rho(residuals)
            return losses if self.by_frequency else losses * weights
        if not self.scale:
            return np.full(len(residuals), np.nan)
        even = residuals if self.by_frequency else residuals * np.sqrt(weights)
        return self.loss.rho(even / self.scale)

    def copies(self, weights: Floats) -> Floats:
        """How many observations each row stands for."""
        return weights if self.by_frequency else (weights > 0).astype(np.float64)


def row_weights(block: Block) -> Floats:
    return np.ones(len(block)) if block.weights is None else block.weights


def residuals_beyond_rounding(block: Block, coefficients: Coefficients) -> Floats:
    """Zero for a row that the fit passes through."""
    targets = block.targets[:, 0]
    residuals = targets - coefficients.predict(block)
    lengths = np.abs(residuals)
    reach = NEAR_THE_FIT * (np.abs(targets) + abs(coefficients.intercept))
    near = np.flatnonzero(lengths <= reach + NEAR_THE_FIT * lengths.sum() / max(len(block), 1))
    is_rounding = coefficients.passes_through(block.take(near), lengths[near])
    residuals[near[is_rounding]] = 0.0
    return residuals


@dataclass(frozen=True, slots=True)
class ScoreFolds:
    """Measures a block: the error on each fold of the rivals that are listed under it."""

    rivals: dict[int, Rivals]
    yardstick: Yardstick
    target: Factor  # as the blocks have it, which a fold may have learned for itself

    def __call__(self, block: Block) -> dict[int, LossError]:
        errors = {}
        model = None
        for fold, rivals in self.rivals.items():
            if rivals.model is not model:  # the whole fit is listed under every fold
                model = rivals.model
                residuals = residuals_beyond_rounding(block, model)
            places = np.flatnonzero(block.folds == fold)
            targets = replace(block, dense=block.dense[:, :0], sparse=None).take(places)
            errors[fold] = self._error(targets, residuals[places], rivals.constant)
        return errors

    def _error(self, block: Block, of_model: Floats, level: float) -> LossError:
        weights = row_weights(block)
        copies = self.yardstick.copies(weights)
        of_constant = block.targets[:, 0] - level
        of_constant[np.abs(of_constant) <= ON_THE_FIT * abs(level)] = 0.0
        model, model_losses = self._misses(block, of_model, weights, copies)
        constant, constant_losses = self._misses(block, of_constant, weights, copies)
        differs = np.abs(of_constant - of_model) > LEAST_DIFFERENCE * np.abs(of_constant)
        gains = np.where(differs, constant_losses - model_losses, 0.0)
        weight = float(weights.sum())
        observations = float(copies.sum())
        return LossError(
            model=model,
            constant=constant,
            weight=weight,
            loss_weight=weight if self.yardstick.scale is None else observations,
            observations=observations,
            gain=float(gains @ copies),
            gain_squares=float((gains * copies) @ gains),
        )

    def _misses(
        self, block: Block, residuals: Floats, weights: Floats, copies: Floats
    ) -> tuple[Misses, Floats]:
        """The sums, and each observation's loss."""
        targets = block.targets[:, 0]
        predicted = targets - residuals
        below = float(weights @ (1 - np.sign(residuals))) / 2
        sizes = None
        if self.yardstick.scale is not None:
            errors = self.target.restore(targets) - self.target.restore(predicted)
            sizes = Tally.of(np.abs(errors), block.weights)
        if self.target != self.yardstick.target:
            residuals = self._on_common_scale(targets) - self._on_common_scale(predicted)
        losses = self.yardstick.losses(residuals, weights)
        return Misses(loss=float(copies @ losses), below=below, sizes=sizes), losses

    def _on_common_scale(self, values: Floats) -> Floats:
        common = self.yardstick.target
        values = self.target.restore(values)
        with np.errstate(all="ignore"):  # a prediction beyond the transform's range has no loss
            for step in common.steps[len(common.outcome.steps) :]:
                values = step.apply(values)
        return values
