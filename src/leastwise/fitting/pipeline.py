"""The fit from end to end: for a table or saved moments, and for every method."""

from contextlib import AbstractContextManager, nullcontext

from leastwise.design.sample import SAMPLE_ROWS
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.checks import run_checks
from leastwise.fitting.cross_validation import evaluate
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import look_at_sample
from leastwise.fitting.intervals import choose_intervals
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.second_pass import read_again
from leastwise.fitting.standard_errors import choose_standard_errors
from leastwise.fitting.summary import summarise
from leastwise.options import ModelOptions
from leastwise.parallel.threads import single_threaded_blas
from leastwise.results import Result

NARROW = 200  # columns


def fit(data: TrainingData, method: Method, options: ModelOptions) -> tuple[Result, Provenance]:
    """Estimate, validate, find the standard errors, check and summarise."""
    estimate = method.fit(data)
    prediction_errors = evaluate(method, data, estimate, cross_validates=options.folds != 0)
    equations = method.estimating_equations(data, estimate)
    with _blas_threads_for(estimate):
        first_look = look_at_sample(data, estimate, equations, options)
        std_errors = choose_standard_errors(data, estimate, equations, first_look, options)
        measured = read_again(data, estimate, first_look, std_errors, options)  # one read, or none
        std_errors = std_errors.settled(measured)
        covariance = std_errors.covariance(measured)
        analysis = Analysis(
            data=data,
            estimate=estimate,
            prediction_errors=prediction_errors,
            first_look=first_look,
            measured=measured,
            std_errors=std_errors,
            covariance=covariance,
            intervals=choose_intervals(data, estimate, first_look, covariance),
        )
        return summarise(analysis, run_checks(analysis, options), options), analysis.provenance()


def _blas_threads_for(estimate: Estimate) -> AbstractContextManager[None]:
    """On narrow data BLAS gains nothing from its threads, which spin while ours have work to do."""
    is_tall = estimate.design.encoding.width < NARROW and estimate.moments.rows > SAMPLE_ROWS
    return single_threaded_blas() if is_tall else nullcontext()
