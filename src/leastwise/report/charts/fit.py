"""Charts of one model."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from leastwise.design.model_matrix import INTERCEPT
from leastwise.diagnostics.residuals import Residuals
from leastwise.report.charts import learning, penalty
from leastwise.report.charts.canvas import BLUE, GREY, label, panels
from leastwise.report.charts.residuals import row_charts
from leastwise.results import Result

MOST_BARS = 20


def effects(result: Result) -> Figure:
    """Per standard deviation, so that the terms can be compared."""
    entries = [
        entry
        for entry in result.summary.coefficients
        if entry.term != INTERCEPT and entry.standardised is not None
    ]
    shown = sorted(entries, key=lambda entry: abs(entry.standardised or 0))[-MOST_BARS:]
    figure, (panel,) = panels(1, (5.4, 1.3 + 0.27 * len(shown)))
    for at, entry in enumerate(shown):
        if (
            entry.estimate
            and entry.standardised
            and entry.ci_low is not None
            and entry.ci_high is not None
        ):
            panel.plot(
                np.array([entry.ci_low, entry.ci_high]) * entry.standardised / entry.estimate,
                [at, at],
                color=BLUE,
            )
    panel.plot(
        [entry.standardised for entry in shown], range(len(shown)), "o", color=BLUE, markersize=5
    )
    panel.axvline(0, color=GREY, linewidth=0.8)
    panel.set_yticks(range(len(shown)), [label(entry.term, 26) for entry in shown])
    panel.set_ylim(-0.7, len(shown) - 0.3)
    title = "Effects" + (
        f", with {100 * result.summary.confidence:g}% intervals" if result.covariance else ""
    )
    panel.set_title(title + (f" (the top {len(shown)})" if len(shown) < len(entries) else ""))
    panel.set_xlabel(f"change in {label(result.design.encoding.target.name(), 20)} per SD")
    return figure


def shares(result: Result) -> Figure:
    terms = sorted(
        (term for term in result.summary.terms if term.share is not None),
        key=lambda term: term.share or 0,
    )
    shown, (figure, (panel,)) = (
        terms[-MOST_BARS:],
        panels(1, (5.4, 1.3 + 0.27 * min(len(terms), MOST_BARS))),
    )
    panel.bar_label(
        panel.barh(range(len(shown)), [term.share for term in shown], 0.6, color=BLUE),
        fmt="%.3f",
        padding=3,
        fontsize=8.5,
    )
    panel.set_yticks(range(len(shown)), [label(term.term, 26) for term in shown])
    panel.margins(x=0.15)
    panel.set(
        xlabel="share of R²",
        title="What matters most" + f" (the top {len(shown)})" * (len(shown) < len(terms)),
    )
    return figure


def fit_charts(result: Result, rows: Residuals | None) -> dict[str, Callable[..., Figure]]:
    """Those that apply to this model. Without rows, only those that need no rows."""
    charts: dict[str, Callable[..., Figure]] = {}
    if any(
        entry.standardised is not None
        for entry in result.summary.coefficients[result.design.intercept :]
    ):
        charts["effects"] = partial(effects, result)
    if any(term.share for term in result.summary.terms):
        charts["shares"] = partial(shares, result)
    if rows is not None:
        charts |= row_charts(result, rows)
    if result.summary.descent and result.summary.descent["history"]:
        charts["history"] = partial(learning.history, result.summary.descent)
    if result.summary.penalty and "path" in result.summary.penalty:
        charts["path"] = partial(penalty.coefficient_path, result.summary.penalty)
        charts["error_curve"] = partial(penalty.error_curve, result.summary.penalty)
    return charts
