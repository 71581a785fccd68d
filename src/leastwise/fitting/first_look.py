"""A first look at the residuals, on a sample: it decides how the rows are to be read again."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.design.sample import Sample, draw_sample
from leastwise.diagnostics.autocorrelation import Autocorrelation, measure_autocorrelation
from leastwise.diagnostics.bulk import Bulk, find_bulk
from leastwise.diagnostics.heteroscedasticity import Heteroscedasticity, find_heteroscedasticity
from leastwise.diagnostics.intercept import MissingIntercept, find_missing_intercept
from leastwise.diagnostics.residuals import Residuals, training_sample
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.options import ModelOptions
from leastwise.tables.time_order import find_clock

if TYPE_CHECKING:
    from leastwise.fitting.by_loss.look import LossLook
    from leastwise.fitting.within.look import WithinLook

EXACT = 1e-10  # of the target's deviation: smaller residuals are rounding


class FirstLook(NamedTuple):
    sample: Sample  # held-out rows too
    residuals: Residuals  # training rows only
    bulk: Bulk | None  # those rows without any outliers, if the table has some
    is_checked: bool  # whether the checks are wanted, and have noise to judge
    heteroscedasticity: Heteroscedasticity | None
    autocorrelation: Autocorrelation
    clock: str | None  # a column that puts the rows in time order
    missing_intercept: MissingIntercept | None
    within: "WithinLook | None" = None  # with absorbed effects, the checks look here instead
    by_loss: "LossLook | None" = None  # None for least squares


def look_at_sample(
    data: TrainingData,
    estimate: Estimate,
    equations: EstimatingEquations | None,
    options: ModelOptions,
) -> FirstLook | None:
    """None if there are no rows to sample."""
    dataset = data.dataset
    if dataset is None:
        return None
    by_loss = None
    if estimate.loss:
        from leastwise.fitting.by_loss.look import look_at_loss

        by_loss = look_at_loss(data, estimate, options)
        equations = by_loss.plain
    sample = draw_sample(dataset.sources, data.encoder.encoding, estimate.fold_models)
    residuals = Residuals(
        sample=training_sample(sample, data.splitter.training_folds),
        coefficients=estimate.coefficients,
        matrix_columns=estimate.matrix_columns,
        bread=equations.bread if equations else None,
        by_frequency=data.weight_kind == "frequency",
    )
    has_noise = len(residuals) > 2 and not _is_exact(estimate, equations, residuals)
    bulk = None
    heteroscedasticity = None
    autocorrelation = Autocorrelation()
    if has_noise and _noise_matters(data, estimate, options):
        if equations and not estimate.instrumented:  # the search refits by least squares
            bulk = find_bulk(residuals, equations, estimate.moments.rows)
        ordinary = bulk.residuals if bulk else residuals
        if dataset.copies:
            ordinary = ordinary.without_copies()
        heteroscedasticity = find_heteroscedasticity(_on_exogenous(ordinary, estimate))
        if _has_an_order(options):
            autocorrelation = measure_autocorrelation(ordinary)
    clock = data.splitter.time
    if clock is None and autocorrelation.is_marked:
        clock = find_clock(dataset.scan)
    is_checked = has_noise and estimate.is_optimal and not options.no_checks
    within = None
    if is_checked and equations and estimate.design.absorbed:
        from leastwise.fitting.within.look import look_within

        within = look_within(data, estimate, equations)
    missing_intercept = None
    if is_checked and not (estimate.design.intercept or estimate.instrumented):
        in_time = clock is not None
        missing_intercept = _missing_intercept(data, estimate, residuals, bulk, in_time)
        if by_loss:
            scores = by_loss.telling_scores(data, residuals, bulk)
            missing_intercept = _missing_in_scores(
                data, estimate, scores, missing_intercept, in_time
            )
    if missing_intercept:
        residuals = replace(residuals, lacks_intercept=True)
    return FirstLook(
        sample=sample,
        residuals=residuals,
        bulk=bulk,
        is_checked=is_checked,
        heteroscedasticity=heteroscedasticity,
        autocorrelation=autocorrelation,
        clock=clock,
        missing_intercept=missing_intercept,
        within=within,
        by_loss=by_loss,
    )


def _on_exogenous(residuals: Residuals, estimate: Estimate) -> Residuals:
    if not estimate.instrumented:
        return residuals
    from leastwise.fitting.instruments.second_stage import on_fitted_regressors

    return on_fitted_regressors(residuals, estimate)


def _missing_intercept(
    data: TrainingData, estimate: Estimate, residuals: Residuals, bulk: Bulk | None, in_time: bool
) -> MissingIntercept | None:
    """In all the sampled rows or else, since outliers can hide it, in their bulk."""

    def find(rows: Residuals) -> MissingIntercept | None:
        if data.dataset and data.dataset.copies:
            rows = rows.without_copies()
        return find_missing_intercept(estimate.design, rows, data.encoder.summary.ranges, in_time)

    found = find(residuals)
    if found or bulk is None:
        return found
    found = find(bulk.residuals)
    return found._replace(rows_set_aside=len(residuals) - len(bulk.residuals)) if found else None


def _missing_in_scores(
    data: TrainingData,
    estimate: Estimate,
    scores: Residuals | None,
    in_residuals: MissingIntercept | None,
    in_time: bool,
) -> MissingIntercept | None:
    """A line that is far out has scores that seem curved, so the residuals may rule out a curve."""
    if scores is None:
        return None
    ranges = data.encoder.summary.ranges
    tries_curves = in_residuals is None
    return find_missing_intercept(
        estimate.design, scores, ranges, in_time, tries_curves=tries_curves
    )


def _noise_matters(data: TrainingData, estimate: Estimate, options: ModelOptions) -> bool:
    """Whether its pattern has a say: in the checks, the standard errors or the intervals."""
    if not options.no_checks or estimate.loss:
        return True
    chooses_errors = options.std_errors == "auto" and not options.cluster
    has_lags = options.std_errors in ("hac", "driscoll-kraay") or options.lags is not None
    holds_rows_out = bool(estimate.fold_fits) or len(data.folds) > data.splitter.training_folds
    calibrates_intervals = holds_rows_out and not estimate.design.absorbed
    return chooses_errors or has_lags or calibrates_intervals


def _has_an_order(options: ModelOptions) -> bool:
    """Rows in groups are alike within each, so their order says nothing unless it is of time."""
    is_grouped = options.cluster or options.group or options.panel
    asks_for_hac = options.std_errors == "hac" or options.lags is not None
    return not is_grouped or options.time is not None or asks_for_hac


def _is_exact(
    estimate: Estimate, equations: EstimatingEquations | None, residuals: Residuals
) -> bool:
    if equations and equations.classical:
        return equations.noise_variance == 0
    largest = np.abs(residuals.adjusted).max(initial=0)
    return bool(largest <= EXACT * estimate.moments.deviations[-1])
