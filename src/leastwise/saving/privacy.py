"""What a saved model leaves out, so that no row can be worked out from it.

A level with one row takes that row out of the covariance. Any exact figure that still counts the
row, such as a mean, a deviation or R², would then give it away by subtraction.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from leastwise.design.encoder import FEWEST_ROWS
from leastwise.figures import DescentRecord, PenaltyRecord
from leastwise.findings import ABOUT_THE_FILE, Finding, note
from leastwise.results import CoefficientRow, Result, Summary, TermSummary

Section = TypeVar("Section", bound=Mapping[str, object])

KEPT_DIGITS = 2  # enough to judge the model by, and too few to subtract
EXACT_STATISTICS = ("degrees_of_freedom", "residual_std_error")  # the covariance holds them anyway


def shareable(result: Result, rare: frozenset[int]) -> Result:
    """The result without its notes on the input file, and with the rows of rare columns hidden.

    `rare` holds the columns of the model matrix that only a few training rows fill.
    """
    findings = [one for one in result.summary.findings if one.kind not in ABOUT_THE_FILE]
    result = replace(result, summary=replace(result.summary, findings=findings))
    return _hide_rare_rows(result, rare) if rare else result


def _hide_rare_rows(result: Result, rare: frozenset[int]) -> Result:
    design = result.design
    is_rare = [column in rare for column in design.matrix_columns]
    # A baseline has no coefficient of its own. It is part of every other estimate.
    has_rare_baseline = not rare <= {*design.matrix_columns, *design.unseen}

    covariance = None
    if result.covariance and not has_rare_baseline:
        covariance = result.covariance.without(np.array(is_rare, dtype=bool))

    row_is_rare = [False, *is_rare] if design.intercept else is_rare
    coefficients = [
        _estimate_only(row) if is_hidden or has_rare_baseline else _without_spread(row)
        for row, is_hidden in zip(result.summary.coefficients, row_is_rare, strict=True)
    ]
    summary = _blurred_summary(result.summary)
    findings = [*summary.findings, _withheld_note(every_interval=has_rare_baseline)]
    summary = replace(summary, coefficients=coefficients, findings=findings)
    return replace(result, covariance=covariance, summary=summary)


def _estimate_only(row: CoefficientRow) -> CoefficientRow:
    return CoefficientRow(term=row.term, estimate=row.estimate)


def _without_spread(row: CoefficientRow) -> CoefficientRow:
    """Without the figures that hold the column's deviation over all the rows."""
    return replace(row, standardised=None, vif=None)


def _withheld_note(*, every_interval: bool) -> Finding:
    affected = "predictions" if every_interval else "predictions for those levels"
    return note(
        "withheld",
        f"Some levels have under {FEWEST_ROWS} rows. To hide those rows, the saved model gives "
        f"{affected} no interval, and rounds its scores.",
    )


def _blurred_summary(summary: Summary) -> Summary:
    """With its scores rounded, and without the tuning path or the history of descent."""
    return replace(
        summary,
        terms=[_blurred_term(term) for term in summary.terms],
        findings=[replace(one, evidence=_blurred(one.evidence)) for one in summary.findings],
        metrics={name: _blurred(metrics) for name, metrics in summary.metrics.items()},
        statistics=_blurred(summary.statistics, exact=EXACT_STATISTICS),
        descent=_blurred_descent(summary.descent) if summary.descent else None,
        penalty=_without_path(summary.penalty) if summary.penalty else None,
    )


def _blurred_term(term: TermSummary) -> TermSummary:
    return replace(
        term,
        f_value=None if term.f_value is None else _rounded(term.f_value),
        p_value=None if term.p_value is None else _rounded(term.p_value),
        share=None if term.share is None else round(term.share, KEPT_DIGITS),
    )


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
        name: _rounded(value) if isinstance(value, float) and name not in exact else value
        for name, value in section.items()
    }
    return cast(Section, blurred)  # the same keys, with values of the same types


def _rounded(figure: float) -> float:
    return float(f"{figure:.{KEPT_DIGITS}g}")
