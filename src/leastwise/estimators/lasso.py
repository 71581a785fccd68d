"""`Lasso` and `ElasticNet`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.penalty import Penalty
from leastwise.errors import OptionError
from leastwise.estimators import parameters
from leastwise.estimators.arrays import as_data_errors
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.gram import check_gram
from leastwise.estimators.moments import each_target
from leastwise.estimators.paths import elastic_net_path, gaps_in_own_units
from leastwise.estimators.placement import follows_X
from leastwise.solvers.paths import MOST_SWEEPS, solve_at
from leastwise.solvers.solution import Solution
from leastwise.support.arguments import check_number
from leastwise.support.tensors import from_tensor


class CoordinateModel(LinearModel):
    """What the lasso and elastic-net classes share, with and without cross-validation."""

    fits_on_devices = True
    path = staticmethod(elastic_net_path)

    max_iter: int | None
    precompute: ArrayLike
    penalty_factors: ArrayLike | None

    dual_gap_: Floats | float
    n_iter_: list[int] | int

    @property
    def sparse_coef_(self) -> sparse.csr_array | sparse.csr_matrix:
        """`coef_` with a row for each target, of the sparse kind that scikit-learn is set to."""
        wants_array = get_config().get("sparse_interface") == "sparray"
        kind = sparse.csr_array if wants_array else sparse.csr_matrix
        return kind(np.atleast_2d(from_tensor(self.coef_)))

    def _penalty(self, l1_ratio: float) -> Penalty:
        """The penalty that the parameters describe, once they are checked."""
        check_number("l1_ratio", l1_ratio, 0, 1, "[]")
        return Penalty(
            l1_ratio=float(l1_ratio),
            standardised=False,
            intercept=self.fit_intercept,
            positive=self.positive,
            factors=self._checked_factors(),
        )

    def _checked_factors(self) -> Floats | float:
        if self.penalty_factors is None:
            return 1.0
        with as_data_errors():
            factors = np.asarray(self.penalty_factors, float)
        is_valid = np.isfinite(factors) & (factors >= 0)
        if factors.shape != (self.n_features_in_,) or not is_valid.all():
            raise OptionError(
                "penalty_factors needs a number of 0 or more for each of the "
                f"{self.n_features_in_} features."
            )
        return factors

    def _fit_moments(
        self, moments: ColumnMoments, penalty: Penalty, alpha: float, *, flat: bool
    ) -> None:
        """Solve for each target, and set the fitted attributes."""
        targets = each_target(moments, self.n_features_in_)
        starts = self._starts(moments.width - self.n_features_in_)
        solutions = [
            solve_at(target, penalty, alpha, self.max_iter or MOST_SWEEPS, start)
            for target, start in zip(targets, starts, strict=True)
        ]
        warn_if_short(solutions)
        solution = Solution.join(solutions)
        self._adopt(solution, flat=flat)

        gaps = gaps_in_own_units(solution, moments, penalty)
        # As in scikit-learn, a fit from zero counts at least one sweep.
        fewest_sweeps = 1 if starts[0] is None else 0
        sweeps = [max(fewest_sweeps, steps) for steps in solution.steps.tolist()]
        if len(solutions) == 1:
            self.coef_ = self.coef_.ravel()
            self.dual_gap_ = gaps[0]
            self.n_iter_ = sweeps[0]
        else:
            self.dual_gap_ = gaps
            self.n_iter_ = sweeps

    def _starts(self, targets: int) -> list[Floats | None]:
        """For each target, the last fit's slopes, if they are wanted and have the right shape."""
        if getattr(self, "warm_start", False) and "coef_" in vars(self):
            slopes = np.atleast_2d(np.asarray(from_tensor(self.coef_), float))
            if slopes.shape == (targets, self.n_features_in_):
                return list(slopes)
        return [None] * targets


class ElasticNet(CoordinateModel):
    """Minimises RSS / 2n + alpha · (l1_ratio · |coef|₁ + (1 − l1_ratio) / 2 · |coef|²).

    The coefficients are in the columns' own units. `penalty_factors` multiplies each feature's
    penalty; zero always keeps it. `max_iter` limits the sweeps, and `warm_start` begins them at the
    last fit. The duality gap is always taken to 1e-13 of the target's variance, so `tol`,
    `selection`, `random_state` and `copy_X` have no effect, and `precompute` is only checked.

    After fitting, it has `coef_`, `intercept_`, `n_iter_` and `dual_gap_`. `path(X, y)` gives the
    alphas of a grid, the coefficients at each, and their duality gaps.
    """

    _parameter_constraints = parameters.ELASTIC_NET

    alpha: float
    l1_ratio: float

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: ArrayLike = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
        penalty_factors: ArrayLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @follows_X
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit on these rows. A weight of 2 counts a row twice."""
        rows = self._training_rows(X, y, sample_weight)
        rows.require_weight()
        penalty = self._penalty(self.l1_ratio)

        def fit_moments(moments: ColumnMoments) -> None:
            if check_input:
                check_gram(self.precompute, rows, moments, intercept=self.fit_intercept)
            self._fit_moments(moments, penalty, self.alpha, flat=rows.is_flat)

        with rows.naming_bad_cells():
            rows.with_moments(fit_moments)
        return self


class Lasso(ElasticNet):
    """Minimises RSS / 2n + alpha · |coef|₁. The other parameters are as for `ElasticNet`."""

    l1_ratio = 1.0
    _parameter_constraints = parameters.LASSO

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: ArrayLike = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
        penalty_factors: ArrayLike | None = None,
    ) -> None:
        self._keep_parameters(locals())
