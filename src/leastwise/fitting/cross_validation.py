"""The error of a fit on its training rows, under cross-validation, and on the rows held out."""

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import DenseMoments, merge_all, merge_foldwise
from leastwise.core.passes import NeedsPrecision, Pass, with_enough_precision
from leastwise.core.wide import WideMoments
from leastwise.design.dataset import Dataset
from leastwise.design.rows import TableRows
from leastwise.errors import DataError
from leastwise.fitting.problem import Problem
from leastwise.fitting.tuning import Tuner
from leastwise.inference.scores import RowErrors, Score, fold_plan, target_of, training_sets

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _OriginalTarget:
    restore: Callable[[Floats], Floats]
    plan: Pass

    def __call__(self, block: Block) -> list[DenseMoments]:
        return self.plan(
            Block(block.dense[:, :0], self.restore(block.targets), block.weights, block.folds)
        )


@dataclass(frozen=True)
class Scorer:
    """Scores lines on the parts of some rows, in the target's original units."""

    rows: TableRows
    folds: list[DenseMoments]

    @cached_property
    def targets(self) -> list[DenseMoments]:
        target = self.rows.encoding.target
        if not target.steps:
            return [target_of(fold).coarse() for fold in self.folds]
        plan = Pass.first((self.rows.shape[0], 1), len(self.folds))
        return self.rows.reduce(_OriginalTarget(target.restore, plan), merge_foldwise)

    def score(self, fits: dict[int, tuple[Coefficients, list[int]]]) -> dict[int, Score]:
        """For each part, the score of a line that the listed parts trained. Rows are read only if they must be."""
        target = self.rows.encoding.target
        counted: Floats = np.zeros((len(self.folds), 2))
        has_new_levels = any(
            self.folds[fold].error[:-1][coefficients.unseen].any()
            for fold, (coefficients, _) in fits.items()
        )
        if fits and self.rows.sources and (target.steps or has_new_levels):
            counted = self.rows.reduce(
                RowErrors(
                    {fold: coefficients for fold, (coefficients, _) in fits.items()}, target.restore
                ),
                np.add,
            )
        scores, trained = {}, {tuple(training) for _, training in fits.values()}
        means = {
            training: merge_all(self.targets[fold] for fold in training) for training in trained
        }
        for fold, (coefficients, training) in fits.items():
            error = (
                counted[fold, 0]
                if target.steps
                else self.folds[fold].squared_error(coefficients.slopes, coefficients.intercept)
            )
            scores[fold] = Score.of(
                self.targets[fold], float(error), means[tuple(training)], int(counted[fold, 1])
            )
        return scores


def score_fit(dataset: Dataset, scorer: Scorer, coefficients: Coefficients) -> dict[str, Score]:
    """On the training rows, and on any validation and test rows."""
    splitter, options = dataset.splitter, dataset.options
    training = list(range(splitter.training_folds))
    scores = scorer.score(
        {
            fold: (coefficients, training)
            for fold, moments in enumerate(scorer.folds)
            if moments.rows
        }
    )
    named = {"train": reduce(Score.merge, (scores[fold] for fold in training if fold in scores))}
    for name, share in zip(("validation", "test"), splitter.shares[1:], strict=True):
        if getattr(splitter, name) in scores:
            named[name] = scores[getattr(splitter, name)]
        elif share or getattr(options, name) is not None:
            fix = "Give it a larger share, or use cross-validation" if share else "Check that table"
            raise DataError(f"No usable row is left for {name}. {fix}.")
    return named


def fold_coefficients(tuner: Tuner) -> dict[int, tuple[Coefficients, list[int]]]:
    """For each fold that has rows, and rows to train for it: a line, tuned without it too, and the folds it used."""
    folds = tuner.folds[: tuner.splitter.training_folds]
    if isinstance(getattr(folds[0], "cross", None), DoubleDouble):
        with suppress(NeedsPrecision):
            return _fold_coefficients(tuner, [fold.coarse() for fold in folds])
    return _fold_coefficients(tuner, folds)


def _fold_coefficients(tuner: Tuner, folds: list[Any]) -> dict[int, tuple[Coefficients, list[int]]]:
    in_time = tuner.splitter.time is not None
    return {
        held: (tuner.problem.solve(moments, strength).coefficients, training)
        for (training, held), moments in zip(
            fold_plan(len(folds), in_time), training_sets(folds, in_time), strict=True
        )
        if moments.rows and folds[held].rows and (strength := tuner.strength(training)) is not None
    }


def cross_validate(
    dataset: Dataset, tuner: Tuner, scorer: Scorer
) -> tuple[list[Score], dict[int, Coefficients]]:
    """A score and a line for each fold."""
    fits = fold_coefficients(tuner)
    if dataset.learns_numbers:
        relearned = (
            _relearn_and_score(dataset, tuner.problem, training, held)
            for held, (_, training) in fits.items()
        )
        scores = list(filter(None, relearned))
    else:
        scores = list(scorer.score(fits).values())
    return scores, {held: coefficients for held, (coefficients, _) in fits.items()}


def _relearn_and_score(
    dataset: Dataset, problem: Problem, training: list[int], held: int
) -> Score | None:
    """Imputed values and Box-Cox's lambda must not come from the rows that they are scored on."""
    problem = replace(problem, encoder=dataset.learn(training))
    rows = dataset.rows(problem.encoder.encoding)

    def score(folds: list[DenseMoments]) -> Score | None:
        if (strength := Tuner(problem, folds, dataset.splitter).strength(training)) is None:
            return None
        coefficients = problem.solve(
            merge_all(folds[fold] for fold in training), strength
        ).coefficients
        return Scorer(rows, folds).score({held: (coefficients, training)})[held]

    return with_fold_moments(dataset, rows, score)


def with_fold_moments(dataset: Dataset, rows: TableRows, use: Callable[[list[Any]], T]) -> T:
    """Hand `use` the moments of each part, in whichever form suits the table."""
    if not dataset.keeps_rows(rows.encoding):
        return with_enough_precision(rows, use, Pass.first(rows.shape, dataset.fold_count))
    block = Block.join(rows.reduce(_alone, operator.add))
    whole = WideMoments.of(block)
    return use([whole.only(np.asarray(block.folds == fold)) for fold in range(dataset.fold_count)])


def _alone(block: Block) -> list[Block]:
    return [block]
