"""The scores of a summary, rounded, since each counts every row."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar, cast

from leastwise.figures import DescentRecord, PenaltyRecord, Statistics
from leastwise.results import Summary, TermSummary
from leastwise.saving.privacy.instruments import blurred_instruments
from leastwise.saving.privacy.rounding import (
    rounded,
    rounded_if_known,
    rounded_p_value,
    rounded_share,
)
from leastwise.saving.privacy.variables import blurred_share

Section = TypeVar("Section", bound=Mapping[str, object])

EXACT_STATISTICS = ("degrees_of_freedom", "residual_std_error")  # the covariance holds them anyway
EXACT_OF_LOSS = ("quantile", "tuning", "scale")  # they define the fit, and count no rare row


def blurred_summary(summary: Summary) -> Summary:
    """With its scores rounded, and without the tuning path or the history of descent."""
    return replace(
        blurred_instruments(summary),
        terms=[_blurred_term(term, summary) for term in summary.terms],
        findings=[replace(one, evidence=_blurred(one.evidence)) for one in summary.findings],
        metrics={name: _blurred(metrics) for name, metrics in summary.metrics.items()},
        statistics=_blurred_statistics(summary),
        descent=_blurred_descent(summary.descent) if summary.descent else None,
        penalty=_without_path(summary.penalty) if summary.penalty else None,
        loss=_blurred(summary.loss, exact=EXACT_OF_LOSS) if summary.loss else None,
    )


def _blurred_term(term: TermSummary, summary: Summary) -> TermSummary:
    return replace(
        term,
        f_value=rounded_if_known(term.f_value),
        p_value=rounded_p_value(term.p_value, summary.confidence),
        share=blurred_share(term.share, summary),
    )


def _blurred_statistics(summary: Summary) -> Statistics:
    statistics = _blurred(summary.statistics, exact=EXACT_STATISTICS)
    if r_squared := summary.statistics.get("r_squared"):
        statistics["r_squared"] = rounded_share(r_squared)
    if p_value := summary.statistics.get("f_p_value"):
        statistics["f_p_value"] = rounded_p_value(p_value, summary.confidence)
    return statistics


def _blurred_descent(descent: DescentRecord) -> DescentRecord:
    blurred = _blurred(descent)
    blurred["history"] = []
    return blurred


def _without_path(penalty: PenaltyRecord) -> PenaltyRecord:
    kept = penalty.copy()
    kept.pop("path", None)
    return kept


def _blurred(section: Section, exact: Collection[str] = ()) -> Section:
    """A copy in which every float is rounded, but for those named `exact`."""
    blurred = {
        name: rounded(value) if isinstance(value, float) and name not in exact else value
        for name, value in section.items()
    }
    return cast(Section, blurred)  # the same keys, with values of the same types
