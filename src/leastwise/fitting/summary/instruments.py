"""The first stages of an instrumented fit, and the tests of its instruments."""

from dataclasses import replace

from leastwise.fitting.analysis import Analysis
from leastwise.inference.instruments.verdicts import Verdicts
from leastwise.results import Summary


def with_instrument_tests(summary: Summary, analysis: Analysis) -> Summary:
    estimate = analysis.estimate
    equations = analysis.std_errors.equations
    assert estimate.instrumented
    assert equations
    meats = analysis.measured.auxiliary_meats if analysis.measured else ()
    verdicts = Verdicts(estimate.instrumented, equations, meats)
    return replace(
        summary,
        first_stage=verdicts.first_stages(estimate.design.names),
        instrument_tests=verdicts.tests(summary.confidence),
    )
