"""A first look at the residuals, on a sample: it decides how the rows are to be read again."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.design.dataset import Dataset
from leastwise.design.model_matrix import Design
from leastwise.design.sample import Sample, draw_sample
from leastwise.diagnostics.autocorrelation import Autocorrelation, measure_autocorrelation
from leastwise.diagnostics.bulk import Bulk, find_bulk
from leastwise.diagnostics.heteroscedasticity import Heteroscedasticity, find_heteroscedasticity
from leastwise.diagnostics.intercept import MissingIntercept, find_missing_intercept
from leastwise.diagnostics.residuals import Residuals, training_sample
from leastwise.fitting.data.protocol import TrainingData, distinct_rows, sets_rows_aside
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.standard_errors.kinds import SERIAL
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
    missing_intercept: MissingIntercept | None = None
    within: "WithinLook | None" = None  # with absorbed effects, the checks look here instead
    by_loss: "LossLook | None" = None  # None for least squares

    @property
    def without_outliers(self) -> Residuals:
        return self.bulk.residuals if self.bulk else self.residuals

    @property
    def in_time(self) -> bool:
        """Whether the rows are known to be in time order."""
        return self.clock is not None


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
        by_frequency=data.by_frequency,
    )
    has_noise = len(residuals) > 2 and not _is_exact(estimate, equations, residuals)
    bulk = None
    heteroscedasticity = None
    autocorrelation = Autocorrelation()
    if has_noise and _noise_matters(dataset, estimate, options):
        if equations and not estimate.instrumented:  # the search refits by least squares
            bulk = find_bulk(residuals, equations, estimate.moments.rows)
        ordinary = distinct_rows(data, bulk.residuals if bulk else residuals)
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
    first_look = FirstLook(
        sample=sample,
        residuals=residuals,
        bulk=bulk,
        is_checked=is_checked,
        heteroscedasticity=heteroscedasticity,
        autocorrelation=autocorrelation,
        clock=clock,
        within=within,
        by_loss=by_loss,
    )
    if is_checked and not (estimate.design.intercept or estimate.instrumented):
        return _with_missing_intercept(first_look, data, estimate.design)
    return first_look


def _on_exogenous(residuals: Residuals, estimate: Estimate) -> Residuals:
    if not estimate.instrumented:
        return residuals
    from leastwise.fitting.instruments.second_stage import on_fitted_regressors

    return on_fitted_regressors(residuals, estimate)


def _with_missing_intercept(first_look: FirstLook, data: TrainingData, design: Design) -> FirstLook:
    """With the finding, if the rows call for the intercept that the model lacks."""
    missing = _missing_in_residuals(first_look, data, design)
    if look := first_look.by_loss:  # whose scores have the last word
        scores = look.telling_scores(data, first_look.residuals, first_look.bulk)
        if scores is None:
            return first_look
        ranges = data.encoder.summary.ranges
        # A line that is far out has scores that seem curved, so the residuals may rule out a curve.
        missing = find_missing_intercept(
            design, scores, ranges, first_look.in_time, tries_curves=missing is None
        )
    if missing is None:
        return first_look
    residuals = replace(first_look.residuals, lacks_intercept=True)
    return first_look._replace(residuals=residuals, missing_intercept=missing)


def _missing_in_residuals(
    first_look: FirstLook, data: TrainingData, design: Design
) -> MissingIntercept | None:
    """In all the sampled rows or else, since outliers can hide it, in their bulk."""

    def find(rows: Residuals) -> MissingIntercept | None:
        ranges = data.encoder.summary.ranges
        return find_missing_intercept(design, distinct_rows(data, rows), ranges, first_look.in_time)

    found = find(first_look.residuals)
    if found or first_look.bulk is None:
        return found
    found = find(first_look.bulk.residuals)
    set_aside = len(first_look.residuals) - len(first_look.bulk.residuals)
    return found._replace(rows_set_aside=set_aside) if found else None


def _noise_matters(dataset: Dataset, estimate: Estimate, options: ModelOptions) -> bool:
    """Whether its pattern has a say: in the checks, the standard errors or the intervals."""
    if not options.no_checks or estimate.loss:
        return True
    chooses_errors = options.std_errors == "auto" and not options.cluster
    has_lags = options.std_errors in SERIAL or options.lags is not None
    holds_rows_out = bool(estimate.fold_fits) or sets_rows_aside(dataset)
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
