"""Charts of a model against its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from leastwise.diagnostics.residuals import Residuals
from leastwise.errors import OptionError
from leastwise.report.charts.canvas import GREY, ORANGE, RED, dots, label, panels, trend
from leastwise.results import Result
from leastwise.tables.names import find_column

MOST_PARTIALS, MOST_NUMBERED = 6, 4


def _numeric_terms(result: Result, rows: Residuals) -> dict[str, int]:
    """Their places among the coefficients, the largest effect first."""
    design, effects = result.design, np.abs(result.slopes) * rows.features.std(axis=0)
    return {
        design.names[at]: at
        for at in np.argsort(-effects)
        if design.matrix_columns[at] >= rows.sample.block.sparse_width
    }


def predicted(result: Result, rows: Residuals) -> Figure:
    target, (figure, (panel,)) = result.design.encoding.target, panels()
    actual = target.restore(rows.sample.block.targets[:, 0])
    dots(panel, target.restore(rows.fitted), actual)
    panel.axline((actual.mean(), actual.mean()), slope=1, color=GREY, linewidth=1)
    panel.set(
        xlabel=f"predicted {label(target.column)}",
        ylabel=f"actual {label(target.column)}",
        title="Predicted against actual",
    )
    return figure


def against_feature(result: Result, rows: Residuals, feature: str | None = None) -> Figure:
    """Prediction and target against one term: by default the numeric one of largest effect."""
    numeric, target = _numeric_terms(result, rows), result.design.encoding.target
    if not numeric:
        raise OptionError("This chart needs a numeric term, and the model has none.")
    name, (figure, (panel,)) = (
        find_column(feature or next(iter(numeric)), list(numeric), "The model"),
        panels(),
    )
    dots(
        panel,
        rows.features[:, numeric[name]],
        target.restore(rows.sample.block.targets[:, 0]),
        label="actual",
    )
    dots(
        panel,
        rows.features[:, numeric[name]],
        target.restore(rows.fitted),
        ORANGE,
        label="predicted",
    )
    panel.set(
        xlabel=label(name, 50),
        ylabel=label(target.column),
        title="Actual and predicted, against one term",
    )
    for key in panel.legend(markerscale=2).legend_handles:
        key.set_alpha(1)
    return figure


def residuals(result: Result, rows: Residuals) -> Figure:
    figure, (panel,) = panels()
    dots(panel, rows.fitted, rows.raw)
    trend(panel, rows.fitted, rows.raw)
    panel.axhline(0, color=GREY, linewidth=1)
    panel.set(
        xlabel=f"fitted {label(result.design.encoding.target.name())}",
        ylabel="residual",
        title="Residuals",
    )
    return figure


def _standardised(rows: Residuals) -> Any:
    return rows.studentised / (np.sqrt(np.mean(rows.studentised[rows.is_free] ** 2)) or 1.0)


def quantiles(rows: Residuals) -> Figure:
    figure, (panel,) = panels()
    ordered = np.sort(_standardised(rows)[rows.is_free])
    dots(panel, special.ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), ordered)
    panel.axline((0, 0), slope=1, color=GREY, linewidth=1)
    panel.set(xlabel="normal quantile", ylabel="standardised residual", title="Normal Q-Q")
    return figure


def leverage(rows: Residuals) -> Figure:
    figure, (panel,) = panels()
    leverages, sizes = rows.leverages[rows.is_free], _standardised(rows)[rows.is_free]
    dots(panel, leverages, sizes)
    numbers = rows.sample.identity.numbers[rows.is_free]
    places = np.column_stack([leverages / leverages.max(), 2 * sizes / (np.ptp(sizes) or 1)])
    numbered: list[Any] = []
    for at in np.argsort(-(sizes**2) * leverages / (1 - leverages))[:MOST_NUMBERED]:
        if all(np.abs(places[at] - other).max() > 0.08 for other in numbered):
            numbered.append(places[at])
            panel.annotate(
                str(numbers[at]),
                (leverages[at], sizes[at]),
                xytext=(4, 2),
                textcoords="offset points",
                fontsize=8,
            )
    panel.set(xlim=(0, min(1.0, 1.12 * leverages.max())), ylim=panel.get_ylim())
    along, rank = np.linspace(1e-4, 0.999, 500), rows.bread.rank if rows.bread else 1
    for sign in (1, -1):
        panel.plot(
            along,
            sign * np.sqrt(rank * (1 - along) / along),
            color=RED,
            linestyle="--",
            linewidth=0.8,
        )
    panel.axhline(0, color=GREY, linewidth=1)
    panel.set(
        xlabel="leverage",
        ylabel="standardised residual",
        title="Leverage, with the most influential rows numbered",
    )
    return figure


def partial_residuals(result: Result, rows: Residuals) -> Figure:
    """Each term's own contribution, with the residuals added back: a bend shows what the model lacks."""
    shown = list(_numeric_terms(result, rows).items())[:MOST_PARTIALS]
    figure, axes = panels(len(shown), (2.7, 2.3) if len(shown) > 1 else None, 2)
    for panel, (name, at) in zip(axes, shown, strict=True):
        values = rows.features[:, at]
        contribution = result.slopes[at] * (values - values.mean())
        dots(panel, values, contribution + rows.raw)
        ends = [values.argmin(), values.argmax()]
        panel.plot(values[ends], contribution[ends], color=GREY, linewidth=1)
        trend(panel, values, contribution + rows.raw)
        panel.set_xlabel(label(name, 28))
        panel.locator_params(nbins=4)
    figure.suptitle("Partial residuals")
    return figure


def row_charts(result: Result, rows: Residuals) -> dict[str, Callable[..., Figure]]:
    charts: dict[str, Callable[..., Figure]] = {
        "predicted": partial(predicted, result, rows),
        "residuals": partial(residuals, result, rows),
    }
    if rows.is_free.any():
        charts["qq"] = partial(quantiles, rows)
        if rows.leverages.any():
            charts["leverage"] = partial(leverage, rows)
    if rows.sample.block.dense.shape[1]:
        charts |= {
            "partial_residuals": partial(partial_residuals, result, rows),
            "feature": partial(against_feature, result, rows),
        }
    return charts
