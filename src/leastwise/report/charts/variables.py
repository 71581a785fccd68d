"""Charts of the table of variables: each one's effect, and its share of R²."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.report.cells import has_shares, has_unique_shares
from leastwise.report.charts.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PANEL_INCHES,
    SMALL_TEXT,
    label,
    legend_entries,
    one_panel,
)
from leastwise.report.directions import ranked
from leastwise.report.folding import MOST_CHARTED
from leastwise.report.losses import modelled, r_squared_name
from leastwise.report.variable_table import many_levels, variable_label
from leastwise.results import Result, VariableRow
from leastwise.shapes import Amount, Obstacle
from leastwise.support.wording import percentage

FRAME_INCHES = 1.6  # for the title, the axis and the legend
ROW_INCHES = 0.3
BAR_HEIGHT = 0.4  # as a part of a row, which holds two
LONGEST_NAME = 28  # characters; more would leave the marks little room
LONGEST_AXIS_LABEL = 40  # characters to a line, which fit beside the longest names
WHY_UNKNOWN: dict[Obstacle, str] = {
    "constant": "does not vary",
    "inseparable": "cannot be separated",
    "absorbed": "absorbed by the effects",
    "no_average": "has no average",
    "untested": "cannot be tested",
    "trending": "not tested: the series trend",
    "dynamic_bias": "biased by the effects",
    "weak_instruments": "the instruments are too weak",
    "borrowed_evidence": "no evidence of its own",
    "direction_not_saved": "was not saved",
    "test_not_saved": "was not saved",
}


def variable_charts(result: Result) -> dict[str, Callable[..., Figure]]:
    """Those that have something to show, by name."""
    rows = _leading(result)
    charts: dict[str, Callable[..., Figure]] = {}
    if any(_effect(result, row) or _level_spread(result, row) for row in rows):
        charts["effects"] = partial(effects, result)
    if any(row.share or row.unique_share for row in rows):
        charts["shares"] = partial(shares, result)
    return charts


def effects(result: Result) -> Figure:
    """Each average effect and its interval, per standard deviation so that they compare."""
    rows = _leading(result)
    figure, panel = _panel_of_variables([_effect_label(result, row) for row in rows])
    panel.axvline(0, color=GREY, linewidth=0.8)
    panel.use_sticky_edges = False
    for height, row in enumerate(rows):
        if effect := _effect(result, row):
            _draw_effect(panel, height, effect, _marker(result, row))
        elif spread := _level_spread(result, row):
            legend = "levels differ (± 1 SD)"
            panel.barh(
                height,
                width=2 * spread,
                height=0.5,
                left=-spread,
                color=BLUE,
                alpha=0.25,
                label=legend,
            )
        else:
            _write_in_row(panel, height, _why_not_drawn(result, row))

    title = "Within effects" if result.design.absorbed else "Effects"
    if any(row.effect_low is not None for row in rows):
        title += f", with {percentage(result.summary.confidence)} intervals"
    panel.set_title(_with_count(result, title))
    target = label(result.encoding.target.name(), 20)
    wording = f"change in {modelled(result.summary, target)} {_steps(result, rows)}"
    panel.set_xlabel(textwrap.fill(wording, LONGEST_AXIS_LABEL))
    _add_legend(figure, panel)
    return figure


def _steps(result: Result, rows: list[VariableRow]) -> str:
    """What the marks are a change for."""
    are_pairs = [_is_pair(result, row) for row in rows if _effect(result, row)]
    steps = []
    if not all(are_pairs):
        steps.append("per SD")
    if any(are_pairs):
        steps.append("between two levels")
    return ", or ".join(steps)


def _is_pair(result: Result, row: VariableRow) -> bool:
    """Whether it has two levels, or is a number that is always 0 or 1."""
    return row.level is not None or result.summary.shapes[row.variable].is_binary


def _effect_label(result: Result, row: VariableRow) -> str:
    if levels := many_levels(result, row):
        return f"{row.variable} ({levels:,} levels)"
    if result.summary.shapes[row.variable].is_binary:
        return f"{row.variable}: 1 vs 0"
    return variable_label(row)


def _effect(result: Result, row: VariableRow) -> Amount | None:
    """The average effect, per standard deviation unless it is between two levels."""
    if row.direction == "unknown":
        return None
    if result.summary.shapes[row.variable].jumps:  # its slope may be the least of it
        return None
    if row.effect is None:
        return _effect_of_transform(result, row)
    if _is_pair(result, row):
        return Amount(row.effect, row.effect_low, row.effect_high)
    if row.standardised is None:
        return None
    if row.effect == 0:
        return Amount(0.0)
    deviation = row.standardised / row.effect
    size = result.summary.shapes[row.variable].size
    if size and _is_one_transform(result, row):
        deviation = size / abs(row.effect)
    return _times(Amount(row.effect, row.effect_low, row.effect_high), deviation)


def _effect_of_transform(result: Result, row: VariableRow) -> Amount | None:
    """Per standard deviation of sqrt(x), whose slope by x has no average if x is ever zero."""
    shape = result.summary.shapes[row.variable]
    if not (shape.amount and shape.amount.value and shape.size and _is_one_transform(result, row)):
        return None
    if _is_pair(result, row):  # its step is from 0 to 1, and not a standard deviation
        return None
    return _times(shape.amount, shape.size / abs(shape.amount.value))


def _times(amount: Amount, deviation: float) -> Amount:
    if amount.low is None or amount.high is None:
        return Amount(amount.value * deviation)
    return Amount(amount.value * deviation, amount.low * deviation, amount.high * deviation)


def _is_one_transform(result: Result, row: VariableRow) -> bool:
    """Whether its only term is a function of it, such as log(x), whose deviation is then used."""
    encoding = result.encoding
    factors = [factor for at in encoding.variables[row.variable] for factor in encoding.terms[at]]
    return len(factors) == 1 and bool(factors[0].steps) and factors[0].is_simple


def _level_spread(result: Result, row: VariableRow) -> float | None:
    """The standard deviation of a category's effect over the rows, if its levels clearly differ.

    For a number, that is the size of its effect per standard deviation, so they share an axis.
    """
    shape = result.summary.shapes[row.variable]
    return shape.size if shape.level_gap else None


def _marker(result: Result, row: VariableRow) -> dict[str, str]:
    """How a direction looks, and what the legend says of it."""
    if row.direction == "mixed":
        return {"marker": "D", "color": ORANGE, "label": "the sign changes"}
    if row.direction == "none":
        return {"marker": "o", "color": GREY, "mfc": "white", "label": _absence(result, row)}
    return {"marker": "o", "color": BLUE}


def _absence(result: Result, row: VariableRow) -> str:
    if result.summary.shapes[row.variable].tied_to:
        return "no evidence by itself"
    return "no evidence" if result.summary.std_errors else "set to zero"


def _draw_effect(panel: Axes, height: int, effect: Amount, marker: dict[str, str]) -> None:
    if effect.low is not None and effect.high is not None:
        panel.plot([effect.low, effect.high], [height, height], color=marker["color"])
    (mark,) = panel.plot([effect.value], [height], linestyle="", markersize=5)
    mark.set(**marker)


def _why_not_drawn(result: Result, row: VariableRow) -> str:
    if obstacle := result.summary.shapes[row.variable].obstacle:
        return WHY_UNKNOWN[obstacle]
    if row.direction == "none":
        return _absence(result, row)
    if result.summary.shapes[row.variable].jumps:
        return "the fit jumps"
    if many_levels(result, row):
        return "levels differ"
    return "needs the rows" if result.summary.has_finding("from_moments") else "has no average"


def _write_in_row(panel: Axes, height: int, text: str) -> None:
    place = panel.get_yaxis_transform()  # across by the panel's width, and up by rows
    panel.text(
        0.99, height, text, transform=place, ha="right", va="center", color=GREY, size=SMALL_TEXT
    )


def shares(result: Result) -> Figure:
    """A bar for each variable's share of R², and one beside it for its unique share."""
    rows = _leading(result)
    figure, panel = _panel_of_variables([row.variable for row in rows])
    unique_shares = [row.unique_share for row in rows]
    if not has_unique_shares(result.summary):
        _draw_bars(panel, [row.share for row in rows], 0.0, BLUE, "share")
    elif has_shares(result.summary):
        _draw_bars(panel, [row.share for row in rows], -BAR_HEIGHT / 2, BLUE, "share")
        _draw_bars(panel, unique_shares, BAR_HEIGHT / 2, ORANGE, "unique share")
    else:
        _draw_bars(panel, unique_shares, 0.0, ORANGE, "unique share")
    panel.margins(x=0.15)  # room for the longest bar's label
    target = label(result.encoding.target.name(), 20)
    r_squared = r_squared_name(result)
    panel.set(
        xlabel=f"{r_squared} of {target}", title=_with_count(result, f"Shares of {r_squared}")
    )
    _add_legend(figure, panel)
    return figure


def _draw_bars(
    panel: Axes, lengths: Sequence[float | None], offset: float, colour: str, legend: str
) -> None:
    heights = np.arange(len(lengths)) + offset
    widths = [length or 0.0 for length in lengths]
    bars = panel.barh(heights, widths, BAR_HEIGHT, color=colour, label=legend)
    figures = ["" if length is None else f"{length:z.3f}" for length in lengths]
    panel.bar_label(bars, figures, padding=3, fontsize=SMALL_TEXT)


def _leading(result: Result) -> list[VariableRow]:
    return ranked(result)[:MOST_CHARTED]


def _panel_of_variables(names: list[str]) -> tuple[Figure, Axes]:
    """A panel with a named row for each variable, the first at the top."""
    width, _ = PANEL_INCHES
    figure, panel = one_panel(size=(width, FRAME_INCHES + ROW_INCHES * len(names)))
    panel.set_yticks(range(len(names)), [label(name, LONGEST_NAME) for name in names])
    panel.set_ylim(len(names) - 0.4, -0.6)
    return figure, panel


def _add_legend(figure: Figure, panel: Axes) -> None:
    """Below the panel, with one entry for each sort of mark."""
    if entries := legend_entries(panel):
        figure.legend(
            entries.values(),
            entries.keys(),
            loc="outside lower center",
            ncols=len(entries),
            fontsize=SMALL_TEXT,
        )


def _with_count(result: Result, title: str) -> str:
    total = len(result.summary.variables)
    return f"{title} ({MOST_CHARTED} of {total:,})" if total > MOST_CHARTED else title
