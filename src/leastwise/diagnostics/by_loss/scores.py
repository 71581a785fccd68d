"""The scores ψ(r): how hard each row pulls on the fit. No outlier can make one large.

A fit by any loss leaves its scores uncorrelated with its columns, as least squares does its
residuals. So the tests of residuals for a missing term become score tests.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.losses import Cost, Loss
from leastwise.diagnostics.residuals import Residuals
from leastwise.figures import LossRecord

MOST_TIES = 0.05  # of the rows, beyond those that any fit with so many coefficients passes through
FEWEST_BEYOND = 10  # rows on the thinner side of a quantile, for its scores to show a pattern


class Scoring(NamedTuple):
    """A fit's loss, as it applies to the fit's residuals."""

    loss: Loss
    scale: float | None  # of the noise in a row of weight one; None for a quantile
    quantile: float | None
    coefficients: Coefficients
    by_frequency: bool

    @classmethod
    def of_fit(
        cls, record: LossRecord, loss: Loss, coefficients: Coefficients, by_frequency: bool
    ) -> "Scoring":
        return cls(
            loss=loss,
            scale=record.get("scale"),
            quantile=record.get("quantile"),
            coefficients=coefficients,
            by_frequency=by_frequency,
        )

    @property
    def cost(self) -> Cost:
        return Cost(loss=self.loss, scale=self.scale, by_frequency=self.by_frequency)

    def in_scales(self, block: Block, residuals: Floats) -> Floats:
        """What the loss is a function of. With a scale of zero, any real residual is infinite."""
        if self.scale:
            return self.cost.in_scales(block, residuals)
        is_on_fit = self.coefficients.passes_through(block, residuals)
        sizes = residuals if self.scale is None else np.copysign(np.inf, residuals)
        return np.where(is_on_fit, 0.0, sizes)

    def weights(self, rows: Residuals) -> Floats:
        """How much each of the sampled rows counts, from 0 to 1."""
        return self.weights_in(rows.sample.block, rows.raw)

    def weights_in(self, block: Block, residuals: Floats) -> Floats:
        """The same for any rows. At a scale of zero, only those that are fitted exactly count."""
        return self.loss.weight(self.in_scales(block, residuals))

    def of(self, rows: Residuals) -> "Scores":
        """The same rows, with their scores in place of their residuals."""
        return Scores(
            sample=rows.sample,
            coefficients=self.coefficients,
            matrix_columns=rows.matrix_columns,
            bread=rows.bread,
            by_frequency=rows.by_frequency,
            lacks_intercept=rows.lacks_intercept,
            scoring=self,
        )

    def is_tied(self, rows: Residuals) -> bool:
        """Whether the fit passes through so many rows that their scores, being unknown, matter."""
        on_fit = self.coefficients.passes_through(rows.sample.block, rows.raw).sum()
        return bool(on_fit > len(rows.matrix_columns) + 1 + MOST_TIES * len(rows))

    def can_show_patterns(self, rows: Residuals) -> bool:
        if self.scale == 0 or self.is_tied(rows):
            return False
        if self.quantile is None:
            return True
        return min(self.quantile, 1 - self.quantile) * len(rows) >= FEWEST_BEYOND


@dataclass(frozen=True)
class Scores(Residuals):
    scoring: Scoring = field(kw_only=True)

    @cached_property
    def raw(self) -> Floats:
        """Times the rows' weights, these sum to zero along each of the model's columns."""
        sizes = self.scoring.in_scales(self.sample.block, self.targets - self.fitted)
        scores = np.where(sizes == 0, 0.0, self.scoring.loss.psi(sizes))
        return scores if self.scoring.scale is None else scores / np.sqrt(self.precisions)
