"""The forward search: grow a set of rows that surely agree, until the rest stand clearly apart.

Outliers that hide each other from least squares cannot hide from a fit that has none of them. The
search follows Hadi and Simonoff (1993), but admits at each step every row within the bound.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.diagnostics.thresholds import ALARM_RATE

LEAST_BOUND = 4.0  # on an externally studentised residual, however few the rows
SINGLE_RATE = 0.6 * ALARM_RATE  # for one outlier; the rest is for groups
GROUP_RATE = ALARM_RATE - SINGLE_RATE
NEARLY_AS_NEAR = 1.1  # rows within this factor of the nearest are admitted with it
MOST_STEPS = 30  # a search that creeps on for longer is following a tail, and has found no gap
RIDGE = 1e-12  # a row that the subset cannot predict gets a vast variance, and is admitted
SCALES = np.geomspace(1e-12, 3, 1500)  # of an estimated deviation over the true one, to sum over


def outlier_bound(rows: float, freedom: float) -> float:
    """Bonferroni's bound on the largest of so many externally studentised residuals."""
    return max(LEAST_BOUND, float(-special.stdtrit(freedom, SINGLE_RATE / rows / 2)))


class SubsetFit(NamedTuple):
    """Least squares on some of the rows."""

    slopes: Floats
    residuals: Floats  # of every row
    inverse: Floats  # of the subset's cross-products
    residual_sum: float  # over the subset
    freedom: int


class ForwardSearch:
    """Rows of nearly orthogonal columns, each multiplied by the root of its precision."""

    def __init__(
        self, basis: Floats, targets: Floats, table_rows: int, least_variance: float
    ) -> None:
        self.basis = basis
        self.targets = targets
        self.table_rows = table_rows  # of which these may be a sample
        self.least_variance = least_variance  # that the noise is taken to have

    @cached_property
    def _products(self) -> Floats:
        products = self.basis.T @ self.basis
        return products + RIDGE * products.max(initial=0) * np.eye(len(products))

    def with_columns(self, columns: Floats) -> "ForwardSearch":
        basis = np.column_stack([self.basis, columns])
        return ForwardSearch(basis, self.targets, self.table_rows, self.least_variance)

    def fit(self, kept: Mask) -> SubsetFit:
        left_out = self.basis[~kept]
        inverse = np.linalg.inv(self._products - left_out.T @ left_out)
        slopes = np.zeros(len(inverse))
        residuals = self.targets
        for _ in range(2):  # the second round wins back the digits that the first lost
            slopes = slopes + inverse @ ((residuals * kept) @ self.basis)
            residuals = self.targets - self.basis @ slopes
        return SubsetFit(
            slopes=slopes,
            residuals=residuals,
            inverse=inverse,
            residual_sum=float(residuals[kept] @ residuals[kept]),
            freedom=int(kept.sum()) - len(inverse),
        )

    def inverse_root(self) -> Floats:
        """A matrix that makes the columns orthonormal over all the rows."""
        return np.linalg.inv(np.linalg.cholesky(self._products)).T

    def grow(self, kept: Mask, noise: Callable[[Floats, Mask], Floats] | None = None) -> Mask:
        """These rows and all that come to agree with them.

        Given the residuals and the rows kept so far, `noise` says how many times the usual noise
        each row has.
        """
        kept = kept.copy()
        for _ in range(MOST_STEPS):
            if kept.all():
                break
            fit = self.fit(kept)
            if fit.freedom < 1:
                break
            others = np.flatnonzero(~kept)
            distances = self._distances(fit, ~kept)
            if noise:
                distances /= noise(fit.residuals, kept)[others]
            is_near = distances <= outlier_bound(self.table_rows, fit.freedom)
            if not is_near.any():
                if _stand_apart(distances, len(kept), fit.freedom):
                    return kept
                is_near = distances <= NEARLY_AS_NEAR * distances.min()
            kept[others[is_near]] = True
        return np.ones_like(kept)

    def _distances(self, fit: SubsetFit, rows: Mask) -> Floats:
        """Each row's error over the standard error of predicting it: Student's t, if it belongs."""
        basis = self.basis[rows]
        uncertainty = np.abs(np.einsum("ij,ij->i", basis @ fit.inverse, basis))
        variance = max(fit.residual_sum / fit.freedom, self.least_variance)
        return np.abs(fit.residuals[rows]) / np.sqrt(variance * (1 + uncertainty))


def _stand_apart(distances: Floats, rows: int, freedom: int) -> bool:
    """Whether so wide a gap is unlikely, though the kept rows were chosen for fitting well.

    The chance that k given rows all lie beyond c is near the mean of (2 Φ(−c s))ᵏ, over the
    distribution of s, the estimated deviation. It is multiplied by the ways to choose k rows.
    """
    count = len(distances)
    if count == 1:  # Bonferroni's bound has allowed for the choice
        return True
    log_density = freedom * (np.log(SCALES) - SCALES**2 / 2)
    log_beyond = count * (np.log(2) + special.log_ndtr(-distances.min() * SCALES))
    log_chance = np.logaddexp.reduce(log_density + log_beyond) - np.logaddexp.reduce(log_density)
    log_choices = -np.log(rows + 1) - special.betaln(rows - count + 1, count + 1)
    return bool(log_chance + log_choices < np.log(GROUP_RATE / (count - 1)))
