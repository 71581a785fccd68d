"""What a saved model leaves out, so that no row can be worked out from it."""

from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.design.encoder import FEWEST_ROWS
from leastwise.findings import ABOUT_THE_FILE, note
from leastwise.results import CoefficientRow, Result


def shareable(result: Result, rare: frozenset[int]) -> Result:
    """The result without the notes on the file, and without what would single out the rows of a rare slot.

    A one-row level takes its row out of the covariance. Any exact figure that still counts that row, such
    as a mean, a deviation or R², would give it away by subtraction.
    """
    design, summary = result.design, result.summary
    summary = replace(
        summary,
        findings=[finding for finding in summary.findings if finding.kind not in ABOUT_THE_FILE],
    )
    if not rare:
        return replace(result, summary=summary)
    withheld = np.array([matrix_column in rare for matrix_column in design.matrix_columns], bool)
    hides_all = not rare <= {
        *design.matrix_columns,
        *design.unseen,
    }  # a rare baseline is part of every other estimate
    covariance = None if hides_all or not result.covariance else result.covariance.without(withheld)
    hidden = np.append([False] * design.intercept, withheld).astype(bool) | hides_all
    coefficients = [
        CoefficientRow(entry.term, entry.estimate)
        if hide
        else replace(entry, standardised=None, vif=None)
        for entry, hide in zip(summary.coefficients, hidden, strict=True)
    ]
    reach = "predictions" if hides_all else "predictions for those levels"
    message = (
        f"Some levels have under {FEWEST_ROWS} rows. To hide those rows, the saved model gives {reach} "
        "no interval, and rounds its scores."
    )
    findings = [
        replace(finding, evidence=_blurred(finding.evidence)) for finding in summary.findings
    ]
    terms = [
        replace(
            term,
            share=term.share and round(term.share, 2),
            **_blurred({"f_value": term.f_value, "p_value": term.p_value}),
        )
        for term in summary.terms
    ]
    summary = replace(
        summary,
        coefficients=coefficients,
        terms=terms,
        findings=[*findings, note("withheld", message)],
        metrics={name: _blurred(figures) for name, figures in summary.metrics.items()},
        statistics=_blurred(summary.statistics, but=("degrees_of_freedom", "residual_std_error")),
        descent=summary.descent and _blurred(summary.descent) | {"history": []},
        penalty=summary.penalty
        and {name: value for name, value in summary.penalty.items() if name != "path"},
    )
    return replace(result, covariance=covariance, summary=summary)


def _blurred(figures: dict[str, Any], but: tuple[str, ...] = ()) -> dict[str, Any]:
    return {
        name: float(f"{value:.2g}") if isinstance(value, float) and name not in but else value
        for name, value in figures.items()
    }
