"""The exact part of every fit: learn the encoding, reduce the rows to moments, solve, and cross-validate."""

from dataclasses import dataclass
from typing import Any

from leastwise.core.moments import Moments, merge_all
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.fitting.evaluation import Scorer, cross_validate
from leastwise.fitting.problem import Estimate, Problem, check_penalty
from leastwise.options import ModelOptions
from leastwise.stats.scores import Score
from leastwise.tables.dataset import Dataset
from leastwise.tables.rehearsal import rehearse
from leastwise.tables.sample import draw_sample
from leastwise.tables.specification import open_and_specify


@dataclass(frozen=True, slots=True)
class Solved:
    dataset: Dataset
    problem: Problem
    scorer: Scorer
    estimate: Estimate
    folds: list[Score]

    @property
    def observations(self) -> float:
        moments = self.estimate.moments
        return moments.total_weight if self.problem.options.weight_kind == "frequency" else moments.rows


def solve_table(data: Any, formula: str | None, options: ModelOptions) -> Solved:
    check_penalty(options)
    scan, specification = open_and_specify(data, formula, options)
    rehearse(scan, lambda stand_in: _first_stages(Dataset(stand_in, specification, options), options))
    dataset = Dataset(scan, specification, options)
    problem = Problem(dataset.learn(), dataset.formula.intercept, options)
    rows = dataset.rows(problem.learned.encoding)

    def solve(parts: list[Moments]) -> Solved:
        scorer = Scorer(rows, parts)
        estimate = problem.solve(merge_all(parts[: dataset.splitter.folds]), residuals=True)
        return Solved(dataset, problem, scorer, estimate, cross_validate(dataset, problem, scorer))

    return with_enough_precision(rows, solve, Pass.first(rows.shape, dataset.part_count))


def _first_stages(dataset: Dataset, options: ModelOptions) -> None:
    """As far into a fit as its first part can foretell."""
    problem = Problem(dataset.learn(), dataset.formula.intercept, options)
    rows = dataset.rows(problem.learned.encoding)
    if not (dataset.learns_numbers or options.group or options.time):
        draw_sample(dataset.sources[:1], rows.encoding)
        plan = Pass.first(rows.shape, dataset.part_count)
        with_enough_precision(rows, lambda parts: problem.solve(merge_all(parts), residuals=True), plan)
