"""The models of a comparison that share a loss other than the square."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from leastwise.fitting.checks.robust_errors import errors_that_a_loss_lacks
from leastwise.fitting.comparison.records import Candidate
from leastwise.fitting.comparison.same_errors import with_same_errors
from leastwise.fitting.comparison.second_pass import Found
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import blas_threads_for
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.pipeline import Examined, conclude, examine
from leastwise.fitting.second_pass import read_again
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
    models, found = with_same_errors(models, partial(_read_each, options=unchecked), unchecked)
    for name, model, of_model, evaluation in zip(names, models, found, evaluations, strict=True):
        analysis = conclude(model, of_model.measured, evaluation)
        findings = [
            *model.estimate.findings,
            *errors_that_a_loss_lacks(analysis),
            *check_folds_converged(analysis),
        ]
        result = summarise_briefly(analysis, metric_table(analysis), findings, options)
        candidates.append(Candidate(name=name, result=result, provenance=analysis.provenance()))
    return candidates


def _read_each(models: list[Examined], options: ModelOptions) -> list[Found]:
    found = []
    for data, estimate, first_look, std_errors in models:
        with blas_threads_for(estimate):
            measured = read_again(data, estimate, first_look, std_errors, options)
        found.append(Found(measured=measured))
    return found
