"""`HuberRegressor`."""

from typing import Any, Self

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.losses import Huber
from leastwise.core.rows import ArrayRows, Rows
from leastwise.core.wide import MAX_COPIED_CELLS, MAX_MOMENT_COLUMNS, is_wide
from leastwise.errors import DataError
from leastwise.estimators import parameters
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.moments import with_dense_moments
from leastwise.parallel.threads import blas_threads
from leastwise.solvers.robust.concomitant import ConcomitantProblem, RowSpace
from leastwise.solvers.solution import Solution

EXACT_SHARE = 1e-12  # of a row's terms: with no scale, a smaller residual is only rounding


class HuberRegressor(LinearModel):
    """Minimises Σ s + s · H(residual / s), plus alpha · |coef|², over the fit and the scale s.

    H is the square up to `epsilon`, and a straight line beyond. The answer is the true optimum
    whatever the columns' units and origins, so `tol` has no effect. `n_iter_` counts the scales
    that were tried, and `max_iter` limits them. `scale_` is 0 if most rows are fitted exactly.

    After fitting, it also has `coef_`, `intercept_` and `outliers_`, a mask of the rows that lie
    beyond `epsilon` scales.
    """

    takes_several_targets = False
    _parameter_constraints = parameters.HUBER

    epsilon: float
    max_iter: int
    alpha: float
    warm_start: bool

    scale_: float
    outliers_: Mask
    n_iter_: int

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        max_iter: int = 100,
        alpha: float = 0.0001,
        warm_start: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-05,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on these rows. A weight of 2 counts a row twice."""
        rows = self._training_rows(X, y, sample_weight)
        rows.require_weight()
        local = rows.held_locally()
        with rows.naming_bad_cells(), blas_threads(*rows.shape):
            solution = self._solve_any(local, rows.block)
        warn_if_short([solution])
        self._adopt(solution, flat=True)
        self.scale_ = solution.scales[0]
        self.n_iter_ = min(max(1, int(solution.steps[0])), self.max_iter)
        self.outliers_ = np.concatenate(local.reduce(self._outliers_in, list.__add__))
        return self

    def _solve_any(self, rows: Rows, block: Block | None) -> Solution:
        """Data with more columns than rows is first turned into as many columns as rows."""
        features = self.n_features_in_
        count, _ = rows.shape
        if block is not None and is_wide(count, features) and count * features <= MAX_COPIED_CELLS:
            space = RowSpace.of(block, intercept=self.fit_intercept)
            return space.widened(self._solve(ArrayRows(space.block), None))
        if features >= MAX_MOMENT_COLUMNS:
            raise DataError(
                f"X has {count:,} rows and {features:,} columns. HuberRegressor needs fewer than "
                f"{MAX_MOMENT_COLUMNS:,} columns, or rows in memory with no more than "
                f"{MAX_COPIED_CELLS:,} cells. Use fewer features."
            )
        return self._solve(rows, self._last_fit())

    def _solve(self, rows: Rows, start: Coefficients | None) -> Solution:
        problem = ConcomitantProblem(
            loss=Huber(float(self.epsilon)),
            alpha=float(self.alpha),
            intercept=self.fit_intercept,
            most_steps=self.max_iter,
        )
        return with_dense_moments(rows, lambda moments: problem.solve(rows, moments, start))

    def _last_fit(self) -> Coefficients | None:
        """To start from, if that is wanted and it has the right columns."""
        if not self.warm_start or len(vars(self).get("coef_", ())) != self.n_features_in_:
            return None
        return self._coefficients()

    def _coefficients(self) -> Coefficients:
        unseen = np.zeros(len(self.coef_), bool)
        return Coefficients(slopes=self.coef_, intercept=self.intercept_, unseen=unseen)

    def _outliers_in(self, block: Block) -> list[Mask]:
        sizes = np.abs(block.targets[:, 0] - self._coefficients().predict(block))
        if self.scale_:
            return [sizes > self.epsilon * self.scale_]
        terms = block.absolute().times(np.abs(self.coef_)) + abs(self.intercept_)
        return [sizes > EXACT_SHARE * (terms + np.median(terms))]
