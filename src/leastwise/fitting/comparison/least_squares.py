"""The least-squares models of a comparison, which share one second read of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.core.passes import repays_compiling
from leastwise.design.folds.splits import DEFAULT_FOLDS
from leastwise.errors import DataError
from leastwise.figures import Metrics, defined
from leastwise.findings import Finding
from leastwise.fitting.checks.dynamic_bias import check_dynamic_bias
from leastwise.fitting.comparison.batches import Batching, HeldOut
from leastwise.fitting.comparison.records import Candidate, ErrorsByBatch
from leastwise.fitting.comparison.same_errors import with_same_errors
from leastwise.fitting.comparison.second_pass import Found, Wanted, read_together
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import blas_threads_for
from leastwise.fitting.measurements import Measure
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.pipeline import Examined, conclude, examine
from leastwise.fitting.standard_errors.kinds import CLUSTERED, SERIAL
from leastwise.fitting.summary import summarise_briefly
from leastwise.fitting.validation.cross_validation import (
    cross_validate,
    fit_with_rounds,
    must_relearn,
    pooled,
)
from leastwise.inference.held_out_gap import BatchErrors
from leastwise.options import ModelOptions

MANY_ROWS = 200_000  # with more, a gap too small to show in a few folds is too small to matter


class Fitted(NamedTuple):
    """The models, and what their comparison needs of the fit."""

    candidates: list[Candidate]
    errors: ErrorsByBatch  # where the fit has found them already
    shortfalls: list[Finding]


def fit_by_least_squares(
    members: Sequence[TrainingData],
    methods: Sequence[Method],
    names: Sequence[str],
    options: ModelOptions,
) -> Fitted:
    """One second read serves every model's standard errors and its held-out errors."""
    unchecked = replace(options, no_checks=True)
    estimates = [fit_with_rounds(own, data) for own, data in zip(methods, members, strict=True)]
    with blas_threads_for(max(estimates, key=lambda estimate: estimate.design.encoding.width)):
        models = [
            examine(data, own, estimate, unchecked)
            for own, data, estimate in zip(methods, members, estimates, strict=True)
        ]
        read = partial(_read_closely, method=LeastSquares(options))
        models, found = with_same_errors(models, read, options)
        shortfalls: list[Finding] = []
        if _any_absorbs(models):
            found, metrics, shortfalls = _scored_within(models, found, methods, options)
        else:
            metrics = [
                _held_out_metrics(model, of_model.errors, own)
                for model, of_model, own in zip(models, found, methods, strict=True)
            ]
        candidates = [
            _candidate(name, model, of_model, held_out, options)
            for name, model, of_model, held_out in zip(names, models, found, metrics, strict=True)
        ]
    errors = {
        candidate: of_model.errors
        for candidate, of_model in zip(candidates, found, strict=True)
        if of_model.errors
    }
    return Fitted(candidates=candidates, errors=errors, shortfalls=shortfalls)


def _any_absorbs(models: list[Examined]) -> bool:
    return any(model.estimate.design.absorbed for model in models)


def _scored_within(
    models: list[Examined], found: list[Found], methods: Sequence[Method], options: ModelOptions
) -> tuple[list[Found], list[dict[str, Metrics]], list[Finding]]:
    """With absorbed effects: each model's errors by batch, its metrics, and any shortfall."""
    from leastwise.fitting.comparison.within import score_together
    from leastwise.fitting.within.checks import check_convergence

    scores = score_together(models, methods, cross_validates=options.folds != 0)
    with_errors = [
        of_model._replace(errors=next((one.by_batch for one in by_set.values()), None))
        for of_model, by_set in zip(found, scores, strict=True)
    ]
    metrics = [{name: one.metrics for name, one in by_set.items()} for by_set in scores]
    shortfalls = check_convergence(one for by_set in scores for one in by_set.values())
    return with_errors, metrics, list(shortfalls)


def _read_closely(models: list[Examined], method: Method) -> list[Found]:
    """In one read, or in two if the first passed over some heavy clusters."""
    found = _read_again(models, method)
    closer = [
        model._replace(std_errors=model.std_errors.for_another_read(of_model.measured))
        for model, of_model in zip(models, found, strict=True)
    ]
    if all(new.std_errors is old.std_errors for new, old in zip(closer, models, strict=True)):
        return found
    return _read_again(closer, method)


def _read_again(models: list[Examined], method: Method) -> list[Found]:
    """The sandwiches' meats and the held-out errors, in one read or none."""
    wanted = [_wanted(model) for model in models]
    first = wanted[0]
    if _any_absorbs(models):  # their held-out errors take whole units, which are read later
        return _read_for_sandwiches(wanted)
    if all(map(_folds_will_do, models)):
        return [
            of_model._replace(errors=_errors_by_fold(model, method))
            for model, of_model in zip(models, _read_for_sandwiches(wanted), strict=True)
        ]
    batching = Batching()
    if first.held_out:
        is_serial = models[0].std_errors.kind in SERIAL
        batching = Batching.of(first.dataset, first.encoding, first.held_out, is_serial=is_serial)
    return read_together(wanted, batching)


def _read_for_sandwiches(wanted: list[Wanted]) -> list[Found]:
    return read_together([one._replace(held_out=None) for one in wanted], Batching())


def _wanted(model: Examined) -> Wanted:
    dataset = model.data.dataset
    assert dataset
    encoding = model.data.encoder.encoding
    instrumented = model.estimate.instrumented
    std_errors = model.std_errors
    sandwich = Measure(
        coefficients=model.estimate.coefficients,
        fold_coefficients={},
        restore=None,
        training_folds=dataset.splitter.training_folds,
        equations=std_errors.equations,
        screen=None,
        sandwich=std_errors.sandwich,
        auxiliaries=instrumented.auxiliaries if instrumented else (),
        compiled=repays_compiling(*dataset.rows(encoding).shape),
    )
    return Wanted(
        dataset=dataset,
        encoding=encoding,
        held_out=HeldOut.of(dataset, model.estimate),
        sandwich=sandwich if std_errors.sandwich else None,
        keys=std_errors.keys,
    )


def _folds_will_do(model: Examined) -> bool:
    """Whether the folds' moments can stand in for batches, and spare a large table the work.

    They cannot undo a transform, nor keep together rows whose noise is related.
    """
    dataset = model.data.dataset
    assert dataset
    estimate = model.estimate
    is_large = estimate.moments.rows > MANY_ROWS or not dataset.scan.table.fits_in_memory
    are_related = model.std_errors.kind in (*SERIAL, *CLUSTERED)
    has_folds = len(estimate.fold_fits) >= DEFAULT_FOLDS
    is_transformed = estimate.design.encoding.target.is_transformed
    return is_large and has_folds and not (are_related or is_transformed)


def _errors_by_fold(model: Examined, method: Method) -> BatchErrors:
    folds = cross_validate(method, model.data, model.estimate)
    return BatchErrors(
        losses=np.array([fold.squared_error for fold in folds]),
        weights=np.array([fold.target.total_weight for fold in folds]),
        rows=sum(fold.target.rows for fold in folds),
    )


def _candidate(
    name: str, model: Examined, found: Found, held_out: dict[str, Metrics], options: ModelOptions
) -> Candidate:
    analysis = conclude(model, found.measured)
    moments = model.estimate.moments
    target = model.estimate.design.encoding.target
    spread = None if target.is_transformed else float(moments.deviations[-1])
    metrics = {"train": Metrics(rmse=None, r_squared=None, baseline_rmse=spread, rows=moments.rows)}
    metrics |= held_out
    findings = [*model.estimate.findings, *check_dynamic_bias(analysis)]
    result = summarise_briefly(analysis, metrics, findings, options)
    return Candidate(name=name, result=result, provenance=analysis.provenance())


def _held_out_metrics(
    model: Examined, errors: BatchErrors | None, method: Method
) -> dict[str, Metrics]:
    dataset = model.data.dataset
    assert dataset
    held_out = HeldOut.of(dataset, model.estimate)
    if held_out is None or errors is None:
        return {}
    if not errors.rows:
        raise DataError(
            f"No usable row is left for {held_out.name}. "
            "Give it more rows, or use cross-validation."
        )
    rmse = errors.rmse()
    if held_out.name == "cv" and must_relearn(dataset, model.estimate):
        rmse = pooled(cross_validate(method, model.data, model.estimate)).rmse()
    metrics = Metrics(rmse=defined(rmse), r_squared=None, baseline_rmse=None, rows=errors.rows)
    if held_out.name == "cv":
        metrics["folds"] = len({tuple(fit.training) for fit in model.estimate.fold_fits.values()})
    return {held_out.name: metrics}
