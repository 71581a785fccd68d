"""How well a model predicts a set of rows by its own loss, beside a constant fitted likewise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.order_statistics import Tally
from leastwise.inference.held_out_gain import FEWEST_ROWS, folds_agree

# Where the features say nothing, the model's held-out loss is on average the higher, so a test at
# this level passes less than one time in twenty.
LEVEL = 0.1


class Misses(NamedTuple):
    """Weighted sums over some rows, for one set of predictions."""

    loss: float  # on the fitted scale; NaN if the fit's scale is zero
    below: float  # for a quantile: the weight of the rows below it, and half that of those on it
    sizes: Tally | None  # the absolute errors in the target's own units, if their median is wanted

    def merge(self, other: "Misses") -> "Misses":
        return Misses(
            loss=self.loss + other.loss,
            below=self.below + other.below,
            sizes=self.sizes.merge(other.sizes) if self.sizes and other.sizes else None,
        )


class LossError(NamedTuple):
    """The model's and the constant's misses on the same rows, which merge across blocks."""

    model: Misses
    constant: Misses
    weight: float  # of the rows
    loss_weight: float  # what their losses are averaged over
    observations: float
    gain: float  # the constant's loss less the model's, summed over the observations
    gain_squares: float  # and the sum of its squares

    def merge(self, other: "LossError") -> "LossError":
        return LossError(
            model=self.model.merge(other.model),
            constant=self.constant.merge(other.constant),
            weight=self.weight + other.weight,
            loss_weight=self.loss_weight + other.loss_weight,
            observations=self.observations + other.observations,
            gain=self.gain + other.gain,
            gain_squares=self.gain_squares + other.gain_squares,
        )

    @property
    def share_gained(self) -> float | None:
        """Of the constant's loss. For a quantile this is Koenker and Machado's R¹."""
        return 1 - self.model.loss / self.constant.loss if self.constant.loss > 0 else None


def beats_constant(folds: Sequence[LossError], has_related_rows: bool) -> bool:
    """Whether the model's loss is the lower by more than chance: a paired t test of the rows.

    Related rows, such as those of one group, are not independent, so the folds must agree as well.
    """
    count = sum(fold.observations for fold in folds)
    gain = sum(fold.gain for fold in folds)
    if count < FEWEST_ROWS or not gain > 0:
        return False
    gains = np.array([fold.gain / fold.observations for fold in folds])
    if has_related_rows and not folds_agree(gains):
        return False
    spread = max(0.0, sum(fold.gain_squares for fold in folds) - gain * (gain / count))
    std_error = math.sqrt(spread * count / (count - 1))
    return bool(gain > -special.stdtrit(count - 1, LEVEL) * std_error)
