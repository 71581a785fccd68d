"""The models of a comparison that share a loss other than the square."""

from collections.abc import Sequence
from dataclasses import replace

from leastwise.fitting.checks.robust_errors import errors_that_a_loss_lacks
from leastwise.fitting.comparison.records import Candidate
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import blas_threads_for
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.pipeline import Examined, conclude, examine
from leastwise.fitting.second_pass import read_again
from leastwise.fitting.standard_errors.records import most_cautious
from leastwise.fitting.summary import summarise_briefly
from leastwise.fitting.summary.metrics import metric_table
from leastwise.fitting.validation.cross_validation import fit_with_rounds
from leastwise.fitting.validation.evaluation import evaluate
from leastwise.options import ModelOptions


def fit_by_loss(
    members: Sequence[TrainingData],
    methods: Sequence[Method],
    names: Sequence[str],
    options: ModelOptions,
) -> list[Candidate]:
    """Each as `fit` would make it, but with one kind of standard error, and without the checks."""
    from leastwise.fitting.by_loss.checks import check_folds_converged

    unchecked = replace(options, no_checks=True)
    models = []
    evaluations = []
    for data, method in zip(members, methods, strict=True):
        estimate = fit_with_rounds(method, data)
        evaluations.append(evaluate(method, data, estimate, cross_validates=options.folds != 0))
        with blas_threads_for(estimate):
            models.append(examine(data, method, estimate, unchecked))

    candidates = []
    agreeing = _with_same_errors(models, unchecked)
    for name, (model, measured), evaluation in zip(names, agreeing, evaluations, strict=True):
        analysis = conclude(model, measured, evaluation)
        findings = [
            *model.estimate.findings,
            *errors_that_a_loss_lacks(analysis),
            *check_folds_converged(analysis),
        ]
        result = summarise_briefly(analysis, metric_table(analysis), findings, options)
        candidates.append(Candidate(name=name, result=result, provenance=analysis.provenance()))
    return candidates


def _with_same_errors(
    models: list[Examined], options: ModelOptions
) -> list[tuple[Examined, Measurements | None]]:
    """With the most cautious of their standard errors, which only a read of the rows settles."""
    agreed = most_cautious([model.std_errors for model in models])
    read = [_read(model.with_errors(agreed, options), options) for model in models]
    settled = [model.std_errors.settled(measured) for model, measured in read]
    if len({errors.kind for errors in settled}) == 1:
        return read
    agreed = most_cautious(settled)
    return [_read(model.with_errors(agreed, options), options) for model, _ in read]


def _read(model: Examined, options: ModelOptions) -> tuple[Examined, Measurements | None]:
    with blas_threads_for(model.estimate):
        measured = read_again(
            model.data, model.estimate, model.first_look, model.std_errors, options
        )
    return model, measured
