"""The equations of a quantile fit: Σ (τ − [r < 0]) x = 0.

Their slope is Σ f xxᵀ, where f is the density of a row's noise at the quantile. A kernel estimates
it (Powell, 1991). Each independent score has the variance τ (1 − τ), so that meat needs no pass.
Clusters and times sum the scores themselves (Parente and Santos Silva, 2016).
"""

import operator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.losses import Check
from leastwise.core.row_lengths import squared_lengths
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.losses.equations import LossEquations, Sandwiched, Spectrum, rewhitened
from leastwise.inference.losses.evenness import evening_power
from leastwise.inference.losses.fitted_rows import (
    FittedRows,
    Noise,
    Weighing,
    cross_products,
)
from leastwise.inference.losses.sparsity import (
    ResidualTally,
    Window,
    normal_density,
    powell_bandwidth,
    without_rounding,
)
from leastwise.inference.thin import THIN_LEVERAGE

# These were set by simulation, for intervals that cover from 50 rows up.
FEWEST_BEYOND = 4  # rows that are expected on the quantile's thinner side
MOST_TIED = 0.25  # of the window's rows: more on the fit itself make the density a spike
FEW_TIED = 3  # so many may be chance, or copies of a row
TYPICAL_ROWS = 1.5  # added to each level's part of the window, which may otherwise be empty
MOST_ROUNDS = 5  # of fitting each row's window to its own noise
SETTLED = 1.25  # a round that changes no direction's density by this factor is the last
FREEDOM_PER_ROW = 1.25  # in the window: the density is known only as well as they tell it

KERNEL_REACH = 3.5  # windows; the kernel has 1e-5 of its area beyond
AMPLE_ROWS = 300  # in the window, to a coefficient: chance then seldom unsettles the first round


class Densities(NamedTuple):
    """Sums over some rows, from which the slope of the equations is made."""

    seen: Floats  # Σ k zzᵀ, for a kernel k that is yet to be scaled
    assumed: Floats  # the same of the densities that the last round gave
    kernel: float  # Σ k in the first round's windows

    def merge(self, other: "Densities") -> "Densities":
        return Densities(*map(operator.add, self, other))

    def slope(self, observations: float) -> Floats:
        """Over the mean density."""
        return self.seen * (observations / (self.kernel or np.inf)) + self.assumed


@dataclass(frozen=True, slots=True)
class Signs:
    """The scores of a quantile fit."""

    quantile: float
    weighing: Weighing
    rounding: float
    on_fit: float  # how far a row on the fit counts as below it

    def __call__(self, block: Block, residuals: Floats) -> tuple[Floats, Floats]:
        noise = self.weighing(block, residuals)
        values = without_rounding(noise, self.rounding)
        psi = self.quantile - np.heaviside(-values, self.on_fit)
        if noise.precisions is None:
            return psi, np.ones(len(psi))
        return psi / np.sqrt(noise.precisions), noise.precisions


@dataclass(frozen=True, kw_only=True)
class QuantileEquations(LossEquations):
    quantile: float
    rounding: float  # a residual this small is of a row on the fit
    window: Window
    bandwidth: float  # of the textbook's kernel
    score_variance: float  # as found. Without a constant, it can be well over τ (1 − τ)
    has_precisions: bool = False
    width_power: float = 0.0  # of its precision weight, to which a row's window is in proportion

    @classmethod
    def of(
        cls, plain: EstimatingEquations, rows: FittedRows, quantile: float, rounding: float
    ) -> "QuantileEquations":
        """`classical` is τ (1 − τ) / f² (XᵀX)⁻¹, with one density f for all the rows."""
        residuals = ResidualTally.of(rows, rounding)
        window = Window.of(residuals, quantile, plain.bread.rank)
        obstacle = _obstacle(residuals, window, quantile, plain.bread.rank)
        residual_sum = plain.residual_sum
        if not obstacle:
            residual_sum = quantile * (1 - quantile) / window.density**2 * plain.degrees_of_freedom
        squared_scores = residuals.above * quantile**2 + residuals.below * (1 - quantile) ** 2
        return cls(
            bread=plain.bread,
            matrix_columns=plain.matrix_columns,
            psi=Check(quantile).psi,
            residual_sum=residual_sum,
            observations=plain.observations,
            by_frequency=plain.by_frequency,
            rows=rows,
            obstacle=obstacle,
            quantile=quantile,
            rounding=rounding,
            window=window,
            bandwidth=0.0 if obstacle else powell_bandwidth(residuals, quantile),
            score_variance=squared_scores / residuals.size,
        )

    def with_own_precisions(self) -> "QuantileEquations":
        """A weight multiplies the row, so the bread is (XᵀW²X)⁻¹, and not least squares'."""

        def measure(noise: Noise) -> Floats:
            whitened = self.whitened(noise)
            return whitened.T @ whitened

        bread, _ = rewhitened(self.bread, self.rows.total(measure, operator.add))
        typical_variance = bread.typical_noise_variance / bread.typical_weight
        bread = replace(bread, typical_noise_variance=typical_variance)
        return replace(self, bread=bread, has_precisions=True)

    @property
    def thin_leverage(self) -> float:
        """Or that of a level in which no more than one row is expected beyond the quantile."""
        return min(THIN_LEVERAGE, self.quantile, 1 - self.quantile)

    def variance_ratios(self, noise: Noise) -> None:
        """Only the few rows near the fit show the density, so unevenness would often be missed."""

    def sandwiched(self, kind: str, *, is_automatic: bool) -> Sandwiched:
        slope = self._evened()._local_slope() if is_automatic else self._textbook_slope()
        variance = self.quantile * (1 - self.quantile)
        if is_automatic:
            variance = max(variance, self.score_variance)
        signs = Signs(
            quantile=self.quantile,
            weighing=self.rows.weighing,
            rounding=self.rounding,
            on_fit=0.5 if is_automatic else 1.0,
        )
        equations = replace(
            self.without_rows(),
            residual_sum=variance * self.degrees_of_freedom,
            scores=signs,
            inverse_slope=slope.power(-1),
        )
        meat = None
        if kind in ("hc0", "hc1"):
            correction = self.observations / self.degrees_of_freedom if kind == "hc1" else 1.0
            meat = variance * correction * np.eye(self.bread.root.shape[1])
        freedom = max(1.0, FREEDOM_PER_ROW * self._rows_in_window)
        return Sandwiched(equations, meat=meat, most_freedom=freedom if is_automatic else None)

    @property
    def _rows_in_window(self) -> float:
        return self.window.share * self.observations

    def _textbook_slope(self) -> Spectrum:
        def measure(noise: Noise) -> Floats:
            densities = normal_density(noise.residuals / self.bandwidth) / self.bandwidth
            return cross_products(self.whitened(noise), noise.counted(densities))

        return Spectrum.of(self.rows.total(measure, operator.add), self.bread)

    def _evened(self) -> "QuantileEquations":
        """With the window of the residuals that a power of the precision weights makes even."""
        if not self.has_precisions:
            return self
        power = evening_power(self.rows, self.rounding)
        rows = replace(self.rows, weighing=self.rows.weighing._replace(power=2 * power))
        window = Window.of(ResidualTally.of(rows, self.rounding), self.quantile, self.bread.rank)
        return replace(self, window=window, width_power=1 - power)

    def _even_widths(self, noise: Noise) -> Floats:
        """Each row's window, in units of `window`, if its noise depends on its weight alone."""
        if not self.width_power or noise.block.weights is None:
            return np.ones(len(noise.residuals))
        return noise.block.weights**self.width_power

    def _even_slope(self) -> Spectrum:
        """The slope over the window's density, if those widths are right."""

        def measure(noise: Noise) -> Floats:
            return cross_products(self.whitened(noise), 1 / self._even_widths(noise))

        if not self.width_power:
            return Spectrum.of(np.eye(self.bread.root.shape[1]), self.bread)
        return Spectrum.of(self.rows.total(measure, operator.add), self.bread)

    def _local_slope(self) -> Spectrum:
        """With the window as the kernel, widened for each row by what its noise is found to be."""
        even = self._even_slope()
        change = even.power(-0.5)
        if self._rows_in_window >= AMPLE_ROWS * self.bread.rank:
            relative = self._slope_of_near_rows()
            if _is_settled(Spectrum.of(change @ relative @ change, self.bread)):
                return Spectrum.of(relative * self.window.density, self.bread)
        even_inverse = even.power(-1) if self.width_power else None
        inverse = None
        for _ in range(MOST_ROUNDS):
            relative = self._relative_slope(inverse, even_inverse)
            slope = Spectrum.of(relative, self.bread)
            if _is_settled(Spectrum.of(change @ relative @ change, self.bread)):
                break
            inverse = slope.power(-1)
            change = slope.power(-0.5)
        return slope._replace(values=slope.values * self.window.density)

    def _slope_of_near_rows(self) -> Floats:
        """A first round with no typical rows added, which need whiten only those near the fit."""

        def measure(noise: Noise) -> Densities:
            widths = self._even_widths(noise)
            near, kernel = self._kernel(noise, widths)
            whitened = self.whitened(self.rows.noise(noise.block.take(near)))
            seen = cross_products(whitened, kernel / widths[near])
            return Densities(seen=seen, assumed=np.zeros_like(seen), kernel=float(kernel.sum()))

        return self.rows.reduce(measure, Densities.merge).slope(self.observations)

    def _kernel(self, noise: Noise, widths: Floats) -> tuple[Integers, Floats]:
        """The rows near the fit, but not on it, and their weights: a bell of the window's area."""
        residuals = without_rounding(noise, self.rounding)
        distances = self.window.distances(residuals) / widths
        near = np.flatnonzero((distances < KERNEL_REACH) & (residuals != 0))
        copies = 1.0 if noise.frequencies is None else noise.frequencies[near]
        return near, copies * np.exp(-np.pi / 4 * distances[near] ** 2)

    def _relative_slope(self, inverse: Floats | None, even_inverse: Floats | None) -> Floats:
        """The slope over the window's density, given the inverses of the last and the even one.

        The kernel is scaled alike in every round. Otherwise an error in the widths would compound.
        """

        def measure(noise: Noise) -> Densities:
            whitened = self.whitened(noise)
            widths = self._even_widths(noise)
            _, even_kernel = self._kernel(noise, widths)
            leverages = _spreads(whitened, even_inverse) / widths
            if inverse is not None:
                spreads = _spreads(whitened, inverse)
                np.divide(spreads, leverages, out=widths, where=leverages > 0)
            typical = TYPICAL_ROWS * leverages
            pulls = typical / (typical + self.window.share)
            near, kernel = self._kernel(noise, widths)
            return Densities(
                seen=cross_products(whitened[near], kernel * (1 - pulls[near]) / widths[near]),
                assumed=cross_products(whitened, noise.counted(pulls / widths)),
                kernel=float(even_kernel.sum()),
            )

        return self.rows.total(measure, Densities.merge).slope(self.observations)


def _spreads(whitened: Floats, inverse: Floats | None) -> Floats:
    """zᵀ M⁻¹ z for each row z, where None stands for the identity."""
    if inverse is None:
        return squared_lengths(whitened)
    return np.einsum("ij,ij->i", whitened @ inverse, whitened)


def _is_settled(change: Spectrum) -> bool:
    return bool(((change.values > 1 / SETTLED) & (change.values < SETTLED)).all())


def _obstacle(residuals: ResidualTally, window: Window, quantile: float, rank: int) -> str | None:
    """Why the density at the quantile cannot be measured, if it cannot."""
    tail = min(quantile, 1 - quantile)
    if round(tail * residuals.size, 6) < FEWEST_BEYOND:
        needed = np.ceil(round(FEWEST_BEYOND / tail, 6))
        return (
            "Too few rows lie beyond this quantile to tell how uncertain it is. So there are no "
            f"standard errors or tests: they take at least {needed:,.0f} rows."
        )
    tied = residuals.on_fit - rank
    if tied > max(FEW_TIED, MOST_TIED * window.share * residuals.size) or window.density == np.inf:
        return (
            f"{residuals.on_fit:,.0f} of the {residuals.size:,.0f} rows lie exactly on the fit. "
            "Among so many ties a quantile moves in jumps or not at all, so there are no standard "
            "errors or tests. Least squares can test the mean of such a target."
        )
    return None
