"""`Lasso` and `ElasticNet`."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from leastwise.core.arrays import Floats
from leastwise.core.penalty import Penalty
from leastwise.errors import OptionError
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.inputs import (
    as_data_errors,
    naming_bad_cells,
    require_weight,
    training_block,
)
from leastwise.estimators.moments import each_target, with_moments
from leastwise.solvers.paths import solve_at
from leastwise.solvers.solution import Solution
from leastwise.support.arguments import check_number, check_whole


class CoordinateModel(LinearModel):
    """What the lasso and elastic-net classes share, with and without cross-validation."""

    dual_gap_: Any
    n_iter_: Any

    def _penalty(self, l1_ratio: float) -> Penalty:
        check_number("l1_ratio", l1_ratio, 0, 1, "[]")
        check_whole("max_iter", self.max_iter, 1)
        factors: Floats | float = 1.0
        if self.penalty_factors is not None:
            with as_data_errors():
                factors = np.asarray(self.penalty_factors, float)
            if (
                factors.shape != (self.n_features_in_,)
                or not (np.isfinite(factors) & (factors >= 0)).all()
            ):
                raise OptionError(
                    f"penalty_factors needs a number of 0 or more for each of the {self.n_features_in_} features."
                )
        return Penalty(float(l1_ratio), False, self.fit_intercept, self.positive, factors)

    def _solve(self, moments: Any, penalty: Penalty, alpha: float, flat: bool) -> None:
        targets = each_target(moments, self.n_features_in_)
        paths = [solve_at(one, penalty, alpha, self.max_iter) for one in targets]
        warn_if_short(paths)
        self._adopt(
            Solution.join([Solution(path.slopes.T, path.intercepts) for path in paths]), flat
        )
        gaps = [
            float(path.gaps[0] * one.deviations[-1] ** 2)
            for path, one in zip(paths, targets, strict=True)
        ]
        sweeps = [max(1, int(path.sweeps[0])) for path in paths]
        self.dual_gap_, self.n_iter_ = (
            (gaps[0], sweeps[0]) if len(paths) == 1 else (np.array(gaps), sweeps)
        )
        if len(paths) == 1:
            self.coef_ = self.coef_.ravel()

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_array(np.atleast_2d(self.coef_))


class ElasticNet(CoordinateModel):
    """Minimises RSS / 2n + alpha · (l1_ratio · |coef|₁ + (1 − l1_ratio) / 2 · |coef|²), in the columns' own units.

    `penalty_factors` multiplies each feature's penalty; zero always keeps it. `max_iter` limits the sweeps.
    The duality gap is always taken to 1e-13 of the target's variance, so `tol`, `precompute`, `warm_start`,
    `selection`, `random_state` and `copy_X` have no effect.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factors: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """A weight of 2 counts a row twice."""
        block, flat = training_block(self, X, y, sample_weight)
        require_weight(block)
        check_number("alpha", self.alpha, 0)
        penalty = self._penalty(self.l1_ratio)
        with naming_bad_cells(block):
            with_moments(block, lambda moments: self._solve(moments, penalty, self.alpha, flat))
        return self


class Lasso(ElasticNet):
    """Minimises RSS / 2n + alpha · |coef|₁. The other parameters are as for `ElasticNet`."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factors: Any = None,
    ) -> None:
        self._keep_parameters(locals())
