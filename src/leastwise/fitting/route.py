"""The fit from end to end: learn the encoding, reduce the rows to moments, solve, evaluate, summarise."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from leastwise.core.moments import Moments, merge_all
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.findings import Finding
from leastwise.fitting.evaluation import Scorer, cross_validate, score_fit
from leastwise.fitting.privacy import far_limits, rare_slots
from leastwise.fitting.problem import Estimate, Problem, check_penalty
from leastwise.fitting.summary import coefficient_table, metric_table, redundancy_findings, score_findings
from leastwise.options import FitOptions
from leastwise.results import Figures, Result, Summary
from leastwise.stats.scores import Score
from leastwise.stats.uncertainty import classical
from leastwise.tables.dataset import Dataset
from leastwise.tables.design import Design
from leastwise.tables.rehearsal import rehearse
from leastwise.tables.specification import open_and_specify


@dataclass(frozen=True, slots=True)
class Provenance:
    """What a model remembers of its data while it is in memory. None of it is saved."""

    paths: tuple[Path, ...] = ()
    frame_kind: str = "polars"
    rare: frozenset[int] = frozenset()


def fit_table(data: Any, formula: str | None, options: FitOptions) -> tuple[Result, Provenance]:
    check_penalty(options)
    scan, specification = open_and_specify(data, formula, options)
    rehearse(scan, lambda stand_in: _first_stages(Dataset(stand_in, specification, options), options))
    dataset = Dataset(scan, specification, options)
    problem = Problem(dataset.learn(), dataset.formula.intercept, options)
    rows = dataset.rows(problem.learned.encoding)

    def solve_and_score(parts: list[Moments]) -> tuple[Estimate, dict[str, Score], int]:
        scorer = Scorer(rows, parts)
        estimate = problem.solve(merge_all(parts[: dataset.splitter.folds]), residuals=True)
        scores, folds = score_fit(dataset, scorer, estimate.line), cross_validate(dataset, problem, scorer)
        pooled = {"cv": reduce(Score.merge, folds)} if folds else {}
        return estimate, {"train": scores["train"], **pooled, **scores}, len(folds)

    outcome = with_enough_precision(rows, solve_and_score, Pass.first(rows.shape, dataset.part_count))
    provenance = Provenance(tuple(dataset.paths), dataset.scan.table.frame_kind, rare_slots(problem.learned))
    return _result(dataset, problem, *outcome), provenance


def _first_stages(dataset: Dataset, options: FitOptions) -> None:
    """As far into a fit as its first part can foretell."""
    problem = Problem(dataset.learn(), dataset.formula.intercept, options)
    rows = dataset.rows(problem.learned.encoding)
    if not (dataset.learns_numbers or options.group or options.time):
        plan = Pass.first(rows.shape, dataset.part_count)
        with_enough_precision(rows, lambda parts: problem.solve(merge_all(parts), residuals=True), plan)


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


def _result(dataset: Dataset, problem: Problem, estimate: Estimate, scores: dict[str, Score], folds: int) -> Result:
    design, options, tally = _design(dataset, problem, estimate), problem.options, problem.learned.tally
    moments, fit = estimate.moments, estimate.factorisation
    observations = moments.total_weight if options.weight_kind == "frequency" else moments.rows
    uncertainty = None if options.penalty else classical(moments, fit, design.intercept, observations)
    coefficients = coefficient_table(design, estimate, uncertainty, options.confidence)
    metrics = metric_table(scores, design.intercept)
    if folds:
        metrics["cv"]["folds"] = folds
    findings = [*dataset.findings(problem.learned), *redundancy_findings(design, estimate)]
    if not (uncertainty or options.penalty):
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
        std_errors=None if options.penalty else "classical",
        statistics=statistics,
        weights={"column": weights, "kind": options.weight_kind} if weights else None,
        penalty={"kind": options.penalty, "strength": options.strength} if options.penalty else None,
    )
    return Result(design, estimate.line.intercept, estimate.line.slopes[estimate.slots], uncertainty, summary)
