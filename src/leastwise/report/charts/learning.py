"""Learning curves: the RMSE after each epoch, for one descent or for every run of a sweep."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from leastwise.figures import DescentRecord, EpochRecord
from leastwise.report.charts.canvas import BLUE, GREY, ORANGE, logarithmic, panels
from leastwise.sweep_result import SweepResult, SweepRun

T = TypeVar("T")

Along = Literal["epoch", "seconds"]  # what the horizontal axis counts

MOST_POINTS = 200  # on one curve
MOST_PANELS = 12
MOST_KEYS = 14  # colours in a legend

MARKED_BELOW_POINTS = 30  # with more, the markers would run together
LOGARITHMIC_ABOVE_EPOCHS = 50
HEADROOM = 1.3  # above the first epoch's error, where a diverging curve is cut off
PALEST_COLOUR = 0.92  # viridis ends in a yellow that is too pale on white

END_MARKERS = {"diverged": "x", "epoch_limit": "|"}  # any other run ends in a dot


class Setting(NamedTuple):
    """One of the two things that a sweep varies."""

    key: Literal["batch_size", "learning_rate"]
    name: str
    short_name: str

    def values(self, sweep: SweepResult) -> list[float]:
        return sorted({run[self.key] for run in sweep.runs})

    def label(self, value: float) -> str:
        return f"{self.short_name} {value:,g}"


BATCH_SIZE = Setting(key="batch_size", name="batch size", short_name="batch")
LEARNING_RATE = Setting(key="learning_rate", name="learning rate", short_name="rate")


def history(descent: DescentRecord) -> Figure:
    """One descent's RMSE, against epoch and against time."""
    records = _thinned(descent["history"])
    is_long = len(descent["history"]) > LOGARITHMIC_ABOVE_EPOCHS

    figure, (by_epoch, by_time) = panels(2, size=(3.6, 3.4), sharey=True)
    _draw_history(by_epoch, descent, records, along="epoch", is_long=is_long)
    _draw_history(by_time, descent, records, along="seconds", is_long=is_long)
    if all(record["train_rmse"] for record in records):  # a log scale has no place for zero
        logarithmic(by_epoch.yaxis)
    by_epoch.set_ylabel("RMSE")
    by_time.legend()
    figure.suptitle("Learning curves (dotted: the direct solution)")
    return figure


def _draw_history(
    panel: Axes, descent: DescentRecord, records: list[EpochRecord], *, along: Along, is_long: bool
) -> None:
    steps = [record[along] for record in records]
    marker = "." if len(records) < MARKED_BELOW_POINTS else ""

    def draw(label: str, colour: str, errors: list[float | None], direct_error: float) -> None:
        panel.plot(steps, np.array(errors, float), color=colour, marker=marker, label=label)
        panel.axhline(direct_error, color=colour, linestyle=":", linewidth=1)

    training = [record["train_rmse"] for record in records]
    draw("training", BLUE, training, descent["direct_train_rmse"])
    if "validation_rmse" in records[0]:
        validation = [record["validation_rmse"] for record in records]
        draw("validation", ORANGE, validation, descent["direct_validation_rmse"])

    if is_long:
        logarithmic(panel.xaxis)
    else:
        panel.locator_params(axis="x", nbins=4, integer=along == "epoch", min_n_ticks=1)
    panel.set_xlabel(along)


def curves(sweep: SweepResult, along: Along, panel_by: Setting, colour_by: Setting) -> Figure:
    """Every run's RMSE, with a panel for each value of one setting and a colour for the other."""
    shown = evenly_spaced(panel_by.values(sweep), MOST_PANELS)
    colours = colours_for(colour_by.values(sweep))
    figure, axes = panels(
        len(shown),
        size=(3.3, 2.7) if len(shown) > 1 else (6.4, 3.9),
        across=3 if len(shown) < 10 else 4,
        sharex=True,
        sharey=True,
    )

    least_error = min(sweep.direct.values())
    ceiling = _largest_first_error(sweep) * HEADROOM + least_error * HEADROOM
    for panel, value in zip(axes, shown, strict=True):
        for run in sweep.runs:
            if run[panel_by.key] == value:
                _draw_run(panel, run, along, colours[run[colour_by.key]], ceiling)
        panel.axhline(sweep.direct["train_rmse"], color=GREY, linestyle=":", linewidth=1)
        panel.set_title(panel_by.label(value))
        logarithmic(panel.xaxis)
        if least_error > 0:
            logarithmic(panel.yaxis)

    keys = _legend_keys(colours, colour_by)
    is_too_tall = len(shown) <= 3 and len(keys) > 12  # to stand beside a single row of panels
    columns = 2 if is_too_tall else 1
    figure.legend(handles=keys, loc="outside right center", fontsize=8.5, ncols=columns)

    against = "epoch" if along == "epoch" else "time"
    figure.suptitle(f"RMSE against {against}, for each {panel_by.name}")
    figure.supxlabel(along)
    figure.supylabel("RMSE")
    return figure


def _largest_first_error(sweep: SweepResult) -> float:
    """The largest training RMSE after one epoch, among the runs that did not diverge."""
    errors = [run["history"][0].train_rmse for run in sweep.runs if run["status"] != "diverged"]
    return max(errors, default=0.0)


def _draw_run(panel: Axes, run: SweepRun, along: Along, colour: ColorType, ceiling: float) -> None:
    epochs = _thinned(run["history"])
    steps = [epoch.epoch if along == "epoch" else epoch.seconds for epoch in epochs]
    # A training error that overflowed is drawn at the ceiling. A missing validation error is not.
    training = np.fmin([epoch.train_rmse for epoch in epochs], ceiling)
    validation = np.minimum(np.array([epoch.validation_rmse for epoch in epochs], float), ceiling)

    panel.plot(steps, training, color=colour, linewidth=1.2)
    panel.plot(steps, validation, color=colour, linewidth=0.9, linestyle="--")
    end_marker = END_MARKERS.get(run["status"], ".")
    panel.plot(steps[-1], training[-1], end_marker, color=colour, clip_on=False)


def _legend_keys(colours: dict[float, ColorType], colour_by: Setting) -> list[Line2D]:
    of_colours = [
        Line2D([], [], color=colours[value], label=colour_by.label(value))
        for value in evenly_spaced(list(colours), MOST_KEYS)
    ]
    of_styles = [
        Line2D([], [], color=GREY, linestyle="-", marker="", label="training"),
        Line2D([], [], color=GREY, linestyle="--", marker="", label="validation"),
        Line2D([], [], color=GREY, linestyle=":", marker="", label="direct"),
        Line2D([], [], color=GREY, linestyle="", marker="x", label="diverged"),
    ]
    return of_colours + of_styles


def colours_for(values: list[float]) -> dict[float, ColorType]:
    """A colour for each value, from dark to light."""
    colours = colormaps["viridis"](np.linspace(0, PALEST_COLOUR, len(values)))
    return dict(zip(values, colours, strict=True))


def evenly_spaced(values: Sequence[T], most: int) -> list[T]:
    """At most so many of the values, with the first and the last among them."""
    places = np.linspace(0, len(values) - 1, most).round().astype(int)
    return [values[place] for place in np.unique(places)]


def _thinned(epochs: Sequence[T]) -> list[T]:
    """As many of the epochs as a curve needs, evenly spread on a log scale."""
    numbers = np.geomspace(1, len(epochs), MOST_POINTS).round().astype(int)
    return [epochs[number - 1] for number in np.unique(numbers)]
