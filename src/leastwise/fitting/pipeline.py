"""The fit from end to end."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from leastwise.descent.backends import backend_maker
from leastwise.design.encoder import rare_columns
from leastwise.design.sample import SAMPLE_ROWS
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding, note
from leastwise.fitting.cross_validation import score_fit
from leastwise.fitting.examining import Examination, check_inference
from leastwise.fitting.explaining import term_by_term, whole_fit
from leastwise.fitting.methods.descent import (
    Descent,
    conclude,
    make_descent_problem,
    with_validation_rows,
)
from leastwise.fitting.solving import Solved, solve_table
from leastwise.fitting.summary import (
    coefficient_table,
    defined,
    make_design,
    metric_table,
    penalty_record,
    redundancy_findings,
    score_findings,
)
from leastwise.inference.scores import Score
from leastwise.options import FitOptions
from leastwise.parallel.threads import single_threaded_blas
from leastwise.results import Figures, Result, Summary

FEW_CLUSTERS, NARROW = 20, 200


@dataclass(frozen=True, slots=True)
class Provenance:
    """What a model remembers of its data while it is in memory. None of it is saved."""

    paths: tuple[Path, ...] = ()
    frame_kind: str = "polars"
    rare: frozenset[int] = frozenset()
    residuals: Residuals | None = None


def fit_table(data: Any, formula: str | None, options: FitOptions) -> tuple[Result, Provenance]:
    check_inference(options)
    if not options.descends:
        return finish(solve_table(data, formula, options), None)
    backend_maker(
        options.backend, options.device
    )  # a missing framework is better found before the data is read
    stop = options.stop or "optimum"
    solved = solve_table(data, formula, with_validation_rows(options, stop))
    descent_problem = make_descent_problem(solved, options, stop)
    return finish(
        solved, conclude(solved, descent_problem, *descent_problem.fit(options, options.quiet))
    )


def finish(solved: Solved, descent: Descent | None) -> tuple[Result, Provenance]:
    """Score, examine and summarise the direct solution, or the weights that descent reached."""
    dataset, encoder = solved.dataset, solved.problem.encoder
    estimate = (
        solved.estimate._replace(coefficients=descent.coefficients) if descent else solved.estimate
    )
    column_types = {
        column: dataset.reader.column_types[column] for column in dataset.specification.features
    }
    design = make_design(
        solved.problem, estimate, column_types, dataset.specification.roles.get("weights")
    )
    # On narrow data BLAS gains nothing from its threads, and they go on spinning while ours have work to do.
    with (
        single_threaded_blas()
        if design.encoding.width < NARROW and estimate.moments.rows > SAMPLE_ROWS
        else nullcontext()
    ):
        exam = Examination(
            solved, design, estimate, is_optimal=not descent or descent.is_at_optimum
        )
        slopes, summary = (
            estimate.coefficients.slopes[estimate.matrix_columns],
            _summary(exam, descent),
        )
    result = Result(
        design,
        estimate.coefficients.intercept,
        slopes,
        exam.covariance,
        exam.intervals.conformal,
        summary,
    )
    table = dataset.scan.table
    return result, Provenance(
        tuple(dataset.paths), table.frame_kind, rare_columns(encoder), exam.residuals
    )


def _summary(exam: Examination, descent: Descent | None) -> Summary:
    solved, design, options, summary = (
        exam.solved,
        exam.design,
        exam.options,
        exam.solved.problem.encoder.summary,
    )
    scores = score_fit(solved.dataset, solved.scorer, exam.estimate.coefficients)
    if solved.folds and exam.is_optimal:  # the optimum's folds say nothing of other weights
        scores = {"train": scores["train"], "cv": reduce(Score.merge, solved.folds), **scores}
    (terms, about_shares), weights = (
        term_by_term(exam.inference),
        solved.dataset.specification.roles.get("weights"),
    )
    return Summary(
        {"read": summary.read, "used": summary.used, "dropped": summary.read - summary.used},
        coefficient_table(
            design, exam.estimate, exam.covariance, options.confidence, exam.inference.inflation()
        ),
        _metrics(exam, scores),
        [
            *solved.dataset.findings(solved.problem.encoder),
            *(descent.findings if descent else ()),
            *_findings(exam, scores),
        ],
        options.confidence,
        std_errors=exam.std_errors,
        terms=terms,
        statistics=whole_fit(exam.inference) | exam.figures | about_shares,
        weights={"column": weights, "kind": options.weight_kind} if weights else None,
        penalty=penalty_record(solved.tuner, exam.estimate, design),
        descent=descent.record if descent else None,
    )


def _metrics(exam: Examination, scores: dict[str, Score]) -> dict[str, Figures]:
    metrics, splitter, errors = (
        metric_table(scores, exam.design.intercept, len(exam.solved.folds)),
        exam.solved.dataset.splitter,
        exam.inspection.errors,
    )
    folds = {
        "train": range(splitter.training_folds),
        "cv": exam.solved.fold_coefficients,
        "validation": [splitter.validation],
        "test": [splitter.test],
    }
    for name, figures in metrics.items():
        weight, own, held_out = errors[list(folds[name])].sum(axis=0)
        figures["mae"] = defined((held_out if name == "cv" else own) / weight) if weight else None
        if name != "train":
            figures["coverage"] = exam.intervals.coverage.get(name)
    return metrics


def _findings(exam: Examination, scores: dict[str, Score]) -> Iterator[Finding]:
    yield from redundancy_findings(exam.design, exam.estimate)
    if shortfall := exam.estimate.shortfall or exam.solved.tuner.shortfall:
        yield Finding("not_converged", shortfall)
    if exam.solved.tuner.uses_validation_rows:
        yield note(
            "tuned",
            "The validation rows chose the strength, so their error flatters the model a little.",
        )
    if (
        exam.solved.problem.is_tuned
        and len(scores) == 1
        and exam.is_optimal
        and exam.options.folds != 0
        and not exam.solved.fold_coefficients
    ):
        yield note(
            "tuned",
            "An error that the tuning does not flatter takes 3 or more folds or groups, so none is given.",
        )
    if exam.has_inference and not exam.covariance:
        message = "There are no more rows than coefficients, so the noise cannot be estimated. Try --penalty ridge."
        yield Finding("saturated", message)
    if exam.details.get("clusters", FEW_CLUSTERS) < FEW_CLUSTERS:
        yield note(
            "few_clusters",
            f"With only {exam.details['clusters']} clusters, the standard errors are rough.",
        )
    yield from score_findings(
        scores, len(exam.design.matrix_columns) + exam.design.intercept, bool(exam.options.penalty)
    )
    yield from exam.findings
