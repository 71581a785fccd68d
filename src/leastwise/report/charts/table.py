"""Charts of a table before any model."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.core.arrays import Floats
from leastwise.describe.description import Description
from leastwise.report.charts.canvas import (
    BLUE,
    ORANGE,
    PANEL_INCHES,
    SMALL_PANEL_INCHES,
    date_axis,
    dots,
    label,
    one_panel,
    panels,
    trend,
)

# Beyond these, a chart is too large for a page or too fine to read.
MOST_FEATURES = 24
MOST_LEVELS = 8
MOST_CORRELATED = 20
MOST_CORRELATED_WITH_FIGURES = 14
MOST_SCATTERED = 5

DARK_CORRELATION = 0.6  # a stronger one has a dark cell, which needs white text
HISTOGRAM_BINS = 20
LEAST_RELATIVE_RANGE = 1e-9  # a column that varies less is too narrow to cut into bins


def table_charts(table: Description) -> dict[str, Callable[..., Figure]]:
    """The charts that apply to this table, by name."""
    charts: dict[str, Callable[..., Figure]] = {}
    if table.target and table.by_relevance(with_categories=True):
        charts["features"] = partial(against_target, table)
    if len(_numeric_columns(table)) > 1:
        charts["correlations"] = partial(correlations, table)
        charts["scatter_matrix"] = partial(scatter_matrix, table)
    return charts


def against_target(table: Description) -> Figure:
    """The target against each column: a scatter for a number or a date, and boxes for levels."""
    assert table.target
    target = table.sample[table.target]
    names = table.by_relevance(with_categories=True)[:MOST_FEATURES]
    figure, axes = panels(
        len(names),
        size=SMALL_PANEL_INCHES if len(names) > 1 else PANEL_INCHES,
        across=2 if len(names) < 5 else 3,
        sharey=True,
    )
    for panel, name in zip(axes, names, strict=True):
        column = table.columns[name]
        values = table.sample[name]
        if values.dtype == object:
            levels = list(column.levels)[:MOST_LEVELS]
            groups = {level: target[(values == level) & ~np.isnan(target)] for level in levels}
            _draw_boxes(panel, groups)
        else:
            _draw_scatter(panel, values, target, is_date=column.kind == "date")
        panel.set_xlabel(label(name, 28))
    figure.suptitle(f"{label(table.target)} against each column")
    return figure


def _draw_boxes(panel: Axes, groups: dict[str, Floats]) -> None:
    panel.boxplot(
        list(groups.values()),
        showfliers=False,
        medianprops={"color": ORANGE},
        boxprops={"color": BLUE},
    )
    names = [label(level, 10) for level in groups]
    panel.set_xticks(range(1, len(groups) + 1), names, rotation=40, ha="right", fontsize=8)


def _draw_scatter(panel: Axes, values: Floats, target: Floats, *, is_date: bool) -> None:
    has_both = ~np.isnan(values + target)
    dots(panel, values[has_both], target[has_both])
    trend(panel, values[has_both], target[has_both])
    if is_date:
        date_axis(panel, most_ticks=3)
    else:
        panel.locator_params(axis="x", nbins=4)


def correlations(table: Description) -> Figure:
    """The correlation matrix, as a heat map."""
    names = _numeric_columns(table)[:MOST_CORRELATED]
    positions = [table.correlated.index(name) for name in names]
    matrix = table.correlations[np.ix_(positions, positions)]

    side = 3.2 + 0.33 * len(names)
    figure, panel = one_panel(size=(side + 1, side - 0.3))
    image = panel.imshow(matrix, cmap="RdBu", vmin=-1, vmax=1)
    figure.colorbar(image, shrink=0.7)
    if len(names) <= MOST_CORRELATED_WITH_FIGURES:
        _write_correlations(panel, matrix)
    labels = [label(name, 20) for name in names]
    panel.set_xticks(range(len(names)), labels, rotation=45, ha="right")
    panel.set_yticks(range(len(names)), labels)
    panel.set_title("Correlations")
    return figure


def _write_correlations(panel: Axes, matrix: Floats) -> None:
    for (down, across), correlation in np.ndenumerate(matrix):
        shortened = f"{correlation:.2f}".replace("0.", ".").replace("1.00", "1")
        text = "" if np.isnan(correlation) else shortened
        colour = "white" if abs(correlation) > DARK_CORRELATION else "black"
        panel.text(across, down, text, ha="center", va="center", fontsize=7.5, color=colour)


def scatter_matrix(table: Description) -> Figure:
    """Each of the leading columns against each other, with histograms on the diagonal."""
    names = _numeric_columns(table)[:MOST_SCATTERED]
    count = len(names)
    side = max(1.45, 5.4 / count)
    figure, axes = panels(count**2, size=(side, side), across=count, sharex="col")
    for position, panel in enumerate(axes):
        down, across = divmod(position, count)
        x = table.sample[names[across]]
        y = table.sample[names[down]]
        if down == across:
            _draw_histogram(panel, x[~np.isnan(x)])
        else:
            has_both = ~np.isnan(x + y)
            dots(panel, x[has_both], y[has_both], small=True)

        is_leftmost = across == 0
        is_lowest = down == count - 1
        panel.locator_params(axis="x", nbins=3)
        panel.tick_params(labelsize=7.5, labelleft=is_leftmost)
        panel.set(
            xlabel=label(names[across], 16) if is_lowest else "",
            ylabel=label(names[down], 16) if is_leftmost else "",
        )
    figure.suptitle("Scatter matrix")
    return figure


def _draw_histogram(panel: Axes, values: Floats) -> None:
    varies = np.ptp(values) > LEAST_RELATIVE_RANGE * np.abs(values).max()
    bins = HISTOGRAM_BINS if varies else [values[0], values[0]]
    panel.hist(values, bins, color=BLUE, alpha=0.7)
    panel.set_yticks([])


def _numeric_columns(table: Description) -> list[str]:
    """The target first, and then the others by their correlation with it."""
    names = table.by_relevance(with_categories=False)
    if table.target:
        names = [table.target, *names]
    return [name for name in names if name in table.correlated]
