"""How the rows of a Huber, MM or quantile fit are drawn, and the chart of their weights."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.diagnostics.by_loss.scores import Scoring
from leastwise.diagnostics.residuals import Residuals
from leastwise.figures import SET_ASIDE
from leastwise.report.charts.canvas import (
    BLUE,
    GREY,
    MOST_NUMBERED,
    RED,
    dots,
    number_rows,
    one_panel,
)
from leastwise.results import Result, loss_function
from leastwise.support import wording

CORE = (0.1, 0.9)  # the quantiles between which a chart's ordinary rows lie
REACH = 4  # times the width of that core: rows further from it are drawn at the edge
EDGE = 0.06  # of an axis, from the last row in view to those that are drawn at the edge
MARGIN = 0.05  # of an axis, as matplotlib leaves it


class Marks(NamedTuple):
    """What sets some of the sampled rows apart."""

    is_light: Mask
    sizes: Floats  # of the residuals, in scales if the loss has one
    numbers: Integers

    @classmethod
    def of(cls, result: Result, rows: Residuals) -> "Marks":
        scoring = scoring_of(result, rows)
        return cls(
            is_light=scoring.weights(rows) < SET_ASIDE,
            sizes=np.abs(scoring.in_scales(rows.sample.block, rows.raw)),
            numbers=rows.sample.identity.numbers,
        )

    def take(self, rows: Integers) -> "Marks":
        return Marks(self.is_light[rows], self.sizes[rows], self.numbers[rows])

    def draw(self, panel: Axes, x: Floats, y: Floats, legend: str | None = None) -> None:
        """Light rows are red. Those that would flatten the chart are triangles at its edge."""
        across = _Axis.of(x, ~self.is_light)
        up = _Axis.of(y, ~self.is_light)
        is_beyond = across.is_moved | up.is_moved
        ordinary = ~(self.is_light | is_beyond)
        dots(panel, x[ordinary], y[ordinary], legend=legend)
        if (light := self.is_light & ~is_beyond).any():
            dots(panel, x[light], y[light], colour=RED, legend=f"weight under {SET_ASIDE}")
        self._draw_at_edges(panel, across, up)
        panel.set(xlim=across.limits, ylim=up.limits)

        named = self._furthest(light)
        names = [str(number) for number in self.numbers[named]]
        if is_beyond.any():  # one is enough to show how far the triangles are from their places
            row = self._furthest(is_beyond)[0]
            value = y[row] if up.is_moved[row] else x[row]
            named = np.append(row, named)
            names = [f"row {self.numbers[row]} is at {_roughly(value)}", *names]
        number_rows(panel, across.places[named], up.places[named], names)

    def _draw_at_edges(self, panel: Axes, across: "_Axis", up: "_Axis") -> None:
        """Each triangle points to where its row is. Up and down come before sideways."""
        sides = {
            "^": up.values > up.places,
            "v": up.values < up.places,
            ">": ~up.is_moved & (across.values > across.places),
            "<": ~up.is_moved & (across.values < across.places),
        }
        for marker, on_side in sides.items():
            for colour, of_colour in ((RED, self.is_light), (BLUE, ~self.is_light)):
                if (chosen := on_side & of_colour).any():
                    places = (across.places[chosen], up.places[chosen])
                    dots(panel, *places, colour=colour, marker=marker, legend="off the chart")

    def _furthest(self, is_chosen: Mask) -> Integers:
        rows = np.flatnonzero(is_chosen)
        return rows[np.argsort(-self.sizes[rows], kind="stable")[:MOST_NUMBERED]]


class _Axis(NamedTuple):
    """Where the rows go along one axis, so that the ordinary ones fill it."""

    values: Floats
    places: Floats  # of the rows, with the far ones moved to the edge
    limits: tuple[float, float] | None  # None if the rows have no width

    @classmethod
    def of(cls, values: Floats, is_ordinary: Mask) -> "_Axis":
        is_finite = np.isfinite(values)
        ordinary = values[is_ordinary & is_finite]
        low, high = np.quantile(ordinary, CORE) if len(ordinary) else (0.0, 0.0)
        reach = REACH * (high - low)
        in_view = values[is_finite]
        if reach:
            in_view = values[(values >= low - reach) & (values <= high + reach)]
        gap = EDGE * np.ptp(in_view)
        places = values.clip(in_view.min() - gap, in_view.max() + gap)
        margin = MARGIN * (np.nanmax(places) - np.nanmin(places))
        limits = (np.nanmin(places) - margin, np.nanmax(places) + margin)
        return cls(values=values, places=places, limits=limits if margin else None)

    @property
    def is_moved(self) -> Mask:
        return np.not_equal(self.places, self.values)


def scoring_of(result: Result, rows: Residuals) -> Scoring:
    record = result.summary.loss
    assert record
    return Scoring.of_fit(record, loss_function(record), rows.coefficients, rows.by_frequency)


def weights(result: Result, rows: Residuals) -> Figure:
    """Each sampled row's weight by its number, with the lightest rows of the whole table."""
    numbers = rows.sample.identity.numbers
    values = scoring_of(result, rows).weights(rows)
    found = result.summary.down_weighted
    is_training_table = rows.sample.table_rows == result.summary.rows["read"]
    if found and is_training_table and not rows.sample.is_whole:
        unsampled = [row for row in found["rows"] if row["row"] not in numbers]
        numbers = np.append(numbers, [row["row"] for row in unsampled]).astype(np.int64)
        values = np.append(values, [row["weight"] for row in unsampled])
    light = np.flatnonzero(values < SET_ASIDE)
    light = light[np.argsort(values[light], kind="stable")]
    heavy = values >= SET_ASIDE

    figure, panel = one_panel()
    dots(panel, numbers[heavy].astype(float), values[heavy])
    dots(panel, numbers[light].astype(float), values[light], colour=RED)
    panel.axhline(SET_ASIDE, color=GREY, linestyle="--", linewidth=0.8)
    panel.set(
        ylim=(-0.05, 1.05), xlabel="row", ylabel="weight", title="Each row's weight in the fit"
    )
    panel.locator_params(axis="x", integer=True, nbins=6)
    number_rows(panel, numbers[light].astype(float), values[light], numbers[light])
    return figure


def _roughly(value: float) -> str:
    """To three digits, such as 1,640."""
    return wording.figure(float(f"{value:.3g}"), 3)
