"""Each group's estimate of a term, in order of size, with its interval."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from scipy import special

from leastwise.core.arrays import Floats, Integers
from leastwise.fits_result import FitsResult
from leastwise.fitting.many.summary.group_tests import keys_of
from leastwise.fitting.many.summary.records import TermSummary
from leastwise.report.charts.canvas import BLUE, GREY, ORANGE, label, one_panel
from leastwise.report.many.tables import group_label
from leastwise.support.wording import counted, percentage

WIDTH_INCHES = 5.8
MOST_NAMED = 40  # groups that each have a line of their own
MOST_INTERVALS = 200  # more would merge into a block
TRIMMED = 0.02  # of the estimates at each end, which may be too wild for the axis to hold
SPARE_RANGE = 0.1  # of the estimates' range, which the axis adds at each end
SPARE_HALF_WIDTHS = 1.5  # of the usual interval, which it adds too, so that most intervals fit
LEAST_ROOM = 1e-12  # of the estimates' size: an axis that is any shorter shows only rounding
CUT = "cut"  # the name of the marks on intervals that the axis cannot hold


def margins(result: FitsResult, term: int, fits: Integers) -> Floats:
    """Half the width of each fit's interval."""
    critical_values = -special.stdtrit(result.degrees_of_freedom[fits], (1 - result.confidence) / 2)
    return critical_values * result.std_errors[fits, term]


def interval_words(result: FitsResult) -> str:
    """To end a title."""
    has_errors = not np.isnan(result.std_errors).all()
    kind = " HC3" if result.std_error_kind == "hc3" else ""
    return f", with {percentage(result.confidence)}{kind} intervals" if has_errors else ""


def view_limits(values: Floats, half_widths: Floats, trimmed: float) -> tuple[float, float] | None:
    """Limits that hold the estimates and the usual intervals, though not the wildest."""
    low, high = np.quantile(values, [trimmed, 1 - trimmed])
    known = half_widths[np.isfinite(half_widths)]
    usual_half_width = np.median(known) if len(known) else 0.0
    room = SPARE_RANGE * (high - low) + SPARE_HALF_WIDTHS * usual_half_width
    is_visible = room > LEAST_ROOM * max(abs(low), abs(high))
    return (float(low - room), float(high + room)) if is_visible else None


def sorted_estimates(result: FitsResult, term: TermSummary, fits: Integers) -> Figure:
    """A line for each of a few groups. Of many, it shows some at even steps through the order."""
    place = result.terms.index(term.term)
    ascending = fits[np.argsort(result.coefficients[fits, place])]
    if len(fits) <= MOST_NAMED:
        figure, panel = one_panel((WIDTH_INCHES, max(2.2, 1.2 + 0.2 * len(fits))))
        _draw_named(panel, result, place, ascending)
    else:
        figure, panel = one_panel((WIDTH_INCHES, 3.9))
        _draw_ranked(panel, result, place, ascending)
    if term.range:
        panel.axvline(term.range.median, color=ORANGE, linewidth=1.2, label="median")
    low, high = panel.get_xlim()
    if low < 0 < high:
        panel.axvline(0, color=GREY, linewidth=0.7, zorder=0)
    key = f"estimate{interval_words(result)}; the orange line is the median"
    if any(line.get_gid() == CUT for line in panel.lines):
        key += "\nan arrowhead marks an interval that runs past the axis"
    panel.set_xlabel(key)
    figure.suptitle(f"{label(term.term)}, for each {label(' / '.join(result.by))}")
    return figure


def _draw_named(panel: Axes, result: FitsResult, term: int, fits: Integers) -> None:
    lines = np.arange(len(fits))
    _draw_intervals(panel, result, term, fits, lines, trimmed=0.0)
    panel.set_yticks(lines, [label(group_label(keys_of(result, fit))) for fit in fits.tolist()])
    panel.set_ylim(-0.7, len(fits) - 0.3)


def _draw_ranked(panel: Axes, result: FitsResult, term: int, fits: Integers) -> None:
    count = min(len(fits), MOST_INTERVALS)
    ranks = ((np.arange(count) + 0.5) * len(fits) / count).astype(int)
    _draw_intervals(panel, result, term, fits[ranks], ranks + 1, trimmed=TRIMMED)
    panel.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panel.set_ylabel("rank, from the lowest estimate")

    values = result.coefficients[fits, term]
    low, high = panel.get_xlim()
    beyond = int(np.count_nonzero((values < low) | (values > high)))
    shown = counted(len(fits), "group")
    if count < len(fits):
        shown = f"{count} of {shown}, at even steps"
    panel.set_title(f"{shown}; {beyond:,} beyond the axis" if beyond else shown, color=GREY)


def _draw_intervals(
    panel: Axes, result: FitsResult, term: int, fits: Integers, lines: Integers, trimmed: float
) -> None:
    values = result.coefficients[fits, term]
    half_widths = margins(result, term, fits)
    is_crowded = len(fits) > MOST_NAMED
    panel.hlines(
        lines,
        values - half_widths,
        values + half_widths,
        color=BLUE,
        linewidth=0.7 if is_crowded else 1.5,
        alpha=0.35 if is_crowded else 0.7,
    )
    panel.plot(values, lines, "o", color=BLUE, markersize=1.8 if is_crowded else 4.5)
    if limits := view_limits(values, half_widths, trimmed):
        panel.set_xlim(limits)
        _mark_cuts(panel, lines, values - half_widths, values + half_widths, is_crowded=is_crowded)


def _mark_cuts(
    panel: Axes, lines: Integers, lows: Floats, highs: Floats, *, is_crowded: bool
) -> None:
    """An arrowhead wherever an interval runs off the axis."""
    left, right = panel.get_xlim()
    size = 2.5 if is_crowded else 6
    for edge, cut, arrowhead in (
        (left, lines[lows < left], "<"),
        (right, lines[highs > right], ">"),
    ):
        if len(cut):
            edges = np.full(len(cut), edge)
            panel.plot(edges, cut, arrowhead, color=BLUE, markersize=size, clip_on=False, gid=CUT)
