"""`LinearRegression` and `Ridge`."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments, merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.penalty import Penalty
from leastwise.core.wide import MAX_MOMENT_COLUMNS
from leastwise.errors import DataError, OptionError
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.inputs import naming_bad_cells, require_weight, training_block
from leastwise.estimators.moments import as_rows, each_target, keeps_rows, with_moments
from leastwise.solvers.direct import solve_direct
from leastwise.solvers.paths import solve_at
from leastwise.solvers.solution import Solution
from leastwise.solvers.wide import solve_wide
from leastwise.support.arguments import check_number


class _DirectModel(LinearModel):
    _moments: DenseMoments | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on these rows alone. A weight of 2 counts a row twice."""
        return self._fit_block(*training_block(self, X, y, sample_weight))

    def _fit_block(self, block: Block, flat: bool) -> Self:
        require_weight(block)
        alphas = self._alphas(block.target_count)

        def solve(moments: Any) -> tuple[DenseMoments | None, Solution]:
            return moments if isinstance(moments, DenseMoments) else None, self._solve(
                moments, alphas
            )

        with naming_bad_cells(block):
            if keeps_rows(block) and not self.positive:
                is_direct = not block.sparse and len(block) <= MAX_MOMENT_COLUMNS
                self._moments = None
                solution = (
                    solve_wide(block, alphas, self.fit_intercept)
                    if is_direct
                    else self._iterate(block, alphas)
                )
            else:
                self._moments, solution = with_moments(block, solve, self._threads())
        self._adopt(solution, flat)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those already seen. The result is that of one `fit` on them all."""
        started = "_moments" in vars(self)
        block, flat = training_block(self, X, y, sample_weight, reset=not started)
        alphas, rows = self._alphas(block.target_count), as_rows(block, self._threads())
        if started and self._moments is None:
            raise DataError(
                "A fit on data this wide keeps no moments. Use partial_fit from the start."
            )
        if started and self._moments and self._moments.width != block.width:
            raise DataError(
                f"y has {len(alphas)} columns, which is not as many as in the earlier rows."
            )
        with naming_bad_cells(
            block
        ):  # these rows cannot be read again, so they get the precise pass at once
            (moments,) = rows.reduce(
                Pass.first(rows.shape, compiled=True).refined(rows.shape), merge_foldwise
            )
        if started and self._moments:
            moments = self._moments.settled().merge(moments)
        if moments.rows:
            self._adopt(self._solve(moments, alphas), flat)
        self._moments = moments
        return self

    def _solve(self, moments: Any, alphas: Floats) -> Solution:
        if not self.positive:
            return solve_direct(moments, alphas, self.fit_intercept)
        penalty, targets = (
            Penalty(0.0, False, self.fit_intercept, True),
            each_target(moments, moments.width - len(alphas)),
        )
        paths = [
            solve_at(one, penalty, alpha / one.total_weight)
            for one, alpha in zip(targets, alphas, strict=True)
        ]
        warn_if_short(paths)
        return Solution.join([Solution(path.slopes.T, path.intercepts) for path in paths])

    def _iterate(self, block: Block, alphas: Floats) -> Solution:
        from leastwise.solvers.iterative import RowSystem

        system = RowSystem(block, self.fit_intercept, self._threads())
        slopes, intercepts, steps, converged = zip(
            *(system.solve(*setting) for setting in enumerate(alphas)), strict=True
        )
        if not all(converged):
            message = f"Conjugate gradients stopped short of the optimum after {max(steps):,} steps. Use a larger alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return Solution(np.column_stack(slopes), np.array(intercepts), steps=np.array(steps))

    def _alphas(self, targets: int) -> Floats:
        return np.zeros(targets)


class LinearRegression(_DirectModel):
    """Least squares. Where the columns are redundant, the shortest of the equally good answers.

    `n_jobs` limits the threads. `copy_X` and `tol` have no effect: X is never changed, and rank is decided
    from the rounding of the input itself.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def singular_(self) -> Floats:
        """The singular values of the centred X, from its moments: good to 1e-8 of the largest."""
        if (moments := self._moments) is None:
            raise AttributeError("singular_ is not computed for data too wide for moments.")
        cross, count = (
            rounded((moments if self.fit_intercept else moments.about_zero()).cross),
            self.n_features_in_,
        )
        return np.sqrt(np.linalg.eigvalsh(cross[:count, :count]).clip(0))[::-1][: moments.rows]

    def _adopt(self, solution: Solution, flat: bool) -> None:
        super()._adopt(solution, flat)
        self.rank_ = solution.rank


class Ridge(_DirectModel):
    """Minimises RSS + alpha · |coef|², in the columns' own units, with a free intercept.

    `alpha` may hold one value for each target. The answer is exact, so `solver`, `tol`, `max_iter` and
    `random_state` have no effect, nor has `copy_X`.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _adopt(self, solution: Solution, flat: bool) -> None:
        super()._adopt(solution, flat)
        if len(solution.intercepts) == 1:  # as its namesake does, even for a column of targets
            self.coef_ = self.coef_.ravel()
        self.n_iter_, self.solver_ = np.ones(len(solution.intercepts), int), "cholesky"
        if solution.steps is not None:
            self.n_iter_, self.solver_ = solution.steps, "sparse_cg"

    def _alphas(self, targets: int) -> Floats:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, targets):
            raise OptionError(
                f"alpha has {len(alphas)} values for {targets} targets. Give one, or one each."
            )
        for alpha in alphas:
            check_number("alpha", alpha, 0)
        return np.full(targets, alphas, float)
