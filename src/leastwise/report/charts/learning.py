"""Charts of descent: one run's learning curves, and a sweep's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from leastwise.report.charts.canvas import BLUE, GREY, ORANGE, RED, logarithmic, panels
from leastwise.results import SweepResult
from leastwise.support.wording import duration

MOST_PANELS, MOST_POINTS, MOST_KEYS = 12, 200, 14
NAMES = {"batch_size": "batch", "learning_rate": "rate", "epoch": "epoch", "seconds": "seconds"}


def _thinned(count: int) -> Any:
    """Evenly spread on a log scale."""
    return np.unique(np.geomspace(1, count, MOST_POINTS).round().astype(int)) - 1


def history(descent: dict[str, Any]) -> Figure:
    records = [descent["history"][at] for at in _thinned(len(descent["history"]))]
    figure, axes = panels(2, (3.6, 3.4), sharey=True)
    for panel, along in zip(axes, ("epoch", "seconds"), strict=True):
        for name, colour in (("train", BLUE), ("validation", ORANGE)):
            if f"{name}_rmse" in records[0]:
                points = [
                    [record[field] for record in records] for field in (along, f"{name}_rmse")
                ]
                panel.plot(
                    *points,
                    color=colour,
                    marker="." if len(records) < 30 else "",
                    label=name.replace("train", "training"),
                )
                panel.axhline(
                    descent[f"direct_{name}_rmse"], color=colour, linestyle=":", linewidth=1
                )
        if len(descent["history"]) > 50:
            logarithmic(panel.xaxis)
        else:
            panel.locator_params(axis="x", nbins=4, integer=along == "epoch", min_n_ticks=1)
        panel.set_xlabel(along)
    if min(record["train_rmse"] for record in records) > 0:
        logarithmic(axes[0].yaxis)
    axes[0].set_ylabel("RMSE")
    axes[1].legend()
    figure.suptitle("Learning curves (dotted: the direct solution)")
    return figure


def curves(sweep: SweepResult, along: str, panel_by: str) -> Figure:
    """RMSE against epoch or time: a panel for each batch size and a colour for each rate, or the reverse."""
    colour_by = "learning_rate" if panel_by == "batch_size" else "batch_size"
    shown, coloured = _spread(sweep.values(panel_by), MOST_PANELS), sweep.values(colour_by)
    colours = dict(
        zip(coloured, colormaps["viridis"](np.linspace(0, 0.92, len(coloured))), strict=True)
    )
    figure, axes = panels(
        len(shown),
        (3.3, 2.7) if len(shown) > 1 else (6.4, 3.9),
        3 if len(shown) < 10 else 4,
        sharex=True,
        sharey=True,
    )
    best = min(sweep.direct.values())
    firsts = [run["history"][0].train_rmse for run in sweep.runs if run["status"] != "diverged"]
    ceiling = max(firsts, default=0.0) * 1.3 + best * 1.3
    for panel, value in zip(axes, shown, strict=True):
        for run in (run for run in sweep.runs if run[panel_by] == value):
            epochs = np.array([run["history"][at] for at in _thinned(run["epochs"])], float)
            steps, colour = epochs[:, 0 if along == "epoch" else 3], colours[run[colour_by]]
            training, validation = np.fmin(epochs[:, 1], ceiling), np.minimum(epochs[:, 2], ceiling)
            panel.plot(steps, training, color=colour, linewidth=1.2)
            panel.plot(steps, validation, color=colour, linewidth=0.9, linestyle="--")
            panel.plot(
                steps[-1],
                training[-1],
                {"diverged": "x", "epoch_limit": "|"}.get(run["status"], "."),
                color=colour,
                clip_on=False,
            )
        panel.axhline(sweep.direct["train_rmse"], color=GREY, linestyle=":", linewidth=1)
        panel.set_title(f"{NAMES[panel_by]} {value:,g}")
        logarithmic(panel.xaxis)
        if best > 0:
            logarithmic(panel.yaxis)
    keys = [
        Line2D([], [], color=colours[value], label=f"{NAMES[colour_by]} {value:,g}")
        for value in _spread(coloured, MOST_KEYS)
    ]
    styles: dict[str, Any] = {
        "training": ("-", ""),
        "validation": ("--", ""),
        "direct": (":", ""),
        "diverged": ("", "x"),
    }
    keys += [
        Line2D([], [], color=GREY, linestyle=line, marker=marker, label=name)
        for name, (line, marker) in styles.items()
    ]
    figure.legend(
        handles=keys,
        loc="outside right center",
        fontsize=8.5,
        ncols=1 + (len(shown) <= 3 and len(keys) > 12),
    )
    figure.suptitle(
        f"RMSE against {'epoch' if along == 'epoch' else 'time'}, for each {panel_by.replace('_', ' ')}"
    )
    figure.supxlabel(along)
    figure.supylabel("RMSE")
    return figure


def _spread(values: list[Any], most: int) -> list[Any]:
    return [
        values[at] for at in np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))
    ]


def total_time(sweep: SweepResult) -> Figure:
    figure, (panel,) = panels()
    rates = _spread(sweep.values("learning_rate"), MOST_KEYS)
    for rate, colour in zip(
        rates, colormaps["viridis"](np.linspace(0, 0.92, len(rates))), strict=True
    ):
        if runs := [run for run in sweep.finished if run["learning_rate"] == rate]:
            points = [[run[field] for run in runs] for field in ("batch_size", "seconds")]
            panel.plot(*points, "o-", color=colour, markersize=4, label=f"rate {rate:g}")
    _batch_axis(panel, sweep)
    logarithmic(panel.yaxis)
    panel.set(
        ylabel="seconds for one fit",
        title="Total time against batch size, for the runs that finished",
    )
    figure.legend(loc="outside right center", fontsize=8.5)
    return figure


def largest_rates(sweep: SweepResult) -> Figure:
    figure, (panel,) = panels()
    largest = {size: rate for size, rate in sweep.largest_rates.items() if rate}
    panel.plot(list(largest), list(largest.values()), "o-", color=BLUE)
    for size, rate in largest.items():
        panel.annotate(
            f"{rate:g}", (size, rate), xytext=(0, 6), textcoords="offset points", ha="center"
        )
    _batch_axis(panel, sweep)
    logarithmic(panel.yaxis)
    panel.margins(y=0.15)
    panel.set(ylabel="learning rate", title="The largest rate of the grid that converges")
    return figure


def _batch_axis(panel: Any, sweep: SweepResult) -> None:
    logarithmic(panel.xaxis)
    sizes = _spread(sweep.values("batch_size"), 10)
    sizes = [
        size
        for size, larger in zip(sizes, [*sizes[1:], np.inf], strict=True)
        if larger > 1.3 * size
    ]
    panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
    panel.set_xticks([], minor=True)
    panel.set_xlabel("batch size")


def heat_map(sweep: SweepResult) -> Figure:
    sizes, rates = sweep.values("batch_size"), sweep.values("learning_rate")
    figure, (panel,) = panels(
        1, (min(14, max(6.4, 2 + 0.72 * len(rates))), min(12, 1.7 + 0.5 * len(sizes)))
    )
    seconds = np.array(
        [run["seconds"] if run in sweep.finished else np.nan for run in sweep.runs]
    ).reshape(len(sizes), len(rates))
    scale = (
        LogNorm(np.nanmin(seconds), np.nanmax(seconds) * 1.01) if sweep.finished else LogNorm(1, 2)
    )
    image = panel.imshow(
        seconds, cmap=colormaps["YlGnBu"].with_extremes(bad="#eeeeee"), norm=scale, aspect="auto"
    )
    for at, run in enumerate(sweep.runs if len(rates) <= 20 and len(sizes) <= 20 else ()):
        down, across = divmod(at, len(rates))
        text, colour = {"diverged": ("diverged", RED), "epoch_limit": ("limit", GREY)}.get(
            run["status"], (f"{run['epochs']:,}", "")
        )
        colour = colour or ("white" if scale(run["seconds"]) > 0.55 else "black")
        frame = (
            {"boxstyle": "round", "facecolor": "none", "edgecolor": RED}
            if at == sweep.best
            else None
        )
        panel.text(
            across, down, text, ha="center", va="center", color=colour, fontsize=8, bbox=frame
        )
    for axis, values in ((panel.xaxis, rates), (panel.yaxis, sizes)):
        ticks = _spread(list(range(len(values))), 16)
        axis.set_ticks(ticks, [f"{values[at]:,g}" for at in ticks])
    panel.set(
        xlabel="learning rate",
        ylabel="batch size",
        title="Epochs to finish, coloured by time (ringed: the best)",
    )
    if sweep.finished:
        bar = figure.colorbar(image, label="time for one fit")
        bar.set_ticks(
            ticks := np.geomspace(scale.vmin or 1, scale.vmax or 2, 4).tolist(),
            labels=list(map(duration, ticks)),
        )
        bar.minorticks_off()
    return figure


def sweep_charts(sweep: SweepResult) -> dict[str, Callable[[], Figure]]:
    charts: dict[str, Callable[[], Figure]] = {"heatmap": partial(heat_map, sweep)}
    for name, along in (("epochs", "epoch"), ("time", "seconds")):
        charts[f"{name}_by_batch_size"] = partial(curves, sweep, along, "batch_size")
        charts[f"{name}_by_rate"] = partial(curves, sweep, along, "learning_rate")
    if sweep.finished:
        charts |= {
            "total_time": partial(total_time, sweep),
            "largest_rates": partial(largest_rates, sweep),
        }
    return charts
