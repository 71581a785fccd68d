"""`LassoCV` and `ElasticNetCV`: every fold's whole path from one pass over the rows."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from leastwise.core.arrays import Floats
from leastwise.core.penalty import Penalty
from leastwise.estimators import parameters
from leastwise.estimators.base import warn_if_short
from leastwise.estimators.gram import check_gram
from leastwise.estimators.lasso import CoordinateModel
from leastwise.estimators.paths import alpha_grid, lasso_path
from leastwise.estimators.placement import follows_X
from leastwise.estimators.routing import CrossValidatedModel
from leastwise.estimators.splits import Split
from leastwise.solvers.choice import can_solve_directly
from leastwise.solvers.held_out import held_out_errors
from leastwise.solvers.paths import solve_path
from leastwise.solvers.solution import Solution


class ElasticNetCV(CrossValidatedModel, CoordinateModel):
    """`ElasticNet`, with `alpha` and `l1_ratio` chosen by cross-validation.

    `alphas` is a grid, or how many values to spread over the ratio `eps`. `cv` is a number of folds
    or any scikit-learn splitter. `n_jobs` limits the threads. `verbose` has no effect, nor have the
    solver's settings that `ElasticNet` lists.

    After fitting, `alpha_` and `l1_ratio_` are its choice, `alphas_` is the grid, and `mse_path_`
    holds each fold's error along it. `coef_` and `intercept_` are those of all the rows.
    """

    takes_several_targets = False
    _parameter_constraints = parameters.ELASTIC_NET_CV

    l1_ratio: ArrayLike
    max_iter: int
    eps: float
    alphas: ArrayLike

    alpha_: float
    alphas_: Floats
    l1_ratio_: float
    mse_path_: Floats

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: ArrayLike = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
        penalty_factors: ArrayLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @follows_X
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Choose the penalty, then fit on all the rows. Folds keep each of `groups` whole."""
        rows = self._training_rows(X, y, sample_weight)
        rows.require_weight()
        cv = self._routed_cv(X, y, sample_weight, groups, params)
        ratios = np.ravel(self.l1_ratio).tolist() or [None]  # an empty list is refused too
        penalties = [self._penalty(ratio) for ratio in ratios]
        with rows.naming_bad_cells():
            whole, splits = rows.split_moments(cv, X, groups)
        check_gram(self.precompute, rows, whole, intercept=self.fit_intercept)

        grids = np.array(
            [alpha_grid(whole, penalty, self.alphas, self.eps) for penalty in penalties]
        )
        errors = self._held_out_errors(splits, penalties, grids)
        best_ratio, best_alpha = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
        penalty = penalties[best_ratio]

        self.alpha_ = np.float64(grids[best_ratio, best_alpha])
        self.mse_path_ = errors.squeeze()
        grids_differ = len(grids) > 1 and isinstance(self.alphas, Integral)
        self.alphas_ = grids if grids_differ else grids[0]
        if "l1_ratio" in vars(self):  # for `LassoCV` it is not a parameter
            self.l1_ratio_ = np.float64(penalty.l1_ratio)

        if not self.alpha_ and can_solve_directly(whole):
            # The direct solver will finish this fit, and must not ask for another pass.
            whole = whole.settled()
        self._fit_moments(whole, penalty, self.alpha_, flat=True)
        return self

    def _held_out_errors(
        self, splits: Iterable[Split], penalties: list[Penalty], grids: Floats
    ) -> Floats:
        """Mean squared errors: penalties × alphas × splits."""
        errors = []
        unfinished: list[Solution] = []
        for split in splits:
            paths = [
                solve_path(split.training, penalty, grid, self.max_iter)
                for penalty, grid in zip(penalties, grids, strict=True)
            ]
            errors.append([held_out_errors(path, split.held) for path in paths])
            if not unfinished:
                unfinished = [path for path in paths if not path.converged.all()]
        warn_if_short(unfinished)
        return np.moveaxis(np.array(errors), 0, -1)


class LassoCV(ElasticNetCV):
    """`Lasso`, with `alpha` chosen by cross-validation. Its parameters are `ElasticNetCV`'s."""

    l1_ratio = 1.0
    path = staticmethod(lasso_path)
    _parameter_constraints = parameters.LASSO_CV

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: ArrayLike = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
        penalty_factors: ArrayLike | None = None,
    ) -> None:
        self._keep_parameters(locals())
