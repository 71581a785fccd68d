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
from leastwise.core.coefficients import Line
from leastwise.core.double_double import Doubled
from leastwise.core.moments import Moments, merge_all, merge_partwise
from leastwise.core.passes import DoubtError, Pass, with_enough_precision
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

    def __call__(self, block: Block) -> list[Moments]:
        return self.plan(Block(block.dense[:, :0], self.restore(block.targets), block.weights, block.parts))


@dataclass(frozen=True)
class Scorer:
    """Scores lines on the parts of some rows, in the target's original units."""

    rows: TableRows
    parts: list[Moments]

    @cached_property
    def targets(self) -> list[Moments]:
        target = self.rows.encoding.target
        if not target.steps:
            return [target_of(part).coarse() for part in self.parts]
        plan = Pass.first((self.rows.shape[0], 1), len(self.parts))
        return self.rows.reduce(_OriginalTarget(target.restore, plan), merge_partwise)

    def score(self, lines: dict[int, tuple[Line, list[int]]]) -> dict[int, Score]:
        """For each part, the score of a line that the listed parts trained. Rows are read only if they must be."""
        target = self.rows.encoding.target
        counted: Floats = np.zeros((len(self.parts), 2))
        has_new_levels = any(self.parts[part].error[:-1][line.unseen].any() for part, (line, _) in lines.items())
        if lines and self.rows.sources and (target.steps or has_new_levels):
            counted = self.rows.reduce(
                RowErrors({part: line for part, (line, _) in lines.items()}, target.restore), np.add
            )
        scores, trained = {}, {tuple(training) for _, training in lines.values()}
        means = {training: merge_all(self.targets[part] for part in training) for training in trained}
        for part, (line, training) in lines.items():
            error = counted[part, 0] if target.steps else self.parts[part].squared_error(line.slopes, line.intercept)
            scores[part] = Score.of(self.targets[part], float(error), means[tuple(training)], int(counted[part, 1]))
        return scores


def score_fit(dataset: Dataset, scorer: Scorer, line: Line) -> dict[str, Score]:
    """On the training rows, and on any validation and test rows."""
    splitter, options = dataset.splitter, dataset.options
    training = list(range(splitter.folds))
    scores = scorer.score({part: (line, training) for part, moments in enumerate(scorer.parts) if moments.rows})
    named = {"train": reduce(Score.merge, (scores[part] for part in training if part in scores))}
    for name, share in zip(("validation", "test"), splitter.shares[1:], strict=True):
        if getattr(splitter, name) in scores:
            named[name] = scores[getattr(splitter, name)]
        elif share or getattr(options, name) is not None:
            fix = "Give it a larger share, or use cross-validation" if share else "Check that table"
            raise DataError(f"No usable row is left for {name}. {fix}.")
    return named


def fold_lines(tuner: Tuner) -> dict[int, tuple[Line, list[int]]]:
    """For each fold that has rows, and rows to train for it: a line, tuned without it too, and the folds it used."""
    folds = tuner.parts[: tuner.splitter.folds]
    if isinstance(getattr(folds[0], "cross", None), Doubled):
        with suppress(DoubtError):
            return _fold_lines(tuner, [fold.coarse() for fold in folds])
    return _fold_lines(tuner, folds)


def _fold_lines(tuner: Tuner, folds: list[Any]) -> dict[int, tuple[Line, list[int]]]:
    in_time = tuner.splitter.time is not None
    return {
        held: (tuner.problem.solve(moments, strength).line, training)
        for (training, held), moments in zip(fold_plan(len(folds), in_time), training_sets(folds, in_time), strict=True)
        if moments.rows and folds[held].rows and (strength := tuner.strength(training)) is not None
    }


def cross_validate(dataset: Dataset, tuner: Tuner, scorer: Scorer) -> tuple[list[Score], dict[int, Line]]:
    """A score and a line for each fold."""
    lines = fold_lines(tuner)
    if dataset.learns_numbers:
        relearned = (
            _relearn_and_score(dataset, tuner.problem, training, held) for held, (_, training) in lines.items()
        )
        scores = list(filter(None, relearned))
    else:
        scores = list(scorer.score(lines).values())
    return scores, {held: line for held, (line, _) in lines.items()}


def _relearn_and_score(dataset: Dataset, problem: Problem, training: list[int], held: int) -> Score | None:
    """Imputed values and Box-Cox's lambda must not come from the rows that they are scored on."""
    problem = replace(problem, learned=dataset.learn(training))
    rows = dataset.rows(problem.learned.encoding)

    def score(parts: list[Moments]) -> Score | None:
        if (strength := Tuner(problem, parts, dataset.splitter).strength(training)) is None:
            return None
        line = problem.solve(merge_all(parts[part] for part in training), strength).line
        return Scorer(rows, parts).score({held: (line, training)})[held]

    return with_parts(dataset, rows, score)


def with_parts(dataset: Dataset, rows: TableRows, use: Callable[[list[Any]], T]) -> T:
    """Hand `use` the moments of each part, in whichever form suits the table."""
    if not dataset.keeps_rows(rows.encoding):
        return with_enough_precision(rows, use, Pass.first(rows.shape, dataset.part_count))
    block = Block.join(rows.reduce(_alone, operator.add))
    whole = WideMoments.of(block)
    return use([whole.only(np.asarray(block.parts == part)) for part in range(dataset.part_count)])


def _alone(block: Block) -> list[Block]:
    return [block]
