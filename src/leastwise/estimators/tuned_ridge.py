"""`RidgeCV`."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.moments import ColumnMoments
from leastwise.core.penalty import Normalised, Penalty
from leastwise.errors import DataError, OptionError
from leastwise.estimators import parameters
from leastwise.estimators.arrays import features_of
from leastwise.estimators.least_squares import Ridge
from leastwise.estimators.moments import each_target
from leastwise.estimators.routing import CrossValidatedModel
from leastwise.estimators.rows import TrainingRows
from leastwise.estimators.scoring import Scorer, Scoring, r_squared
from leastwise.estimators.splits import Split
from leastwise.solvers.correlations import correlations_of
from leastwise.solvers.leave_one_out import left_out_by_kernel, left_out_by_spectrum
from leastwise.solvers.paths import solve_path
from leastwise.solvers.solution import Solution


class RidgeCV(CrossValidatedModel):
    """`Ridge`, with `alpha` chosen by exact leave-one-out or, given `cv`, by any splitter.

    The default score is the negated mean squared error for leave-one-out, and R² for a splitter.
    `gcv_mode` has no effect.
    """

    _parameter_constraints = parameters.RIDGE_CV

    alphas: ArrayLike
    scoring: Scoring | None
    cv: Any
    store_cv_results: bool
    alpha_per_target: bool

    alpha_: Floats | float
    best_score_: Floats | float
    cv_results_: Floats

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Scoring | None = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Choose `alpha`, then fit on all the rows. Folds keep each of `groups` whole."""
        rows = self._training_rows(X, y, sample_weight)
        rows.require_weight()
        alphas = parameters.checked_alphas(self.alphas, allow_zero=self.cv is not None)
        cv = self._routed_cv(X, y, sample_weight, groups, params)
        if self.cv is None and groups is not None:
            raise OptionError(
                "RidgeCV leaves out one row at a time unless it has a cv, which would ignore "
                "groups. Set cv=5 or cv=LeaveOneGroupOut()."
            )
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            switch = "store_cv_results" if self.store_cv_results else "alpha_per_target"
            raise OptionError(f"cv!=None and {switch}=True are incompatible. Set cv=None.")
        if self._needs_each_row and rows.block is None:
            raise OptionError(
                "scoring and store_cv_results need every row's prediction, "
                "so they cannot take Dask arrays."
            )

        with rows.naming_bad_cells():
            if self.cv is None:
                scores = rows.with_moments(partial(self._leave_one_out_scores, rows, alphas))
            else:
                _, splits = rows.split_moments(cv, X, groups)
                by_split = [self._split_scores(rows, alphas, split) for split in splits]
                scores = np.mean(by_split, axis=0)
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        self.alpha_ = alphas[best]
        self.best_score_ = scores.max(axis=0)

        final = Ridge(self.alpha_, fit_intercept=self.fit_intercept)._fit_rows(rows)
        self.coef_ = final.coef_
        self.intercept_ = final.intercept_
        return self

    @property
    def _needs_each_row(self) -> bool:
        return self.scoring is not None or self.store_cv_results

    @property
    def _penalty(self) -> Penalty:
        return Penalty(l1_ratio=0.0, standardised=False, intercept=self.fit_intercept)

    def _leave_one_out_scores(
        self, rows: TrainingRows, alphas: Floats, moments: ColumnMoments
    ) -> Floats:
        """A score for each alpha or, with `alpha_per_target`, alphas × targets."""
        if moments.rows < 2:
            raise DataError("Leaving one out needs at least 2 rows, not 1 sample.")
        errors = [
            self._left_out_errors(rows, alphas, target, target_moments)
            for target, target_moments in enumerate(each_target(moments, self.n_features_in_))
        ]
        per_target = self.alpha_per_target and len(errors) > 1
        if self._needs_each_row and rows.block is not None:
            residuals = np.stack(errors, axis=1)
            return self._score_residuals(
                rows.block, residuals, per_target=per_target, flat=rows.is_flat
            )
        count, _ = rows.shape
        scores = -np.array(errors).T / count
        return scores if per_target else scores.mean(axis=1)

    def _left_out_errors(
        self, rows: TrainingRows, alphas: Floats, target: int, moments: ColumnMoments
    ) -> Floats:
        """One target's residuals, rows × alphas, or only their sums of squares if those will do."""
        wide_block = rows.wide_block
        if wide_block is not None and wide_block.sparse:
            return left_out_by_kernel(
                wide_block,
                target=target,
                alphas=alphas,
                intercept=self.fit_intercept,
                per_row=self._needs_each_row,
            )
        problem = Normalised(moments, self._penalty)
        measure = partial(
            left_out_by_spectrum,
            target=target,
            problem=problem,
            spectrum=correlations_of(problem).spectrum(),
            strengths=alphas / moments.total_weight,
            per_row=self._needs_each_row,
        )
        return rows.add_up(measure)

    def _score_residuals(
        self, block: Block, residuals: Floats, *, per_target: bool, flat: bool
    ) -> Floats:
        """Scores from residuals that are rows × targets × alphas. Sets `cv_results_` if asked."""
        if self.scoring is None:
            results = residuals**2
            if block.weights is not None:
                results *= block.weights[:, None, None]
            scores = -results.mean(axis=0).T if per_target else -results.mean(axis=(0, 1))
        else:
            results = block.targets[:, :, None] - residuals
            if per_target:
                scores = _score_each_target(self.scoring, block, results)
            else:
                scores = Scorer(self.scoring, block, flat=flat).of_predictions(results)
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if flat else results
        return scores

    def _split_scores(self, rows: TrainingRows, alphas: Floats, split: Split) -> Floats:
        """Each alpha's score on the held-out side of one split."""
        paths = self._paths(rows, alphas, split)
        if self.scoring is None:
            held_targets = each_target(split.held, self.n_features_in_)
            by_target = [
                r_squared(path, held) for path, held in zip(paths, held_targets, strict=True)
            ]
            return np.mean(by_target, axis=0)

        block = rows.block
        assert block is not None, "fit refuses a scorer for rows on Dask"
        held_block = block.take(np.arange(len(block))[split.held_rows])
        scorer = Scorer(self.scoring, held_block, flat=rows.is_flat)
        held_features = features_of(held_block)
        scores = []
        for at, alpha in enumerate(alphas):
            solution = Solution.join([path.only(at) for path in paths])
            model = self._as_ridge(solution, alpha, flat=rows.is_flat)
            scores.append(scorer.of_model(model, held_features))
        return np.array(scores)

    def _paths(self, rows: TrainingRows, alphas: Floats, split: Split) -> list[Solution]:
        """For each target, the fit at every alpha on the training side of one split."""
        wide_block = rows.wide_block
        if wide_block is not None and wide_block.sparse:
            from leastwise.solvers.iterative import RowSystem

            training = replace(wide_block, weights=split.training_weights)
            system = RowSystem(training, self.fit_intercept)
            return [system.solve_path(target, alphas) for target in range(rows.target_count)]
        return [
            solve_path(target, self._penalty, alphas / target.total_weight)
            for target in each_target(split.training, self.n_features_in_)
        ]

    def _as_ridge(self, solution: Solution, alpha: float, *, flat: bool) -> Ridge:
        """A fitted estimator to show to a scorer."""
        model = Ridge(alpha, fit_intercept=self.fit_intercept)
        model.n_features_in_ = self.n_features_in_
        # Without the status, which is that of a step on a path and not of a fit by itself.
        bare = Solution(slopes=solution.slopes, intercepts=solution.intercepts)
        model._adopt(bare, flat=flat)
        return model


def _score_each_target(scoring: Scoring, block: Block, predictions: Floats) -> Floats:
    """Scores, alphas × targets, from predictions that are rows × targets × alphas."""
    scores = []
    for target in range(block.target_count):
        alone = replace(block, targets=block.targets[:, [target]])
        scorer = Scorer(scoring, alone, flat=True)
        scores.append(scorer.of_predictions(predictions[:, [target]]))
    return np.array(scores).T
