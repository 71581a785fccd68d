"""`RidgeCV`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.rows import batches
from leastwise.errors import DataError, OptionError
from leastwise.estimators import parameters
from leastwise.estimators.arrays import features_of
from leastwise.estimators.in_memory import MemoryRows
from leastwise.estimators.least_squares import Ridge
from leastwise.estimators.placement import follows_X
from leastwise.estimators.ridge_errors import (
    LeftOut,
    held_block,
    held_out_errors,
    leave_one_out,
    refit_on_moments,
    training_fits,
)
from leastwise.estimators.routing import CrossValidatedModel
from leastwise.estimators.rows import TrainingRows
from leastwise.estimators.scoring import Scorer, Scoring
from leastwise.estimators.split_r_squared import SplitRSquared
from leastwise.estimators.splits import Split, SplitMoments
from leastwise.solvers.ridge_path import RidgeFits
from leastwise.solvers.solution import Solution


class RidgeCV(CrossValidatedModel):
    """`Ridge`, with `alpha` chosen by exact leave-one-out or, given `cv`, by any splitter.

    The default score is the negated mean squared error for leave-one-out, and R² for a splitter.
    Where a split holds out a single row, that is one R² of all the held-out rows together.
    `gcv_mode` has no effect.

    After fitting, it has `alpha_`, `best_score_`, `coef_` and `intercept_`, and `cv_results_` if
    `store_cv_results` is set.
    """

    _parameter_constraints = parameters.RIDGE_CV
    fits_on_devices = True

    alphas: ArrayLike
    scoring: Scoring | None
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

    @follows_X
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
        if rows.on_device is not None and self._splits_on_host(rows):
            rows = MemoryRows(rows.on_device.on_host(), is_flat=rows.is_flat)
        if self._needs_each_row and rows.block is None and rows.on_device is None:
            raise OptionError(
                "scoring and store_cv_results need every row's prediction, "
                "so they cannot take Dask arrays."
            )

        with rows.naming_bad_cells():
            if self.cv is None:
                left_out = leave_one_out(rows, alphas.min(), intercept=self.fit_intercept)
                self._choose(alphas, self._leave_one_out_scores(rows, alphas, left_out))
                refit = left_out.refit
            else:
                measured = rows.split_moments(cv, X, groups)
                self._choose(alphas, self._split_scores(rows, alphas, measured))
                refit = partial(
                    refit_on_moments, rows, measured.whole, intercept=self.fit_intercept
                )

        solution = refit(np.full(rows.target_count, self.alpha_))
        if solution is None:
            final = Ridge(self.alpha_, fit_intercept=self.fit_intercept)._fit_rows(rows)
        else:
            final = self._as_ridge(solution, self.alpha_, flat=rows.is_flat)
        self.coef_ = final.coef_
        self.intercept_ = final.intercept_
        return self

    @property
    def _needs_each_row(self) -> bool:
        return self.scoring is not None or self.store_cv_results

    def _splits_on_host(self, rows: TrainingRows) -> bool:
        """Whether the splits are scored on the rows themselves, for which moments will not do."""
        has_scorer = self.scoring not in (None, "r2")
        return self.cv is not None and (has_scorer or rows.wide_block is not None)

    def _choose(self, alphas: Floats, scores: Floats) -> None:
        """Take the best alpha, from a score for each or from alphas × targets of them."""
        is_finite = np.isfinite(scores)
        if not is_finite.any(axis=0).all():
            raise DataError(
                "No alpha has a finite score, so none can be chosen. Use another scoring, such as "
                '"neg_mean_squared_error", or hold out more rows at a time.'
            )
        if not is_finite.all():
            first = alphas[np.argwhere(~is_finite)[0, 0]]
            warnings.warn(
                f"Alphas whose score is not finite, such as {first:g}, were passed over.",
                stacklevel=4,
            )
        usable = np.where(is_finite, scores, -np.inf)
        self.alpha_ = alphas[usable.argmax(axis=0)]
        self.best_score_ = usable.max(axis=0)

    def _leave_one_out_scores(
        self, rows: TrainingRows, alphas: Floats, left_out: LeftOut
    ) -> Floats:
        """A score for each alpha or, with `alpha_per_target`, alphas × targets."""
        per_target = self.alpha_per_target and rows.target_count > 1
        block = rows.block
        if rows.on_device is not None and self._needs_each_row:
            block = rows.on_device.labels()
        if block is None or not self._needs_each_row:
            count, _ = rows.shape
            scores = -left_out.errors(alphas, per_row=False).T / count
            return scores if per_target else scores.mean(axis=1)

        cuts = [slice(None)] if self.store_cv_results else batches(len(alphas), block.targets.size)
        by_batch = [
            self._score_residuals(
                block,
                left_out.errors(alphas[cut], per_row=True),
                per_target=per_target,
                flat=rows.is_flat,
            )
            for cut in cuts
        ]
        return np.concatenate(by_batch)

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

    def _split_scores(self, rows: TrainingRows, alphas: Floats, measured: SplitMoments) -> Floats:
        """Each alpha's score on the held-out sides of the splits."""
        if self.scoring not in (None, "r2"):
            by_split = [self._scorer_scores(rows, alphas, split) for split in measured.splits]
            return np.mean(by_split, axis=0)
        r_squared = SplitRSquared(measured.whole, self.n_features_in_, len(alphas))
        for split in measured.splits:
            errors = [
                held_out_errors(rows, split, fits) for fits in self._fits(rows, alphas, split)
            ]
            r_squared.add(split.held, np.hstack(errors))
        return r_squared.scores()

    def _scorer_scores(self, rows: TrainingRows, alphas: Floats, split: Split) -> list[float]:
        """What `scoring` gives each alpha on the held-out side of one split."""
        assert rows.block is not None, "fit refuses a scorer for rows on Dask"
        assert self.scoring is not None
        held = held_block(rows.block, split)
        scorer = Scorer(self.scoring, held, flat=rows.is_flat)
        features = features_of(held)
        solutions = (
            solution for fits in self._fits(rows, alphas, split) for solution in fits.by_alpha()
        )
        return [
            scorer.of_model(self._as_ridge(solution, alpha, flat=rows.is_flat), features)
            for solution, alpha in zip(solutions, alphas, strict=True)
        ]

    def _fits(self, rows: TrainingRows, alphas: Floats, split: Split) -> Iterator[RidgeFits]:
        """The fits on the training side of one split, a batch of alphas at a time."""
        fit = training_fits(rows, split, alphas.min(), intercept=self.fit_intercept)
        for cut in batches(len(alphas), self.n_features_in_ * rows.target_count):
            yield fit(alphas[cut])

    def _as_ridge(self, solution: Solution, alpha: Floats | float, *, flat: bool) -> Ridge:
        """The fitted estimator that has this solution."""
        model = Ridge(alpha, fit_intercept=self.fit_intercept)
        model.n_features_in_ = self.n_features_in_
        model._adopt(solution, flat=flat)
        return model


def _score_each_target(scoring: Scoring, block: Block, predictions: Floats) -> Floats:
    """Scores, alphas × targets, from predictions that are rows × targets × alphas."""
    scores = []
    for target in range(block.target_count):
        alone = replace(block, targets=block.targets[:, [target]])
        scorer = Scorer(scoring, alone, flat=True)
        scores.append(scorer.of_predictions(predictions[:, [target]]))
    return np.array(scores).T
