"""The fit from end to end: for a table or saved moments, and for every method."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from leastwise.core.passes import repays_compiling
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.checks import run_checks
from leastwise.fitting.cross_validation import evaluate, with_own_bases
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook, look_at_sample
from leastwise.fitting.form_checks import FormFindings, check_form
from leastwise.fitting.intervals import choose_intervals
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.second_pass import read_again
from leastwise.fitting.standard_errors import Agreed, StandardErrors, choose_standard_errors
from leastwise.fitting.summary import summarise
from leastwise.options import ModelOptions
from leastwise.parallel.threads import beside, blas_threads, is_tall_and_narrow
from leastwise.results import Result


class Examined(NamedTuple):
    """An estimate whose sample has been looked at, and whose standard errors are chosen."""

    data: TrainingData
    estimate: Estimate
    first_look: FirstLook | None
    std_errors: StandardErrors

    def with_errors(self, agreed: Agreed, options: ModelOptions) -> "Examined":
        """With the standard errors that "auto" chose for several models together."""
        if agreed == self.std_errors.choice:
            return self
        std_errors = choose_standard_errors(
            self.data, self.estimate, self.std_errors.equations, self.first_look, options, agreed
        )
        return self._replace(std_errors=std_errors)


def fit(data: TrainingData, method: Method, options: ModelOptions) -> tuple[Result, Provenance]:
    """Estimate, validate, find the standard errors, check and summarise."""
    estimate = with_own_bases(method, data, method.fit(data))
    prediction_errors = evaluate(method, data, estimate, cross_validates=options.folds != 0)
    with blas_threads_for(estimate):
        examined = examine(data, method, estimate, options)
        first_look = examined.first_look
        measured, of_form = _read_and_check_form(examined, options)
        analysis = conclude(examined, measured)
        intervals = choose_intervals(data, estimate, first_look, analysis.covariance)
        analysis = replace(analysis, prediction_errors=prediction_errors, intervals=intervals)
        if estimate.design.absorbed:
            from leastwise.fitting.within.evaluation import evaluate_within

            within = evaluate_within(method, data, estimate, cross_validates=options.folds != 0)
            analysis = replace(analysis, within=within)
        findings = run_checks(analysis, of_form, options)
        return summarise(analysis, findings, options), analysis.provenance()


def examine(
    data: TrainingData, method: Method, estimate: Estimate, options: ModelOptions
) -> Examined:
    """All that comes between the estimate and the second read of the rows."""
    equations = method.estimating_equations(data, estimate)
    first_look = look_at_sample(data, estimate, equations, options)
    std_errors = choose_standard_errors(data, estimate, equations, first_look, options)
    return Examined(data=data, estimate=estimate, first_look=first_look, std_errors=std_errors)


def _read_and_check_form(
    examined: Examined, options: ModelOptions
) -> tuple[Measurements | None, FormFindings]:
    """Both at once, unless the read is too short to repay a thread or BLAS has its own."""
    data, estimate, first_look, std_errors = examined
    rows = estimate.moments.rows
    width = estimate.design.encoding.width
    is_long = repays_compiling(rows, width) and is_tall_and_narrow(rows, width)
    return beside(
        partial(read_again, data, estimate, first_look, std_errors, options),
        partial(check_form, data, estimate, first_look, std_errors.equations),
        threads=data.dataset.options.threads if data.dataset and is_long else 1,
    )


def conclude(examined: Examined, measured: Measurements | None) -> Analysis:
    """The analysis as far as the covariance, with nothing yet about predictions."""
    std_errors = examined.std_errors.settled(measured)
    return Analysis(
        data=examined.data,
        estimate=examined.estimate,
        prediction_errors={},
        first_look=examined.first_look,
        measured=measured,
        std_errors=std_errors,
        covariance=std_errors.covariance(measured),
        intervals=None,
    )


def blas_threads_for(estimate: Estimate) -> AbstractContextManager[None]:
    return blas_threads(estimate.moments.rows, estimate.design.encoding.width)
