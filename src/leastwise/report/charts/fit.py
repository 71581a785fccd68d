"""Charts of one model that need none of its rows, and the list of all its charts."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.design.model_matrix import INTERCEPT
from leastwise.diagnostics.residuals import Residuals
from leastwise.report.charts import learning, penalty
from leastwise.report.charts.canvas import BLUE, GREY, label, one_panel
from leastwise.report.charts.residuals import row_charts
from leastwise.results import CoefficientRow, Result

MOST_TERMS = 20  # more would make a chart taller than a screen


def fit_charts(result: Result, rows: Residuals | None) -> dict[str, Callable[..., Figure]]:
    """The charts that apply to this model, by name. Without rows, only those that need none."""
    summary = result.summary
    charts: dict[str, Callable[..., Figure]] = {}
    if any(
        row.standardised is not None
        for row in result.summary.coefficients[int(result.design.intercept) :]
    ):
        charts["effects"] = partial(effects, result)
    if any(term.share for term in summary.terms):
        charts["shares"] = partial(shares, result)
    if rows is not None:
        charts |= row_charts(result, rows)
    if summary.descent and summary.descent["history"]:
        charts["history"] = partial(learning.history, summary.descent)
    if summary.penalty and "path" in summary.penalty:
        charts["path"] = partial(penalty.coefficient_path, summary.penalty)
        charts["error_curve"] = partial(penalty.error_curve, summary.penalty)
    return charts


def effects(result: Result) -> Figure:
    """Each slope and its interval, per standard deviation so that the terms can be compared."""
    slopes = [
        row
        for row in result.summary.coefficients
        if row.term != INTERCEPT and row.standardised is not None
    ]
    shown = sorted(slopes, key=lambda row: abs(row.standardised or 0))[-MOST_TERMS:]
    figure, panel = _panel_of_terms(len(shown))
    for height, row in enumerate(shown):
        _draw_interval(panel, row, height)
    sizes = np.array([row.standardised for row in shown])
    panel.plot(sizes, range(len(shown)), "o", color=BLUE, markersize=5)
    panel.axvline(0, color=GREY, linewidth=0.8)
    _name_terms(panel, [row.term for row in shown])
    panel.set_ylim(-0.7, len(shown) - 0.3)

    title = "Effects"
    if result.covariance:
        title += f", with {100 * result.summary.confidence:g}% intervals"
    panel.set_title(_with_count(title, shown=len(shown), total=len(slopes)))
    target = result.design.encoding.target
    panel.set_xlabel(f"change in {label(target.name(), 20)} per SD")
    return figure


def _draw_interval(panel: Axes, row: CoefficientRow, height: int) -> None:
    if row.ci_low is None or row.ci_high is None or not (row.estimate and row.standardised):
        return
    ends = np.array([row.ci_low, row.ci_high]) * row.standardised / row.estimate
    panel.plot(ends, [height, height], color=BLUE)


def shares(result: Result) -> Figure:
    """A bar for each term's share of R²."""
    terms = [term for term in result.summary.terms if term.share is not None]
    shown = sorted(terms, key=lambda term: term.share or 0)[-MOST_TERMS:]
    figure, panel = _panel_of_terms(len(shown))
    lengths = np.array([term.share for term in shown])
    bars = panel.barh(range(len(shown)), lengths, height=0.6, color=BLUE)
    panel.bar_label(bars, fmt="%.3f", padding=3, fontsize=8.5)
    _name_terms(panel, [term.term for term in shown])
    panel.margins(x=0.15)  # room for the longest bar's label
    title = _with_count("What matters most", shown=len(shown), total=len(terms))
    panel.set(xlabel="share of R²", title=title)
    return figure


def _panel_of_terms(count: int) -> tuple[Figure, Axes]:
    """A panel tall enough for a line of text for each term."""
    return one_panel(size=(5.4, 1.3 + 0.27 * count))


def _name_terms(panel: Axes, names: list[str]) -> None:
    panel.set_yticks(range(len(names)), [label(name, 26) for name in names])


def _with_count(title: str, *, shown: int, total: int) -> str:
    return f"{title} (the top {shown})" if shown < total else title
