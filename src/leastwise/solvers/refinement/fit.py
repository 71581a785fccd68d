"""Least squares and ridge on many features, corrected from the rows where the moments fall short.

Rounded cross-products give slopes whose error grows with the square of the condition number. The
residuals of the rows themselves show that error, and the same factor then takes it out: these are
Björck's (1987) corrected seminormal equations. A correction reads the rows once, at the cost of two
predictions, where a precise pass would cost several products of all the columns.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.cholesky import Cholesky
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import fit_tolerance
from leastwise.core.moments import DenseMoments, merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.rows import ArrayRows
from leastwise.parallel.threads import single_threaded_blas
from leastwise.solvers.refinement.corrected import CorrectedFit
from leastwise.solvers.refinement.residual_products import ShiftedFit, residual_products
from leastwise.solvers.solution import Solution

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock

# Residuals in float64 leave an error of about √(ε · the moments' relative error). Up to this, that
# is the 1e-12 which any fit is allowed.
LARGEST_CORRECTED_ERROR = 1e-8

SINGLE_TOLERANCE = 1e-6  # the relative error allowed in a fit to float32: its last three bits
SLOWEST_CONTRACTION = 0.25  # corrections that shrink more slowly cost more than a better pass
MOST_CORRECTIONS = 3
MIXTURES = 4  # so many random sums of many targets show whether they need a correction


def solve_refined(
    moments: DenseMoments,
    targets: int,
    alpha: float,
    rows: "ArrayRows | DeviceBlock | None",
    *,
    intercept: bool,
) -> Solution | None:
    """The fit from float64 moments. None if it needs precise ones, or rows that are not given.

    Without an intercept, the moments must be about zero.
    """
    count = moments.width - targets
    factor = Cholesky.of(moments, count, alpha)
    if factor is None:
        return None
    equations = _Equations(moments=moments, factor=factor, alpha=alpha, intercept=intercept)
    error = factor.relative_error.max()
    tolerance = fit_tolerance(count)
    if error <= tolerance:
        return equations.solution(equations.first_fit())
    is_sparse = isinstance(rows, ArrayRows) and rows.block.sparse
    if rows is None or is_sparse or error > LARGEST_CORRECTED_ERROR:
        return None
    return equations.converged(rows, equations.first_fit(), tolerance)


def moments_in_single(rows: ArrayRows) -> DenseMoments:
    """The moments from products in float32, which take half the time."""
    plan = replace(Pass.first(rows.shape, compiled_from=0, may_be_precise=False), single=True)
    (moments,) = rows.reduce(plan, merge_foldwise)
    return moments


def solve_in_single(
    moments: DenseMoments, rows: ArrayRows, alpha: float, *, intercept: bool
) -> Solution | None:
    """The fit from `moments_in_single`, checked against the rows.

    None if the columns are too strongly correlated for corrections to reach float32's digits.
    """
    if not intercept:
        moments = moments.about_zero()
    factor = Cholesky.of(moments, moments.width - rows.target_count, alpha)
    if factor is None or not factor.kept.all():
        return None
    equations = _Equations(
        moments=moments, factor=factor, alpha=alpha, intercept=intercept, in_own_units=True
    )
    if not equations.contraction <= SLOWEST_CONTRACTION:
        return None
    fit = equations.first_fit()
    may_suffice = factor.relative_error.max() <= SINGLE_TOLERANCE
    is_worth_a_look = may_suffice and rows.target_count > 2 * MIXTURES
    if is_worth_a_look and equations.typical_error(rows, fit) <= SINGLE_TOLERANCE:
        return equations.solution(fit)
    return equations.converged(rows, fit, SINGLE_TOLERANCE)


@dataclass(frozen=True, slots=True)
class _Equations:
    """The normal equations as the moments give them, and the corrections that the rows call for."""

    moments: DenseMoments
    factor: Cholesky
    alpha: float
    intercept: bool
    in_own_units: bool = False  # whether errors must be small there too, not only standardised

    @property
    def count(self) -> int:
        return len(self.factor.kept)

    @property
    def contraction(self) -> float:
        """About what share of the error a correction leaves: the norm of a random matrix."""
        errors = self.factor.relative_error
        return 2 * math.sqrt(errors.max() * errors.sum())

    def first_fit(self) -> ShiftedFit:
        count = self.count
        slopes = self.factor.solve(rounded(self.moments.cross)[:count, count:])
        offset = rounded(self.moments.offset)
        return ShiftedFit(slopes=slopes, levels=offset[count:] - _combined(offset[:count], slopes))

    def solution(self, fit: ShiftedFit) -> Solution:
        origin = self.moments.origin
        at_zero = origin[self.count :] - _combined(origin[: self.count], fit.slopes)
        rank = int(self.factor.kept.sum())
        return Solution(slopes=fit.slopes, intercepts=at_zero + fit.levels, rank=rank)

    def converged(
        self, rows: "ArrayRows | DeviceBlock", fit: ShiftedFit, tolerance: float
    ) -> Solution | None:
        """Correct the fit until the error that is left is within the tolerance, if it gets so."""
        for _ in range(MOST_CORRECTIONS):
            step = self._correction(rows, fit)
            fit = ShiftedFit(slopes=fit.slopes + step.slopes, levels=fit.levels + step.levels)
            error_left = self.contraction * self._lengths(step)
            if (error_left <= tolerance * self._yardsticks(fit)).all():
                return self.solution(fit)._replace(corrected=self._record(fit, tolerance))
        return None

    def _record(self, fit: ShiftedFit, tolerance: float) -> CorrectedFit:
        return CorrectedFit(
            slopes=fit.slopes.copy(),  # the caller may change its own
            levels=fit.levels,
            alpha=self.alpha,
            has_intercept=self.intercept,
            is_slight=bool(self.factor.relative_error.max() <= tolerance),
        )

    def typical_error(self, rows: ArrayRows, fit: ShiftedFit) -> float:
        """The root mean square of the targets' relative errors, measured on a few sums of them."""
        lengths = self._yardsticks(fit)
        normal = np.random.default_rng(0).standard_normal((len(lengths), MIXTURES))
        mixture = normal / np.where(lengths > 0, lengths, np.inf)[:, None]
        slopes = np.einsum("ij,jk->ik", fit.slopes, mixture)
        mixed = ShiftedFit(slopes=slopes, levels=_combined(fit.levels, mixture))
        errors = self._lengths(self._correction(rows, mixed, mixture))
        return math.sqrt(np.mean(errors**2) / len(lengths))

    def _yardsticks(self, fit: ShiftedFit) -> Floats:
        """The length against which each target's standardised error is judged.

        In their own units, the slopes of small features magnify such an error most.
        """
        if not self.in_own_units:
            return self._lengths(fit)
        squares = self.moments.sums_of_squares[: self.count]
        gains = np.sqrt(squares) / (squares + self.alpha)
        typical_gain = math.sqrt(np.mean(gains**2)) or 1.0
        return np.minimum(self._lengths(fit), np.linalg.norm(fit.slopes, axis=0) / typical_gain)

    def _lengths(self, fit: ShiftedFit) -> Floats:
        """The length of each target's slopes, on standardised features."""
        scales = np.sqrt(self.moments.sums_of_squares[: self.count])
        return np.linalg.norm(scales[:, None] * fit.slopes, axis=0)

    def _correction(
        self, rows: "ArrayRows | DeviceBlock", fit: ShiftedFit, mixture: Floats | None = None
    ) -> ShiftedFit:
        """Newton's step from this fit of the targets, or of these sums of them."""
        sums = residual_products(rows, self.moments.origin, fit, mixture)
        with single_threaded_blas():
            totals = sums[-1] if self.intercept else np.zeros(len(fit.levels))
            offset = rounded(self.moments.offset)[: self.count]
            gradient = sums[:-1] - np.outer(offset, totals) - self.alpha * fit.slopes
            slopes = self.factor.solve(gradient)
        levels = totals / self.moments.total_weight - _combined(offset, slopes)
        return ShiftedFit(slopes=slopes, levels=levels)


def _combined(multiples: Floats, matrix: Floats) -> Floats:
    """multiples @ matrix, without waking NumPy's BLAS threads to compete with SciPy's."""
    return np.asarray(np.einsum("i,ij->j", multiples, matrix))
