"""A sweep's charts, and those among them that compare its runs as wholes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from leastwise.report.charts.canvas import BLUE, GREY, RED, logarithmic, one_panel
from leastwise.report.charts.learning import (
    BATCH_SIZE,
    LEARNING_RATE,
    MOST_KEYS,
    colours_for,
    curves,
    evenly_spaced,
)
from leastwise.report.sweep_text import largest_rate_heading
from leastwise.support.wording import duration
from leastwise.sweep_result import SweepResult, SweepRun, has_finished

MOST_BATCH_TICKS = 10
LEAST_TICK_RATIO = 1.3  # labels that are closer than this on a log scale would overlap

MOST_HEAT_MAP_TICKS = 16
MOST_LABELLED_CELLS = 20  # along either side of the heat map
DARK_FROM = 0.55  # of the colour scale, where a cell needs white text
UNFINISHED_COLOUR = "#eeeeee"


def sweep_charts(sweep: SweepResult) -> dict[str, Callable[[], Figure]]:
    """A function to draw each chart, by the chart's name."""
    by_batch_size = partial(curves, sweep, panel_by=BATCH_SIZE, colour_by=LEARNING_RATE)
    by_rate = partial(curves, sweep, panel_by=LEARNING_RATE, colour_by=BATCH_SIZE)
    charts: dict[str, Callable[[], Figure]] = {
        "heatmap": partial(heat_map, sweep),
        "epochs_by_batch_size": partial(by_batch_size, along="epoch"),
        "epochs_by_rate": partial(by_rate, along="epoch"),
        "time_by_batch_size": partial(by_batch_size, along="seconds"),
        "time_by_rate": partial(by_rate, along="seconds"),
    }
    if sweep.finished:
        charts["total_time"] = partial(total_time, sweep)
        charts["largest_rates"] = partial(largest_rates, sweep)
    return charts


def total_time(sweep: SweepResult) -> Figure:
    """The time of a whole fit against the batch size, with a line for each rate."""
    figure, panel = one_panel()
    colours = colours_for(evenly_spaced(sweep.learning_rates, MOST_KEYS))
    for rate, colour in colours.items():
        runs = [run for run in sweep.finished if run["learning_rate"] == rate]
        if runs:
            sizes = [run["batch_size"] for run in runs]
            seconds = [run["seconds"] for run in runs]
            panel.plot(sizes, seconds, "o-", color=colour, markersize=4, label=f"rate {rate:g}")
    _batch_size_axis(panel, sweep)
    logarithmic(panel.yaxis)
    panel.set(
        ylabel="seconds for one fit",
        title="Total time against batch size, for the runs that finished",
    )
    figure.legend(loc="outside right center", fontsize=8.5)
    return figure


def largest_rates(sweep: SweepResult) -> Figure:
    """The largest rate that finished, against the batch size."""
    figure, panel = one_panel()
    largest = {size: rate for size, rate in sweep.largest_rates.items() if rate}
    panel.plot(list(largest), list(largest.values()), "o-", color=BLUE)
    for size, rate in largest.items():
        panel.annotate(
            f"{rate:g}", (size, rate), xytext=(0, 6), textcoords="offset points", ha="center"
        )
    _batch_size_axis(panel, sweep)
    logarithmic(panel.yaxis)
    panel.margins(y=0.15)
    panel.set(ylabel="learning rate", title=f"{largest_rate_heading(sweep)}, in this grid")
    return figure


def _batch_size_axis(panel: Axes, sweep: SweepResult) -> None:
    """Make the horizontal axis logarithmic, with ticks at the grid's own sizes."""
    logarithmic(panel.xaxis)
    sizes = evenly_spaced(sweep.batch_sizes, MOST_BATCH_TICKS)
    next_sizes = [*sizes[1:], np.inf]
    ticks = [
        size
        for size, next_size in zip(sizes, next_sizes, strict=True)
        if next_size > LEAST_TICK_RATIO * size
    ]
    panel.set_xticks(ticks, [f"{size:,}" for size in ticks])
    panel.set_xticks([], minor=True)
    panel.set_xlabel("batch size")


def heat_map(sweep: SweepResult) -> Figure:
    """A cell for each run, which shows its epochs and is coloured by its time."""
    sizes = sweep.batch_sizes
    rates = sweep.learning_rates
    width = min(14, max(6.4, 2 + 0.72 * len(rates)))
    height = min(12, 1.7 + 0.5 * len(sizes))
    figure, panel = one_panel(size=(width, height))

    times = [run["seconds"] if has_finished(run) else np.nan for run in sweep.runs]
    seconds = np.array(times).reshape(len(sizes), len(rates))
    if sweep.finished:  # the top is raised a little, so that a single time still spans a scale
        scale = LogNorm(np.nanmin(seconds), np.nanmax(seconds) * 1.01)
    else:
        scale = LogNorm(1, 2)
    colours = colormaps["YlGnBu"].with_extremes(bad=UNFINISHED_COLOUR)
    image = panel.imshow(seconds, cmap=colours, norm=scale, aspect="auto")

    if max(len(sizes), len(rates)) <= MOST_LABELLED_CELLS:
        _label_cells(panel, sweep, scale)
    _label_side(panel.xaxis, rates)
    _label_side(panel.yaxis, sizes)
    panel.set(
        xlabel="learning rate",
        ylabel="batch size",
        title="Epochs to finish, coloured by time (ringed: the best)",
    )
    if sweep.finished:
        _add_time_bar(figure, image, scale)
    return figure


def _label_cells(panel: Axes, sweep: SweepResult, scale: LogNorm) -> None:
    ring = {"boxstyle": "round", "facecolor": "none", "edgecolor": RED}
    columns = len(sweep.learning_rates)
    for place, run in enumerate(sweep.runs):
        row, column = divmod(place, columns)
        text, colour = _cell_text_and_colour(run, scale)
        box = ring if place == sweep.best else None
        panel.text(column, row, text, ha="center", va="center", color=colour, fontsize=8, bbox=box)


def _cell_text_and_colour(run: SweepRun, scale: LogNorm) -> tuple[str, str]:
    if run["status"] == "diverged":
        return "diverged", RED
    if run["status"] == "epoch_limit":
        return "limit", GREY
    is_dark = scale(run["seconds"]) > DARK_FROM
    return f"{run['epochs']:,}", "white" if is_dark else "black"


def _label_side(axis: Axis, values: Sequence[float]) -> None:
    places = evenly_spaced(range(len(values)), MOST_HEAT_MAP_TICKS)
    axis.set_ticks(places, [f"{values[place]:,g}" for place in places])


def _add_time_bar(figure: Figure, image: AxesImage, scale: LogNorm) -> None:
    bar = figure.colorbar(image, label="time for one fit")
    ticks = np.geomspace(scale.vmin or 1, scale.vmax or 2, 4).tolist()
    bar.set_ticks(ticks, labels=[duration(tick) for tick in ticks])
    bar.minorticks_off()
