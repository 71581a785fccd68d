"""The fit from end to end."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from leastwise.descent.backends import backend_maker
from leastwise.findings import Finding, note
from leastwise.fitting.descending import Descent, conclude, make_course, with_validation_rows
from leastwise.fitting.evaluation import score_fit
from leastwise.fitting.privacy import far_limits, rare_slots
from leastwise.fitting.problem import Estimate, Problem
from leastwise.fitting.solving import Solved, solve_table
from leastwise.fitting.summary import coefficient_table, metric_table, redundancy_findings, score_findings
from leastwise.options import FitOptions
from leastwise.results import Figures, Result, Summary
from leastwise.stats.scores import Score
from leastwise.stats.uncertainty import classical
from leastwise.tables.dataset import Dataset
from leastwise.tables.design import Design
from leastwise.tables.sample import Sample, draw_sample


@dataclass(frozen=True, slots=True)
class Provenance:
    """What a model remembers of its data while it is in memory. None of it is saved."""

    paths: tuple[Path, ...] = ()
    frame_kind: str = "polars"
    rare: frozenset[int] = frozenset()
    sample: Sample | None = None


def fit_table(data: Any, formula: str | None, options: FitOptions) -> tuple[Result, Provenance]:
    if not options.descends:
        return finish(solve_table(data, formula, options), None)
    backend_maker(options.backend, options.device)  # a missing framework is better found before the data is read
    stop = options.stop or "optimum"
    solved = solve_table(data, formula, with_validation_rows(options, stop))
    course = make_course(solved, options, stop)
    return finish(solved, conclude(solved, course, *course.fit(options, options.quiet)))


def finish(solved: Solved, descent: Descent | None) -> tuple[Result, Provenance]:
    """Score and summarise the direct solution, or the weights that descent reached."""
    dataset, learned = solved.dataset, solved.problem.learned
    sample = draw_sample(dataset.sources, learned.encoding)
    provenance = Provenance(tuple(dataset.paths), dataset.scan.table.frame_kind, rare_slots(learned), sample)
    return _result(solved, descent), provenance


def _design(dataset: Dataset, problem: Problem, estimate: Estimate) -> Design:
    learned, weights = problem.learned, dataset.specification.roles.get("weights")
    return Design(
        learned.encoding,
        readings={column: dataset.reader.readings[column] for column in dataset.specification.features},
        intercept=problem.intercept,
        baselines=problem.baselines,
        slots=tuple(estimate.slots),
        unseen=tuple(np.flatnonzero(estimate.line.unseen).tolist()),
        limits={column: far_limits(span) for column, span in learned.tally.spans.items()},
        weights=weights if problem.options.weight_kind == "precision" else None,
    )


def _result(solved: Solved, descent: Descent | None) -> Result:
    dataset, problem = solved.dataset, solved.problem
    estimate = solved.estimate._replace(line=descent.line) if descent else solved.estimate
    design, options, tally = _design(dataset, problem, estimate), problem.options, problem.learned.tally
    is_optimal = not descent or descent.is_at_optimum  # only then do the optimum's errors and folds describe it
    scores, folds = score_fit(dataset, solved.scorer, estimate.line), len(solved.folds) * is_optimal
    if folds:
        scores = {"train": scores["train"], "cv": reduce(Score.merge, solved.folds), **scores}
    has_inference, uncertainty = is_optimal and not (options.penalty or options.positive), None
    if has_inference and estimate.factorisation:
        uncertainty = classical(estimate.moments, estimate.factorisation, design.intercept, solved.observations)
    coefficients = coefficient_table(design, estimate, uncertainty, options.confidence)
    metrics = metric_table(scores, design.intercept)
    if folds:
        metrics["cv"]["folds"] = folds
    findings = [*dataset.findings(problem.learned), *redundancy_findings(design, estimate)]
    findings += descent.findings if descent else []
    if shortfall := estimate.shortfall or solved.tuner.shortfall:
        findings.append(Finding("not_converged", shortfall))
    if solved.tuner.uses_validation_rows:
        findings.append(
            note("tuned", "The validation rows chose the strength, so their error flatters the model a little.")
        )
    if has_inference and not uncertainty:
        message = "There are no more rows than coefficients, so the noise cannot be estimated. Try --penalty ridge."
        findings.append(Finding("saturated", message))
    findings += score_findings(scores, len(coefficients), bool(options.penalty))
    statistics: Figures = {}
    if uncertainty:
        deviation = np.sqrt(uncertainty.row_variance * uncertainty.typical_weight)
        statistics = {
            "degrees_of_freedom": uncertainty.degrees_of_freedom,
            "residual_std_error": float(deviation),
        }
    weights = dataset.specification.roles.get("weights")
    summary = Summary(
        {"read": tally.read, "used": tally.used, "dropped": tally.read - tally.used},
        coefficients,
        metrics,
        findings,
        options.confidence,
        std_errors="classical" if has_inference else None,
        statistics=statistics,
        weights={"column": weights, "kind": options.weight_kind} if weights else None,
        penalty=_penalty_record(solved, design),
        descent=descent.record if descent else None,
    )
    return Result(design, estimate.line.intercept, estimate.line.slopes[estimate.slots], uncertainty, summary)


def _penalty_record(solved: Solved, design: Design) -> dict[str, Any] | None:
    problem, estimate, options = solved.problem, solved.estimate, solved.problem.options
    if not (options.penalty or options.positive):
        return None
    record: dict[str, Any] = {
        "kind": options.penalty,
        "strength": estimate.strength,
        "l1_ratio": problem.l1_ratio,
        "positive": options.positive,
        "nonzero": int(np.count_nonzero(estimate.line.slopes[estimate.slots])),
    }
    if problem.is_tuned:
        record["chosen_by"] = "validation" if solved.tuner.uses_validation_rows else options.strength or "cv"
        record["path"] = solved.tuner.record(design.names, estimate.moments.deviations[:-1])
    return record
