"""`RidgeCV`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.factorisation import is_constant
from leastwise.core.penalty import Normalised, Penalty
from leastwise.core.wide import WideMoments
from leastwise.errors import DataError, OptionError
from leastwise.estimators.base import LinearModel
from leastwise.estimators.inputs import (
    as_data_errors,
    checked_alphas,
    naming_bad_cells,
    require_weight,
    training_block,
)
from leastwise.estimators.least_squares import Ridge
from leastwise.estimators.moments import each_target, split_moments, with_moments
from leastwise.solvers.leave_one_out import left_out_by_kernel, left_out_residuals
from leastwise.solvers.paths import Path, iterated_paths, solve_path
from leastwise.solvers.solution import Solution
from leastwise.solvers.spectral import Spectrum


class _Given(RegressorMixin, BaseEstimator):
    """Lets a scorer score predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


class RidgeCV(LinearModel):
    """`Ridge`, with `alpha` chosen by exact leave-one-out or, given `cv`, by any scikit-learn splitter.

    The default score is the negated mean squared error for leave-one-out, and R² for a splitter.
    `gcv_mode` has no effect.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the splitter."""
        block, flat = training_block(self, X, y, sample_weight)
        require_weight(block)
        alphas = checked_alphas(self.alphas, allow_zero=self.cv is not None)
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            raise OptionError(
                "store_cv_results and alpha_per_target go with leave-one-out only. Set cv=None."
            )
        if not isinstance(block, Block) and (self.scoring is not None or self.store_cv_results):
            raise OptionError(
                "scoring and store_cv_results need every row's prediction, so they cannot take Dask arrays."
            )
        penalty = Penalty(0.0, False, self.fit_intercept)
        with naming_bad_cells(block):
            if self.cv is None:
                scores = with_moments(
                    block,
                    lambda moments: self._leave_one_out(block, moments, penalty, alphas, flat),
                )
            else:
                scores = self._by_splits(block, X, groups, penalty, alphas, flat)
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        self.alpha_, self.best_score_ = alphas[best], scores.max(axis=0)
        final = Ridge(self.alpha_, fit_intercept=self.fit_intercept)._fit_block(block, flat)
        self.coef_, self.intercept_ = final.coef_, final.intercept_
        return self

    def _leave_one_out(
        self, block: Any, moments: Any, penalty: Penalty, alphas: Floats, flat: bool
    ) -> Floats:
        """A score for each alpha or, with `alpha_per_target`, for each alpha and target."""
        if moments.rows < 2:
            raise DataError("Leaving one out needs at least 2 rows, not 1 sample.")
        keep, found = self.scoring is not None or self.store_cv_results, []
        for at, one in enumerate(each_target(moments, self.n_features_in_)):
            if isinstance(moments, WideMoments) and block.sparse:
                found.append(left_out_by_kernel(block, at, alphas, self.fit_intercept, keep))
                continue
            problem = Normalised(one, penalty)
            measure = partial(
                left_out_residuals,
                problem,
                Spectrum.of(problem),
                alphas / one.total_weight,
                at,
                keep,
            )
            found.append(
                measure(block) if isinstance(block, Block) else block.reduce(measure, np.add)
            )
        is_apart = self.alpha_per_target and len(found) > 1
        if not keep:
            scores = -np.array(found).T / len(block)
            return scores if is_apart else scores.mean(axis=1)
        residuals = np.stack(found, axis=1)  # rows × targets × alphas
        if self.scoring is None:
            results = residuals**2 * (
                1.0 if block.weights is None else block.weights[:, None, None]
            )
            scores = -results.mean(axis=0).T if is_apart else -results.mean(axis=(0, 1))
        else:
            results = block.targets[:, :, None] - residuals
            if is_apart:
                alone = [replace(block, targets=block.targets[:, [at]]) for at in range(len(found))]
                scores = np.array(
                    [self._scores(one, results[:, [at]], True) for at, one in enumerate(alone)]
                ).T
            else:
                scores = self._scores(block, results, flat)
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if flat else results
        return scores

    def _by_splits(
        self, block: Block, X: Any, groups: Any, penalty: Penalty, alphas: Floats, flat: bool
    ) -> Floats:
        scores = []
        for training, held, rows in split_moments(block, self.cv, X, groups, None)[1]:
            if isinstance(training, WideMoments) and block.sparse:
                paths = iterated_paths(
                    replace(block, weights=training.weights), self.fit_intercept, alphas
                )
            else:
                paths = [
                    solve_path(one, penalty, alphas / one.total_weight)
                    for one in each_target(training, self.n_features_in_)
                ]
            if self.scoring is None:
                scores.append(
                    np.mean(
                        list(map(_r_squared, paths, each_target(held, self.n_features_in_))), axis=0
                    )
                )
                continue
            some = block.take(np.arange(len(block))[rows])
            scorer = self._scorer(some, flat)
            features = some.sparse.to_scipy() if some.sparse else some.dense
            scores.append(
                [
                    scorer(self._candidate(paths, alpha, at, flat), features)
                    for at, alpha in enumerate(alphas)
                ]
            )
        return np.mean(scores, axis=0)

    def _candidate(self, paths: list[Path], alpha: float, at: int, flat: bool) -> Ridge:
        model = Ridge(alpha, fit_intercept=self.fit_intercept)
        model.n_features_in_ = self.n_features_in_
        model._adopt(
            Solution.join([Solution(path.slopes[[at]].T, path.intercepts[[at]]) for path in paths]),
            flat,
        )
        return model

    def _scorer(self, block: Block, flat: bool) -> Callable[[Any, Any], float]:
        """Scores an estimator, given its input, against the block's targets."""
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise OptionError(f"scoring must be one name or one function, not {self.scoring!r}.")
        with as_data_errors():
            scorer = check_scoring(scoring=self.scoring)
        weighted = {} if block.weights is None else {"sample_weight": block.weights}
        return lambda model, X: scorer(
            model, X, block.targets[:, 0] if flat else block.targets, **weighted
        )

    def _scores(self, block: Block, predictions: Floats, flat: bool) -> Floats:
        scorer = self._scorer(block, flat)
        return np.array(
            [
                scorer(_Given(), each[:, 0] if flat else each)
                for each in np.moveaxis(predictions, 2, 0)
            ]
        )


def _r_squared(path: Path, held: Any) -> Floats:
    """Where the target does not vary, scikit-learn scores 1 for no error and otherwise 0."""
    errors = held.squared_errors(path.slopes, path.intercepts)
    return (errors == 0) * 1.0 if is_constant(held)[-1] else 1 - errors / held.sums_of_squares[-1]
