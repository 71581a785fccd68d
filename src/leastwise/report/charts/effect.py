"""The chart of one variable's effect: the fitted target along it, with the band of its interval."""

import textwrap
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.core.arrays import Floats
from leastwise.postfit.effects.choices import At, Names
from leastwise.postfit.effects.curves import Curve, Curves, effect_curves, is_drawable
from leastwise.postfit.effects.population import Population
from leastwise.postfit.fitted_statistic import fitted_statistic
from leastwise.report.charts.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PANEL_INCHES,
    RED,
    SMALL_TEXT,
    date_axis,
    label,
    one_panel,
)
from leastwise.report.effect_tables import effect_chart_names
from leastwise.results import Result
from leastwise.support.wording import percentage

# One for each curve that a chart has room for. The first few suit the colour-blind.
COLOURS = (
    BLUE,
    ORANGE,
    "#1b7837",
    "#762a83",
    RED,
    "#35b0c0",
    "#8c510a",
    "#de77ae",
    "#9a9a20",
    GREY,
)
BAND_OPACITY = 0.18
SLOT_WIDTH = 0.5  # of the gap between two levels, shared by the groups' marks
LEGEND_INCHES = 1.3
LEVEL_INCHES = 0.16  # for a label that stands upright
MOST_LEVEL_TEXT = 50  # characters that fit side by side along the axis
FOOTNOTE_CHARACTERS = 75  # to a line


def requested_charts(population: Population) -> dict[str, Callable[..., Figure]]:
    """By name, one for each variable that `--effects` named."""
    result = population.result
    if result.design.absorbed and not population.is_training:
        return {}
    return {
        name: partial(effect, population, variable)
        for name, variable in effect_chart_names(result.summary).items()
        if population.has_rows and is_drawable(result.design, variable)
    }


def effect(
    population: Population,
    feature: str | None = None,
    by: Names | None = None,
    at: At | None = None,
) -> Figure:
    """A curve with its band for a number, and a mark with its bar for each level of a category."""
    result = population.result
    found = effect_curves(population, feature, by, at)
    levels = found.value_names
    width, height = PANEL_INCHES
    width = max(width, LEVEL_INCHES * len(levels))
    if found.divided_by:
        width += LEGEND_INCHES
    figure, panel = one_panel(size=(width, height))
    for place, (curve, colour) in enumerate(zip(found.curves, COLOURS, strict=False)):
        if levels:
            offset = SLOT_WIDTH * ((place + 0.5) / len(found.curves) - 0.5)
            _draw_marks(panel, curve, colour, np.searchsorted(found.values, curve.values) + offset)
        else:
            _draw_curve(panel, curve, colour)
    if levels:
        _name_levels(panel, levels)
    elif result.design.column_types[found.variable].kind == "date":
        date_axis(panel, most_ticks=4)
    _add_words(figure, panel, result, found)
    return figure


def _draw_curve(panel: Axes, curve: Curve, colour: str) -> None:
    if len(curve.values) == 1:  # a group that has only one value
        _draw_marks(panel, curve, colour, curve.values)
        return
    panel.plot(curve.values, curve.estimates, color=colour, linewidth=1.8)
    panel.fill_between(
        curve.values, curve.lows, curve.highs, color=colour, alpha=BAND_OPACITY, linewidth=0
    )


def _draw_marks(panel: Axes, curve: Curve, colour: str, places: Floats) -> None:
    panel.vlines(places, curve.lows, curve.highs, color=colour)
    panel.plot(places, curve.estimates, "o", color=colour, markersize=5)


def _name_levels(panel: Axes, levels: list[str]) -> None:
    names = [label(level, 16) for level in levels]
    is_crowded = len(names) * max(map(len, names)) > MOST_LEVEL_TEXT
    panel.set_xticks(range(len(names)), names, rotation=90 if is_crowded else 0)
    panel.set_xlim(-0.5, len(names) - 0.5)


def _add_words(figure: Figure, panel: Axes, result: Result, found: Curves) -> None:
    title = f"Effect of {label(found.variable, 24)}"
    if any(np.isfinite(curve.lows).any() for curve in found.curves):
        title += f", with {percentage(result.summary.confidence)} intervals"
        if result.summary.has_weak_instruments:
            title += "\nthat weak instruments make unsafe"
    target = label(result.encoding.target.name(), 24)
    if loss := result.summary.loss:
        target = f"{fitted_statistic(loss)}\nof {target}"
    panel.set(title=title, xlabel=label(found.variable), ylabel=f"mean fitted {target}")
    if found.divided_by:
        figure.legend(
            panel.lines,
            [label(curve.name, 20) for curve in found.curves],
            title=label(", ".join(found.divided_by), 20),
            loc="outside right center",
            fontsize=SMALL_TEXT,
        )
    if found.gaps:
        footnote = label(f"Some estimates are left out ({found.gaps[0]})", 2 * FOOTNOTE_CHARACTERS)
        figure.supxlabel(textwrap.fill(footnote, FOOTNOTE_CHARACTERS), color=GREY, size=SMALL_TEXT)
