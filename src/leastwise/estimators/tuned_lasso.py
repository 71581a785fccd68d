"""`LassoCV` and `ElasticNetCV`: every fold's whole path from one pass over the rows."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.penalty import Penalty
from leastwise.core.wide import WideMoments
from leastwise.errors import OptionError
from leastwise.estimators.base import warn_if_short
from leastwise.estimators.inputs import (
    checked_alphas,
    naming_bad_cells,
    require_weight,
    training_block,
)
from leastwise.estimators.lasso import CoordinateModel
from leastwise.estimators.moments import split_moments
from leastwise.solvers.paths import Path, held_out_errors, solve_path, strongest
from leastwise.support.arguments import check_number, check_whole


class ElasticNetCV(CoordinateModel):
    """`ElasticNet`, with `alpha` and `l1_ratio` chosen by cross-validation.

    `alphas` is a grid, or how many values to spread over the ratio `eps`. `cv` is a number of folds or any
    scikit-learn splitter. `n_jobs` limits the threads. `verbose` has no effect, nor have the solver's
    settings that `ElasticNet` lists.
    """

    takes_several_targets = False

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factors: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the splitter."""
        block, _ = training_block(self, X, y, sample_weight)
        require_weight(block)
        penalties = [self._penalty(ratio) for ratio in np.ravel(self.l1_ratio).tolist() or [None]]
        with naming_bad_cells(block):
            whole, splits = split_moments(block, self.cv, X, groups, self._threads())
        grids, errors = np.array([self._grid(whole, penalty) for penalty in penalties]), []
        worst: list[Path] = []
        for split in splits:
            paths = [
                solve_path(split.training, *setting, self.max_iter)
                for setting in zip(penalties, grids, strict=True)
            ]
            errors.append([held_out_errors(path, split.held) for path in paths])
            worst = worst or [path for path in paths if path.shortfall()]
        warn_if_short(worst)
        by_fold: Floats = np.moveaxis(np.array(errors), 0, -1)
        ratio, at = np.unravel_index(by_fold.mean(axis=-1).argmin(), grids.shape)
        self.alpha_, self.mse_path_ = float(grids[ratio, at]), by_fold.squeeze()
        self.alphas_ = grids if len(grids) > 1 and isinstance(self.alphas, Integral) else grids[0]
        if "l1_ratio" in vars(self):
            self.l1_ratio_ = penalties[ratio].l1_ratio
        self._solve(
            whole if self.alpha_ or isinstance(whole, WideMoments) else whole.settled(),
            penalties[ratio],
            self.alpha_,
            flat=True,
        )
        return self

    def _grid(self, whole: Any, penalty: Penalty) -> Floats:
        if not isinstance(self.alphas, Integral):
            return np.sort(checked_alphas(self.alphas))[::-1]
        check_whole("alphas", self.alphas, 1, 100_000)
        check_number("eps", self.eps, 0, 1, "(]")
        if not penalty.l1_ratio:
            raise OptionError(
                "With l1_ratio=0 no alpha is large enough to start a grid from. Give alphas, or use RidgeCV."
            )
        top = strongest(whole, penalty) or float(np.finfo(float).resolution)
        return top * self.eps ** np.linspace(0, 1, int(self.alphas))


class LassoCV(ElasticNetCV):
    """`Lasso`, with `alpha` chosen by cross-validation. The parameters are as for `ElasticNetCV`."""

    l1_ratio = 1.0

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factors: Any = None,
    ) -> None:
        self._keep_parameters(locals())
