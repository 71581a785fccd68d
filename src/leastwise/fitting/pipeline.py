"""The fit from end to end: for a table or saved moments, and for every method."""

from dataclasses import replace
from typing import NamedTuple

from leastwise.fitting.analysis import Analysis
from leastwise.fitting.checks.findings import run_checks
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate, blas_threads_for
from leastwise.fitting.first_look import FirstLook, look_at_sample
from leastwise.fitting.intervals import choose_intervals
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.second_pass import read_again
from leastwise.fitting.standard_errors.choice import choose_standard_errors
from leastwise.fitting.standard_errors.records import Agreed, StandardErrors
from leastwise.fitting.summary import summarise
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.fitting.validation.cross_validation import fit_with_rounds
from leastwise.fitting.validation.evaluation import Evaluation, evaluate
from leastwise.options import ModelOptions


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


def fit(
    data: TrainingData, method: Method, options: ModelOptions
) -> tuple[DeferredResult, Provenance]:
    """Estimate, validate, find the standard errors, check and summarise."""
    estimate = fit_with_rounds(method, data)
    evaluation = evaluate(method, data, estimate, cross_validates=options.folds != 0)
    with blas_threads_for(estimate):
        examined = examine(data, method, estimate, options)
        measured = read_again(data, estimate, examined.first_look, examined.std_errors, options)
        analysis = _with_intervals(conclude(examined, measured, evaluation))
        findings = run_checks(analysis, options)
        return summarise(analysis, findings, options), analysis.provenance()


def examine(
    data: TrainingData, method: Method, estimate: Estimate, options: ModelOptions
) -> Examined:
    """All that comes between the estimate and the second read of the rows."""
    equations = method.estimating_equations(data, estimate)
    first_look = look_at_sample(data, estimate, equations, options)
    std_errors = choose_standard_errors(data, estimate, equations, first_look, options)
    return Examined(data=data, estimate=estimate, first_look=first_look, std_errors=std_errors)


def conclude(
    examined: Examined, measured: Measurements | None, evaluation: Evaluation | None = None
) -> Analysis:
    """The analysis as far as the covariance, with no intervals yet for new rows."""
    std_errors = examined.std_errors.settled(measured)
    return Analysis(
        data=examined.data,
        estimate=examined.estimate,
        prediction_errors=evaluation.errors if evaluation else {},
        within=evaluation.within if evaluation else None,
        first_look=examined.first_look,
        measured=measured,
        std_errors=std_errors,
        covariance=std_errors.covariance(measured),
        intervals=None,
    )


def _with_intervals(analysis: Analysis) -> Analysis:
    intervals = choose_intervals(
        analysis.data, analysis.estimate, analysis.first_look, analysis.covariance
    )
    return replace(analysis, intervals=intervals)
