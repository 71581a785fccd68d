"""What instruments add to a summary: the first stages, their tests, and their findings."""

from dataclasses import replace

from leastwise.diagnostics.instruments import (
    check_agreement,
    check_strength,
    check_uninstrumented,
    unchecked_note,
)
from leastwise.fitting.analysis import Analysis
from leastwise.inference.instruments.verdicts import Verdicts
from leastwise.results import Summary

NEED_STRENGTH = ("outliers", "collinearity")  # findings that a wild estimate would make up


def with_instruments(summary: Summary, analysis: Analysis) -> Summary:
    return _with_findings(_with_tests(summary, analysis), analysis)


def _with_tests(summary: Summary, analysis: Analysis) -> Summary:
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


def _with_findings(summary: Summary, analysis: Analysis) -> Summary:
    """The warnings about the instruments come first, since all else rests on them."""
    tests = summary.instrument_tests
    weakness = []
    if summary.statistics.get("residual_std_error"):
        weakness = list(check_strength(summary.first_stage, tests, summary.confidence))
    are_weak = bool(weakness)
    findings = [
        *weakness,
        *check_agreement(tests, are_weak=are_weak),
        *check_uninstrumented(analysis.design),
        *(one for one in summary.findings if not (are_weak and one.kind in NEED_STRENGTH)),
    ]
    if analysis.first_look and analysis.first_look.is_checked:
        has_effects = bool(analysis.design.absorbed)
        findings.append(unchecked_note(are_weak=are_weak, has_effects=has_effects))
    return replace(summary, findings=findings)
