"""Charts of a table before any model."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from leastwise.describe.description import Description
from leastwise.report.charts.canvas import BLUE, ORANGE, dots, label, panels, trend

MOST_FEATURES, MOST_CORRELATED, MOST_SCATTERED, MOST_LEVELS = 24, 20, 5, 8


def against_target(table: Description) -> Figure:
    assert table.target
    shown, target = (
        table.by_relevance(with_categories=True)[:MOST_FEATURES],
        table.sample[table.target],
    )
    figure, axes = panels(
        len(shown), (2.7, 2.3) if len(shown) > 1 else None, 2 if len(shown) < 5 else 3, sharey=True
    )
    for panel, name in zip(axes, shown, strict=True):
        values = table.sample[name]
        if values.dtype == object:
            levels = list(table.columns[name].levels)[:MOST_LEVELS]
            groups = [target[(values == level) & ~np.isnan(target)] for level in levels]
            panel.boxplot(
                groups, showfliers=False, medianprops={"color": ORANGE}, boxprops={"color": BLUE}
            )
            panel.set_xticks(
                range(1, len(levels) + 1),
                [label(level, 10) for level in levels],
                rotation=40,
                ha="right",
                fontsize=8,
            )
        else:
            both = ~np.isnan(values + target)
            dots(panel, values[both], target[both])
            trend(panel, values[both], target[both])
            panel.locator_params(axis="x", nbins=3 if table.columns[name].kind == "date" else 4)
            if table.columns[name].kind == "date":
                panel.xaxis.set_major_formatter(lambda days, _: str(np.datetime64(int(days), "D")))
        panel.set_xlabel(label(name, 28))
    figure.suptitle(f"{label(table.target)} against each column")
    return figure


def _leading(table: Description, most: int) -> list[str]:
    names = [table.target] * bool(table.target) + table.by_relevance(with_categories=False)
    return [name for name in names if name in table.correlated][:most]


def correlations(table: Description) -> Figure:
    names = _leading(table, MOST_CORRELATED)
    places, size = [table.correlated.index(name) for name in names], 3.2 + 0.33 * len(names)
    figure, (panel,) = panels(1, (size + 1, size - 0.3))
    matrix = table.correlations[np.ix_(places, places)]
    figure.colorbar(panel.imshow(matrix, cmap="RdBu", vmin=-1, vmax=1), shrink=0.7)
    for (down, across), value in np.ndenumerate(matrix if len(names) <= 14 else np.zeros((0, 0))):
        text = "" if np.isnan(value) else f"{value:.2f}".replace("0.", ".").replace("1.00", "1")
        panel.text(
            across,
            down,
            text,
            ha="center",
            va="center",
            fontsize=7.5,
            color="white" if abs(value) > 0.6 else "black",
        )
    panel.set_xticks(
        range(len(names)), [label(name, 20) for name in names], rotation=45, ha="right"
    )
    panel.set_yticks(range(len(names)), [label(name, 20) for name in names])
    panel.set_title("Correlations")
    return figure


def scatter_matrix(table: Description) -> Figure:
    names = _leading(table, MOST_SCATTERED)
    side = max(1.45, 5.4 / len(names))
    figure, axes = panels(len(names) ** 2, (side, side), len(names), sharex="col")
    for at, panel in enumerate(axes):
        down, across = divmod(at, len(names))
        x, y = table.sample[names[across]], table.sample[names[down]]
        if down == across:
            panel.hist(
                x[~np.isnan(x)],
                20
                if np.ptp(x[~np.isnan(x)]) > 1e-9 * np.nanmax(np.abs(x))
                else [x[~np.isnan(x)][0]] * 2,
                color=BLUE,
                alpha=0.7,
            )
            panel.set_yticks([])
        else:
            dots(panel, x[~np.isnan(x + y)], y[~np.isnan(x + y)], small=True)
        panel.locator_params(axis="x", nbins=3)
        panel.tick_params(labelsize=7.5, labelleft=not across)
        panel.set(
            xlabel=label(names[across], 16) * (down == len(names) - 1),
            ylabel=label(names[down], 16) * (not across),
        )
    figure.suptitle("Scatter matrix")
    return figure


def table_charts(table: Description) -> dict[str, Callable[..., Figure]]:
    charts: dict[str, Callable[..., Figure]] = {}
    if table.target and table.by_relevance(with_categories=True):
        charts["features"] = partial(against_target, table)
    if len(_leading(table, 2)) > 1:
        charts |= {
            "correlations": partial(correlations, table),
            "scatter_matrix": partial(scatter_matrix, table),
        }
    return charts
