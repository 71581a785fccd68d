"""`QuantileRegressor`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.utils import Tags

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.factorisation import factorise, is_constant
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import ArrayRows, Rows
from leastwise.core.wide import MAX_COPIED_CELLS, WideMoments, is_wide
from leastwise.errors import DataError
from leastwise.estimators import parameters
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.moments import with_dense_moments
from leastwise.estimators.rows import TrainingRows
from leastwise.solvers.quantile.fit import solve_quantile
from leastwise.solvers.quantile.penalised import solve_penalised
from leastwise.solvers.solution import Solution


class QuantileRegressor(LinearModel):
    """Minimises the mean pinball loss at `quantile`, plus alpha · |coef|₁.

    The coefficients are in the columns' own units, and the answer is an exact vertex of the linear
    programme, so `solver` and `solver_options` have no effect. `n_iter_` counts the simplex
    method's pivots, and at least one. With `alpha=0`, a redundant column's coefficient is zero.
    """

    takes_several_targets = False
    _parameter_constraints = parameters.QUANTILE

    quantile: float
    alpha: float

    n_iter_: int

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: dict[str, object] | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on these rows. A weight of 2 counts a row twice."""
        rows = self._training_rows(X, y, sample_weight)
        rows.require_weight()
        with rows.naming_bad_cells():
            solution = self._penalised(rows) if self.alpha else self._unpenalised(rows)
        warn_if_short([solution])
        self._adopt(solution, flat=True)
        self.n_iter_ = max(1, int(solution.steps[0]))
        return self

    def _penalised(self, rows: TrainingRows) -> Solution:
        return solve_penalised(
            rows.held_locally(),
            rows.with_moments(lambda moments: moments),
            float(self.quantile),
            float(self.alpha),
            intercept=self.fit_intercept,
        )

    def _unpenalised(self, rows: TrainingRows) -> Solution:
        block = rows.block
        if block is None or not is_wide(len(block), self.n_features_in_):
            return self._solve(rows.held_locally())
        columns = self._spanning_columns(block)
        narrow = replace(block, dense=block.features()[:, columns], sparse=None)
        solution = self._solve(ArrayRows(narrow))
        slopes = np.zeros((self.n_features_in_, 1))
        slopes[columns] = solution.slopes
        return solution._replace(slopes=slopes)

    def _solve(self, rows: Rows) -> Solution:
        def solve(moments: DenseMoments) -> Solution:
            factorisation = factorise(moments if self.fit_intercept else moments.about_zero())
            return solve_quantile(
                rows, moments, factorisation, float(self.quantile), intercept=self.fit_intercept
            )

        return with_dense_moments(rows, solve)

    def _spanning_columns(self, block: Block) -> Integers:
        """No more columns than there are rows, which can fit whatever all the columns can."""
        if len(block) * block.width > MAX_COPIED_CELLS:
            raise DataError(
                f"X has more columns than rows, and over {MAX_COPIED_CELLS:,} cells, "
                "which is too many for alpha=0. Use an alpha above 0."
            )
        moments: ColumnMoments = WideMoments.of(block, keep_sparse=True)
        features = block.features().astype(np.float64)
        if block.weights is not None:
            features = features[block.weights > 0]
        if self.fit_intercept:
            features -= features[0].copy()
        else:
            moments = moments.about_zero()
        features /= np.where(is_constant(moments), np.inf, moments.deviations)[:-1]
        _, order = linalg.qr(features, mode="r", pivoting=True, overwrite_a=True)
        return order[: len(features)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the default alpha leaves few slopes
        return tags
