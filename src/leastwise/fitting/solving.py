"""The exact part of every fit: learn the encoding, reduce the rows to moments, solve, and cross-validate."""

from dataclasses import dataclass, replace
from typing import Any

from leastwise.core.coefficients import Coefficients
from leastwise.core.moments import DenseMoments, merge_all
from leastwise.design.dataset import Dataset
from leastwise.design.sample import draw_sample
from leastwise.design.specification import open_and_specify
from leastwise.design.splits import DEFAULT_FOLDS, plain_splitter
from leastwise.fitting.cross_validation import Scorer, cross_validate, with_fold_moments
from leastwise.fitting.problem import Estimate, Problem, check_penalty, is_tuned
from leastwise.fitting.tuning import Tuner
from leastwise.inference.scores import Score
from leastwise.options import ModelOptions
from leastwise.tables.fusion import fuse_passes


@dataclass(frozen=True, slots=True)
class Solved:
    dataset: Dataset
    problem: Problem
    tuner: Tuner
    scorer: Scorer
    estimate: Estimate
    folds: list[Score]
    fold_coefficients: dict[int, Coefficients]

    @property
    def observations(self) -> float:
        moments = self.estimate.moments
        return (
            moments.total_weight
            if self.problem.options.weight_kind == "frequency"
            else moments.rows
        )


def solve_table(data: Any, formula: str | None, options: ModelOptions) -> Solved:
    check_penalty(options)
    reports_folds, options = options.folds != 0, _with_folds_for_tuning(options)
    scan, specification = open_and_specify(data, formula, options)
    fuse_passes(
        scan, lambda stand_in: _first_stages(Dataset(stand_in, specification, options), options)
    )
    dataset = Dataset(scan, specification, options)
    problem = Problem(dataset.learn(), dataset.formula.intercept, options)
    rows = dataset.rows(problem.encoder.encoding)

    def solve(folds: list[DenseMoments]) -> Solved:
        scorer, tuner = Scorer(rows, folds), Tuner(problem, folds, dataset.splitter)
        estimate = problem.solve(
            merge_all(folds[: dataset.splitter.training_folds]),
            tuner.final_strength(),
            residuals=True,
        )
        scores, fits = cross_validate(dataset, tuner, scorer)
        return Solved(
            dataset, problem, tuner, scorer, estimate, scores if reports_folds else [], fits
        )

    return with_fold_moments(dataset, rows, solve)


def _with_folds_for_tuning(options: ModelOptions) -> ModelOptions:
    """Validation rows can choose a strength, but the one-standard-error rule needs the spread among folds."""
    has_validation = options.validation is not None or plain_splitter(options).shares[1] > 0
    if not is_tuned(options) or options.folds or (has_validation and options.strength != "cv-1se"):
        return options
    return replace(options, folds=DEFAULT_FOLDS)


def _first_stages(dataset: Dataset, options: ModelOptions) -> None:
    """As far into a fit as its first part can foretell."""
    problem = Problem(dataset.learn(), dataset.formula.intercept, options)
    rows = dataset.rows(problem.encoder.encoding)
    if not (dataset.learns_numbers or options.group or options.time):
        draw_sample(dataset.sources[:1], rows.encoding)
        strength = 0.1 if problem.is_tuned else float(options.strength or 0.0)
        with_fold_moments(
            dataset, rows, lambda folds: problem.solve(merge_all(folds), strength, residuals=True)
        )
