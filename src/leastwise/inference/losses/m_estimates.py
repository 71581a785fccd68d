"""The equations of a Huber or MM fit: Σ ψ(r / s) x = 0, at the fit's scale s.

At the solution they are those of weighted least squares, with the robustness weights ψ(u) / u. So
a sandwich takes its scores and leverages from that fit, in which a row that was set aside has
neither. Only the slope of the equations differs: it is Σ ψ′(u) xxᵀ (Huber, 1967).
"""

import operator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.losses import Loss
from leastwise.core.row_lengths import squared_lengths
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.losses.equations import (
    SINGULAR,
    LossEquations,
    Sandwiched,
    Spectrum,
    rewhitened,
)
from leastwise.inference.losses.fitted_rows import (
    FittedRows,
    Noise,
    Weighing,
    cross_products,
)
from leastwise.inference.thin import THIN_LEVERAGE

# For automatic errors, a row's ψ′ is drawn toward the mean as if each level had so many typical
# rows more. The few rows of a small level may all have a ψ′ of zero, or less.
TYPICAL_ROWS = 10.0
LEAST_SLOPE = 0.25  # of the mean slope, in any direction: the bisquare's can cancel by chance

_ADVICE = (
    "So there are no standard errors or tests. If most targets share one value, such as zero, "
    "least squares can test their mean, or --where can leave those rows out."
)
NO_SCALE = f"Most rows lie exactly on the fit, which leaves no noise to measure. {_ADVICE}"
NO_SLOPE = f"Too few rows are near the fit to tell how firmly they hold it. {_ADVICE}"


class Means(NamedTuple):
    """Over the observations, of functions of u."""

    psi_squared: float
    slope: float  # ψ′
    slope_squared: float
    weight: float


@dataclass(frozen=True, slots=True)
class ScaledLoss:
    """A loss at a fit's scale."""

    loss: Loss
    scale: float
    weighing: Weighing

    def psi(self, residuals: Floats) -> Floats:
        """In the units of the residuals."""
        return self.scale * self.loss.psi(residuals / self.scale)

    def scores(self, block: Block, residuals: Floats) -> tuple[Floats, Floats]:
        """Those of the last weighted fit: the residuals themselves, and its weights."""
        noise = self.weighing(block, residuals)
        weights = self.loss.weight(noise.residuals / self.scale)
        return residuals, weights if noise.precisions is None else weights * noise.precisions

    def sums(self, noise: Noise) -> Floats:
        """In the order of `Means`."""
        u = noise.residuals / self.scale
        slopes = self.loss.psi_slope(u)
        terms = (self.loss.psi(u) ** 2, slopes, slopes**2, self.loss.weight(u))
        return np.array([noise.counted(term).sum() for term in terms])


@dataclass(frozen=True, kw_only=True)
class MEquations(LossEquations):
    """Those of an M-estimate, whose scale is taken as known."""

    scaled: ScaledLoss
    means: Means

    @classmethod
    def of(
        cls, plain: EstimatingEquations, rows: FittedRows, loss: Loss, scale: float
    ) -> "MEquations":
        """From least squares' equations for the same rows. `classical` is as R's summary.rlm."""
        count = plain.observations
        scaled = ScaledLoss(loss=loss, scale=scale, weighing=rows.weighing)
        sums = rows.total(scaled.sums, operator.add) if scale else np.zeros(len(Means._fields))
        means = Means(*(sums / count).tolist())
        obstacle = None
        residual_sum = plain.residual_sum
        if means.slope > 0 and means.psi_squared > 0 and count > 1:
            # Huber's (1981, section 7.6) correction for the number of coefficients.
            unevenness = (means.slope_squared / means.slope**2 - 1) / (count - 1)
            deviation = scale * (1 + plain.bread.rank * unevenness) / means.slope
            residual_sum = count * means.psi_squared * deviation**2
        else:
            obstacle = NO_SLOPE if scale else NO_SCALE
        return cls(
            bread=plain.bread,
            matrix_columns=plain.matrix_columns,
            psi=scaled.psi,
            residual_sum=residual_sum,
            observations=count,
            by_frequency=plain.by_frequency,
            rows=rows,
            obstacle=obstacle,
            scaled=scaled,
            means=means,
        )

    @property
    def thin_leverage(self) -> float:
        return THIN_LEVERAGE

    def variance_ratios(self, noise: Noise) -> Floats:
        """The variance is E ψ² / (E ψ′)², of which this is each row's part to first order."""
        u = noise.residuals / self.scaled.scale
        loss = self.scaled.loss
        flatness = 1 - loss.psi_slope(u) / self.means.slope
        return loss.psi(u) ** 2 / self.means.psi_squared + 2 * flatness

    def sandwiched(self, kind: str, *, is_automatic: bool) -> Sandwiched:
        typical_slope = self.means.slope / self.means.weight  # for a row of weight one
        loss = self.scaled.loss

        def measure(noise: Noise) -> Floats:
            u = noise.residuals / self.scaled.scale
            whitened = self.whitened(noise)
            weights = loss.weight(u)
            slopes = loss.psi_slope(u)
            if is_automatic:
                pull = TYPICAL_ROWS * squared_lengths(whitened)
                slopes = (slopes + pull * typical_slope * weights) / (1 + pull)
            both = (weights, slopes)
            return np.array([cross_products(whitened, noise.counted(each)) for each in both])

        weighted, sloped = self.rows.total(measure, operator.add)
        bread, change = rewhitened(self.bread, weighted)
        slope = Spectrum.of(change @ sloped @ change, self.bread)
        if is_automatic:
            slope = slope.at_least(LEAST_SLOPE * typical_slope)
        is_flat = slope.values <= SINGULAR
        slope = slope._replace(values=np.where(is_flat, typical_slope, slope.values))
        score_variance = self.scaled.scale**2 * self.means.psi_squared / self.means.weight
        equations = replace(
            self.without_rows(),
            bread=bread,
            residual_sum=score_variance * self.observations,
            scores=self.scaled.scores,
            inverse_slope=slope.power(-1),
        )
        return Sandwiched(equations, is_singular=bool(is_flat.any()))
