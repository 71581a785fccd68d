"""Charts of one model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from leastwise.errors import OptionError
from leastwise.report.charts import learning, penalty
from leastwise.report.charts.canvas import BLUE, GREY, ORANGE, label, panels
from leastwise.results import Result
from leastwise.tables.design import INTERCEPT
from leastwise.tables.names import find_column
from leastwise.tables.sample import Sample

MOST_BARS, MOST_DOTS = 20, 3000


def effects(result: Result) -> Figure:
    """Per standard deviation, so that the terms can be compared."""
    entries = [
        entry for entry in result.summary.coefficients if entry.term != INTERCEPT and entry.standardised is not None
    ]
    shown = sorted(entries, key=lambda entry: abs(entry.standardised or 0))[-MOST_BARS:]
    figure, (panel,) = panels(1, (6.4, 1.3 + 0.27 * len(shown)))
    for at, entry in enumerate(shown):
        if entry.estimate and entry.standardised and entry.ci_low is not None and entry.ci_high is not None:
            panel.plot(
                np.array([entry.ci_low, entry.ci_high]) * entry.standardised / entry.estimate, [at, at], color=BLUE
            )
    panel.plot([entry.standardised for entry in shown], range(len(shown)), "o", color=BLUE, markersize=5)
    panel.axvline(0, color=GREY, linewidth=0.8)
    panel.set_yticks(range(len(shown)), [label(entry.term) for entry in shown])
    panel.set_ylim(-0.7, len(shown) - 0.3)
    title = "Effects" + (f", with {100 * result.summary.confidence:g}% intervals" if result.uncertainty else "")
    panel.set_title(title + (f" (the largest {len(shown)} of {len(entries):,})" if len(shown) < len(entries) else ""))
    panel.set_xlabel(f"change in {label(result.design.encoding.target.name())} per standard deviation")
    return figure


def dots(panel: Any, x: Any, y: Any, colour: str = BLUE, **more: Any) -> None:
    """Drawn as one picture, so that a file's size does not grow with the rows."""
    some = np.linspace(0, len(x) - 1, min(len(x), MOST_DOTS)).astype(int)
    size, opacity = (4, 0.65) if len(x) < 500 else (2.5, 0.3)
    panel.plot(
        x[some],
        y[some],
        "o",
        color=colour,
        markersize=size,
        alpha=opacity,
        markeredgewidth=0,
        rasterized=len(x) > 300,
        **more,
    )


def against_feature(result: Result, sample: Sample, feature: str | None = None) -> Figure:
    """Prediction and target against one term: by default the numeric one of largest effect."""
    design, block = result.design, sample.block
    numeric = {name: at for at, name in enumerate(design.names) if design.slots[at] >= block.sparse_width}
    if not numeric:
        raise OptionError("This chart needs a numeric term, and the model has none.")
    columns = {name: block.dense[:, design.slots[at] - block.sparse_width] for name, at in numeric.items()}
    strongest = max(numeric, key=lambda name: abs(result.slopes[numeric[name]]) * columns[name].std())
    name, target = find_column(feature or strongest, list(numeric), "The model"), design.encoding.target
    figure, (panel,) = panels()
    dots(panel, columns[name], target.restore(block.targets[:, 0]), label="actual")
    dots(panel, columns[name], target.restore(result.line.predict(block)), ORANGE, label="predicted")
    panel.set(xlabel=label(name, 60), ylabel=label(target.column, 50), title="Actual and predicted")
    for key in panel.legend(markerscale=2).legend_handles:
        key.set_alpha(1)
    return figure


def fit_charts(result: Result, sample: Sample | None) -> dict[str, Callable[..., Figure]]:
    """Those that apply to this model. Without a sample, only those that need no rows."""
    charts: dict[str, Callable[..., Figure]] = {}
    if any(entry.standardised is not None for entry in result.summary.coefficients[result.design.intercept :]):
        charts["effects"] = partial(effects, result)
    if sample and sample.block.dense.shape[1]:
        charts["feature"] = partial(against_feature, result, sample)
    if result.summary.descent and result.summary.descent["history"]:
        charts["history"] = partial(learning.history, result.summary.descent)
    if result.summary.penalty and "path" in result.summary.penalty:
        charts["path"] = partial(penalty.coefficient_path, result.summary.penalty)
        charts["error_curve"] = partial(penalty.error_curve, result.summary.penalty)
    return charts
