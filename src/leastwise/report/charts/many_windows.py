"""A coefficient's path through the windows, with its band."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from leastwise.core.arrays import Floats, Integers
from leastwise.fits_result import FitsResult, Rolling
from leastwise.fitting.many.summary import series
from leastwise.fitting.many.summary.group_tests import keys_of
from leastwise.report.charts.canvas import BLUE, GREY, label, panels
from leastwise.report.charts.many_groups import interval_words, margins, view_limits
from leastwise.report.many.tables import group_name

MOST_PANELS = 9
ALONE_INCHES = (8.6, 3.2)
AMONG_OTHERS_INCHES = (2.9, 2.1)
MOST_STRETCHES = 450  # of a chart's paths. Each keeps its extremes, so thinning hides no spike.
MOST_DOTTED = 40  # windows, where a lone one between gaps would otherwise not show


def paths(result: FitsResult, windows: Rolling, term: int, latest: Integers) -> Figure:
    """A panel for each of the first few groups, which are given by their latest windows."""
    shown = latest[:MOST_PANELS].tolist()
    size = ALONE_INCHES if len(shown) == 1 else AMONG_OTHERS_INCHES
    figure, axes = panels(len(shown), size, across=2 if len(shown) == 4 else 3, sharex=True)
    for panel, fit in zip(axes, shown, strict=True):
        fits = series.series_of(windows, fit)
        _draw_path(panel, result, windows, term, fits, MOST_STRETCHES // len(shown))
        panel.set_title(label(group_name(keys_of(result, fit)), 28))
    title = f"{label(result.terms[term])} in each window{interval_words(result)}"
    if len(shown) < len(latest):
        title += f"\nthe first {len(shown)} of {len(latest):,} groups"
    figure.suptitle(title)
    figure.supxlabel(f"{label(windows.time or 'row')}, at the window's end")
    return figure


def _draw_path(
    panel: Axes, result: FitsResult, windows: Rolling, term: int, fits: Integers, stretches: int
) -> None:
    """Windows that have only begun to fill are left out, since they can be wild."""
    values = result.coefficients[fits, term]
    is_settled = series.settled(result.rows[fits], result, windows, ~np.isnan(values))
    values[~is_settled] = np.nan
    kept = _thinned(values, stretches)
    fits = fits[kept]
    values = values[kept]
    half_widths = margins(result, term, fits)
    times = _times(result, windows, fits)
    lows = values - half_widths
    highs = values + half_widths
    is_drawn = ~np.isnan(values)
    panel.fill_between(times, lows, highs, color=BLUE, alpha=0.2, lw=0)
    marker = "." if np.count_nonzero(is_drawn) <= MOST_DOTTED else ""
    panel.plot(times, values, color=BLUE, linewidth=1.1, marker=marker)

    if limits := view_limits(values[is_drawn], half_widths[is_drawn], trimmed=0.0):
        bottom, top = limits
        panel.set_ylim(bottom, top)
        if ((lows < bottom) | (highs > top)).any():
            words = "the band runs past the axis"
            panel.text(0.99, 0.02, words, transform=panel.transAxes, ha="right", color=GREY, size=7)
        if bottom < 0 < top:
            panel.axhline(0, color=GREY, linewidth=0.7, zorder=0)
    _label_times(panel, times)


def _label_times(panel: Axes, times: Floats) -> None:
    if times.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        panel.xaxis.set_major_locator(locator)
        formatter = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        panel.xaxis.set_major_formatter(formatter)
    else:
        panel.locator_params(axis="x", nbins=5, integer=times.dtype.kind in "iu")
        panel.ticklabel_format(axis="x", style="plain")


def _thinned(values: Floats, stretches: int) -> Integers:
    """The places of the lowest and the highest in each stretch, and of the first and the last."""
    if len(values) <= 2 * stretches:
        return np.arange(len(values))
    length = math.ceil(len(values) / stretches)
    padded = np.pad(values, (0, -len(values) % length), constant_values=np.nan).reshape(-1, length)
    starts = length * np.arange(len(padded))
    lowest = np.where(np.isnan(padded), np.inf, padded).argmin(axis=1)
    highest = np.where(np.isnan(padded), -np.inf, padded).argmax(axis=1)
    return np.unique(np.r_[0, starts + lowest, starts + highest, len(values) - 1])


def _times(result: FitsResult, windows: Rolling, fits: Integers) -> Floats:
    """Dates on their own clock, or numbers. With no time, the rows are counted."""
    if windows.time is None:
        return fits + 1
    times = result.keys[windows.time].gather(fits)
    if times.dtype == pl.Datetime:
        return times.dt.replace_time_zone(None).to_numpy()
    if times.dtype == pl.Date or times.dtype.is_integer():
        return times.to_numpy()
    return times.cast(pl.Float64).to_numpy()
