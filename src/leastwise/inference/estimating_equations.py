"""What a method of fitting hands over, so that every kind of standard error can serve it.

An estimate solves Σ w ψ(r) x = 0, where r is a row's residual and ψ the derivative of the loss. Its
covariance is then bread · meat · bread, as in R's sandwich (Zeileis, 2006).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.compact_rows import AnyRows, CompactRows
from leastwise.core.degrees_of_freedom import residual_degrees_of_freedom
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation
from leastwise.inference.covariance import Covariance
from leastwise.inference.far_means import FarMeans


@dataclass(frozen=True)
class EstimatingEquations:
    """The bread of a fit, and how each row's score follows from its residual."""

    bread: Covariance  # (XᵀWX)⁻¹: the covariance for noise of variance one
    matrix_columns: list[int]  # those that have a slope
    psi: Callable[[Floats], Floats]
    residual_sum: float  # Σ w ψ(r)²
    observations: float  # the rows, each counted as often as its frequency weight says
    by_frequency: bool
    absorbed: int = 0  # effects that were fitted too, and that the bread's rank does not count
    # In place of `psi`, for a loss that reweights the rows: from a block and its residuals, each
    # row's ψ, and the precision that the bread gave it. Their product times x is its score.
    scores: Callable[[Block, Floats], tuple[Floats, Floats]] | None = None
    # Where the equations' slope is not the bread's inverse: its own inverse, once whitened.
    inverse_slope: Floats | None = None
    # In place of the targets less the fitted values, where rounding those would cost digits.
    residuals: Callable[[Block], Floats] | None = None

    @property
    def degrees_of_freedom(self) -> float:
        """The residual degrees of freedom."""
        return self.bread.degrees_of_freedom

    @cached_property
    def classical(self) -> Covariance | None:
        """The covariance for independent, even noise. None if it cannot be estimated."""
        if self.degrees_of_freedom <= 0:
            return None
        variance = self.residual_sum / self.degrees_of_freedom
        return replace(
            self.bread,
            root=self.bread.root * np.sqrt(variance),
            typical_noise_variance=self.bread.typical_noise_variance * variance,
            stand_in=None,
        )

    @property
    def noise_variance(self) -> float:
        """The variance of the noise in a row of weight one, or zero if it cannot be estimated."""
        if self.classical is None:
            return 0.0
        return self.classical.typical_noise_variance * self.classical.typical_weight

    def without_rows(self) -> "EstimatingEquations":
        """Those of least squares hold none."""
        return self


def least_squares_bread(
    moments: ColumnMoments,
    factorisation: Factorisation,
    intercept: bool,
    observations: float,
    absorbed: int = 0,
) -> Covariance:
    """(XᵀWX)⁻¹. Rows that it whitens are orthonormal, so it also gives their leverages."""
    slopes = len(factorisation.kept)
    rank = int(factorisation.kept.sum())
    slope_roots = factorisation.root
    mean_root = np.zeros(slopes + 1)
    centre = rounded(moments.mean)[:slopes].copy()
    if intercept:
        rank += 1
        mean_root[0] = 1 / np.sqrt(moments.total_weight)
        if far := FarMeans.of(moments):
            mean_root[1:] = far.whitened_rounding(slope_roots)
    else:
        centre *= 0.0
    typical_weight = moments.total_weight / observations
    return Covariance(
        centre=centre,
        root=_bordered(mean_root, slope_roots),
        degrees_of_freedom=residual_degrees_of_freedom(observations, rank + absorbed),
        typical_noise_variance=1 / typical_weight,
        typical_weight=typical_weight,
        rank=rank,
    )


def _bordered(mean_root: Floats, slope_roots: AnyRows) -> AnyRows:
    """The mean's row above the slopes', which have nothing in its first column."""
    if isinstance(slope_roots, CompactRows):
        return slope_roots.padded(1, 1).plus(np.eye(len(mean_root), 1), mean_root[None])
    root = np.zeros((len(mean_root), len(mean_root)))
    root[0] = mean_root
    root[1:, 1:] = slope_roots
    return root
