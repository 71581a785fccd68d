"""`LinearRegression` and `Ridge`."""

import warnings
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from leastwise.core.arrays import Floats, Integers
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.forgetting import merge_into_heavier, scaled
from leastwise.core.moments import DenseMoments
from leastwise.core.penalty import Penalty
from leastwise.core.rows import ArrayRows, limited_if_wide
from leastwise.errors import DataError, OptionError
from leastwise.estimators import parameters
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.kept_moments import KeptMoments
from leastwise.estimators.moments import (
    each_target,
    precise_moments,
    require_room_for_matrix,
    with_dense_moments,
)
from leastwise.estimators.placement import follows_X
from leastwise.estimators.rows import TrainingRows
from leastwise.solvers.choice import can_solve_directly, solve_on_rows, suits_single_precision
from leastwise.solvers.direct import solve_direct
from leastwise.solvers.paths import solve_at
from leastwise.solvers.solution import Iteration, Solution
from leastwise.support.arguments import check_number

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock


class _DirectModel(LinearModel):
    """Minimises RSS + alpha · |coef|² for each target, and can take in more rows afterwards."""

    fits_on_devices = True

    _kept: KeptMoments

    @follows_X
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on these rows alone. A weight of 2 counts a row twice."""
        return self._fit_rows(self._training_rows(X, y, sample_weight))

    @follows_X
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, decay: float = 1.0) -> Self:
        """Add rows to those already seen. The result is that of one `fit` on them all.

        `decay`, from 0 to 1, first multiplies the weight of every earlier row, to forget them.
        """
        check_number("decay", decay, 0, 1, "[]")
        started = "_kept" in vars(self)
        rows = self._training_rows(X, y, sample_weight, reset=not started)
        alphas = self._alphas(rows.target_count)
        require_room_for_matrix(rows)

        _, width = rows.shape
        earlier = self._kept.resumed() if started else None
        if started and self._kept.was_left_out:
            raise DataError(
                "A pickle of a model that `fit` made holds no moments, since they could give a row "
                "away. To add rows after unpickling, use partial_fit from the start."
            )
        if started and earlier is None:
            raise DataError(
                "A fit on data this wide keeps no moments. Use partial_fit from the start."
            )
        if earlier is not None and earlier.width != width:
            raise DataError(
                f"y has {len(alphas)} columns, which is not as many as in the earlier rows."
            )

        with rows.naming_bad_cells():
            moments = precise_moments(rows)
        if earlier is not None and decay == 1:
            moments = earlier.settled().merge(moments)
        elif earlier is not None and decay > 0:
            moments = merge_into_heavier(scaled(earlier, float(decay)), moments)
        if moments.rows:
            self._adopt(self._solve(moments, alphas), flat=rows.is_flat)
        self._kept = KeptMoments(moments, is_streamed=True)
        return self

    def _fit_rows(self, rows: TrainingRows) -> Self:
        rows.require_weight()
        alphas = self._alphas(rows.target_count)
        wide_block = rows.wide_block
        kept = None
        with rows.naming_bad_cells():
            if wide_block is None:
                with limited_if_wide(self._threads(), rows.shape[1]):
                    kept, solution = self._solve_tall(rows, alphas)
            elif self.positive:
                solution = rows.with_moments(lambda moments: self._solve(moments, alphas))
            else:
                solution = solve_on_rows(
                    wide_block, alphas, intercept=self.fit_intercept, threads=self._threads()
                )
                if shortfall := solution.shortfall():
                    warnings.warn(shortfall, ConvergenceWarning, stacklevel=4)
        self._kept = KeptMoments.after_fit(kept, solution.corrected, rows)
        self._adopt(solution, flat=rows.is_flat)
        return self

    def _solve_tall(self, rows: TrainingRows, alphas: Floats) -> tuple[DenseMoments, Solution]:
        """The moments, and the solution."""
        in_memory = rows if isinstance(rows, ArrayRows) else None
        if in_memory and not self.positive and suits_single_precision(in_memory.block, alphas):
            from leastwise.solvers.refinement.fit import moments_in_single, solve_in_single

            rough = moments_in_single(in_memory)
            solution = solve_in_single(rough, in_memory, alphas[0], intercept=self.fit_intercept)
            if solution:
                return rough, solution
        return with_dense_moments(
            rows,
            lambda moments: (moments, self._solve(moments, alphas, in_memory or rows.on_device)),
        )

    def _solve(
        self, moments: ColumnMoments, alphas: Floats, rows: "ArrayRows | DeviceBlock | None" = None
    ) -> Solution:
        if can_solve_directly(moments, positive=self.positive):
            return solve_direct(moments, alphas, intercept=self.fit_intercept, rows=rows)
        penalty = Penalty(
            l1_ratio=0.0, standardised=False, intercept=self.fit_intercept, positive=self.positive
        )
        targets = each_target(moments, features=moments.width - len(alphas))
        solutions = [
            solve_at(target, penalty, alpha / target.total_weight)
            for target, alpha in zip(targets, alphas, strict=True)
        ]
        warn_if_short(solutions)
        return Solution.join(solutions)

    def _alphas(self, targets: int) -> Floats:
        """The ridge penalty for each target."""
        return np.zeros(targets)


class LinearRegression(_DirectModel):
    """Least squares. Where the columns are redundant, the shortest of the equally good answers.

    `n_jobs` limits the threads. `copy_X` and `tol` have no effect: X is never changed, and rank is
    decided from the rounding of the input itself.

    After fitting, it has `coef_`, `intercept_`, `rank_` and `singular_`.
    """

    _parameter_constraints = parameters.LINEAR_REGRESSION

    rank_: int | None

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

    @cached_property
    def singular_(self) -> Floats:
        """The singular values of the centred X, from its moments: good to 1e-8 of the largest."""
        moments = self._kept.moments
        if moments is None:
            raise AttributeError("singular_ is not computed for data too wide for moments.")
        if not self.fit_intercept:
            moments = moments.about_zero()
        features = self.n_features_in_
        eigenvalues = np.linalg.eigvalsh(rounded(moments.cross)[:features, :features])
        largest_first = np.sqrt(eigenvalues.clip(0))[::-1]
        return largest_first[: moments.rows]

    def _adopt(self, solution: Solution, *, flat: bool) -> None:
        super()._adopt(solution, flat=flat)
        self.rank_ = solution.rank
        self.__dict__.pop("singular_", None)  # cached from the last fit

    def __getstate__(self) -> dict[str, object]:
        """With `singular_`, since the moments that it comes from may be left out."""
        state = dict(super().__getstate__())
        with suppress(AttributeError):
            state["singular_"] = self.singular_
        return state


class Ridge(_DirectModel):
    """Minimises RSS + alpha · |coef|², in the columns' own units, with a free intercept.

    `alpha` may hold one value for each target. The answer is exact, so `solver`, `tol`, `max_iter`
    and `random_state` have no effect, nor has `copy_X`.

    After fitting, it has `coef_`, `intercept_`, `solver_` and `n_iter_`.
    """

    _parameter_constraints = parameters.RIDGE

    alpha: ArrayLike

    n_iter_: Integers
    solver_: str

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _adopt(self, solution: Solution, *, flat: bool) -> None:
        super()._adopt(solution, flat=flat)
        targets = len(solution.intercepts)
        if targets == 1:  # as scikit-learn's does, even where y was a column
            self.coef_ = self.coef_.ravel()
        if solution.iteration is Iteration.CONJUGATE_GRADIENTS:
            self.n_iter_ = solution.steps
            self.solver_ = "sparse_cg"
        else:
            self.n_iter_ = np.ones(targets, int)
            self.solver_ = "cholesky"

    def _alphas(self, targets: int) -> Floats:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, targets):
            raise OptionError(
                "Number of targets and number of penalties do not correspond: "
                f"{len(alphas)} != {targets}. Give one alpha, or one for each target."
            )
        for alpha in alphas:
            check_number("alpha", alpha, 0)
        return np.full(targets, alphas, float)
