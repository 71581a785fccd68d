"""What every chart shares: its look, its panels, and how it is written."""

import io
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Literal

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from leastwise.core.arrays import Floats, Integers
from leastwise.errors import FileError
from leastwise.report.document import one_line
from leastwise.support.files import PathLike, replacing
from leastwise.support.wording import shortened

BLUE = "#2166ac"  # the data
ORANGE = "#e08214"  # what is compared with it
GREY = "#6b6b6b"  # axes and reference lines
RED = "#b2182b"  # limits and choices

PANEL_INCHES = (5.4, 3.6)  # two fit across a page
SMALL_PANEL_INCHES = (2.7, 2.3)  # for a chart with a panel for each term
DOTS_PER_INCH = 130
SMALL_TEXT = 8  # points

MOST_DOTS = 2000  # more would make the file larger, and show nothing new
EXTREME_DOTS = 20  # at each end of each axis, these are always drawn
CROWDED_FROM_DOTS = 500  # from here on they overlap, so they are smaller and fainter
MOST_VECTOR_DOTS = 300  # more are drawn as one picture, so that an SVG file stays small
FEWEST_TREND_BINS = 3  # two points show no bend
MOST_TREND_BINS = 20
MOST_NUMBERED = 4  # rows; more numbers would hide the dots
CLOSEST_NUMBERS = 0.08  # as a share of the panel's width; any closer, and they overlap

# For scripts that matplotlib's own font lacks. Those that are installed are used.
FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "PingFang SC",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Nirmala UI",
)


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]


@contextmanager
def styled() -> Iterator[None]:
    """Draw in our style, and then put back the user's own settings."""
    with mpl.rc_context(
        {
            "font.family": _fonts(),
            "font.size": 9.5,
            "text.parse_math": False,  # so that "$x$" in a name stays as it is
            "text.usetex": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": GREY,
            "axes.titlesize": 10,
            "axes.formatter.useoffset": False,
            "axes.formatter.use_mathtext": False,
            "figure.titlesize": 11,
            "figure.titleweight": "bold",
            "figure.labelsize": 9.5,
            "legend.frameon": False,
            "svg.fonttype": "none",  # the viewer's own fonts then draw every script
            "svg.hashsalt": "leastwise",  # the same chart then gives the same bytes
        }
    ):
        yield


def panels(
    count: int = 1,
    size: tuple[float, float] = PANEL_INCHES,
    across: int = 3,
    *,
    sharex: bool | Literal["col"] = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with so many panels, each of this width and height, in rows of at most `across`."""
    width, height = size
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Figure((width * across, height * down), layout="constrained")
    grid = figure.subplots(down, across, squeeze=False, sharex=sharex, sharey=sharey)
    axes = list(grid.flat)
    for spare in range(count, len(axes)):
        axes[spare].remove()
        axes[spare - across].tick_params(labelbottom=True)  # now the lowest of its column
    return figure, axes[:count]


def one_panel(size: tuple[float, float] = PANEL_INCHES) -> tuple[Figure, Axes]:
    figure, (panel,) = panels(size=size)
    return figure, panel


def label(name: object, limit: int = 32) -> str:
    """A user's name for something, on one line of at most `limit` characters."""
    return shortened(one_line(str(name)), limit)


def legend_entries(panel: Axes) -> dict[str, Artist]:
    """By its label, one of each sort of mark, however often that sort was drawn."""
    handles, texts = panel.get_legend_handles_labels()
    return dict(zip(texts, handles, strict=True))


def dots(
    panel: Axes,
    x: Floats,
    y: Floats,
    *,
    colour: str = BLUE,
    small: bool = False,
    legend: str | None = None,
    marker: str = "o",
) -> None:
    """Draw a scatter of the rows or, if they are many, of an even share and the extremes."""
    if len(x) > MOST_DOTS:
        shown = _thinned_rows(x, y)
        x = x[shown]
        y = y[shown]
    is_crowded = len(x) >= CROWDED_FROM_DOTS
    size = 2.6 if is_crowded else 4.0
    panel.plot(
        x,
        y,
        marker,
        color=colour,
        markersize=size / 2 if small else size,
        alpha=0.35 if is_crowded else 0.65,
        markeredgewidth=0,
        rasterized=len(x) > MOST_VECTOR_DOTS,
        label=legend,
    )


def _thinned_rows(x: Floats, y: Floats) -> Integers:
    ends = np.r_[:EXTREME_DOTS, -EXTREME_DOTS:0]
    extremes = np.concatenate([np.argsort(x)[ends], np.argsort(y)[ends]])
    evenly_spread = np.linspace(0, len(x) - 1, MOST_DOTS).astype(int)
    return np.union1d(evenly_spread, extremes)


def number_rows(panel: Axes, x: Floats, y: Floats, numbers: Integers | Sequence[str]) -> None:
    """Write the first few rows' numbers beside their dots, where they would not overlap."""
    across = x[:MOST_NUMBERED] / np.ptp(panel.get_xlim())
    up = 2 * y[:MOST_NUMBERED] / np.ptp(panel.get_ylim())  # doubled: a number is wider than tall
    taken: list[Floats] = []
    for row, place in enumerate(np.column_stack([across, up])):
        if all(np.abs(place - other).max() > CLOSEST_NUMBERS for other in taken):
            taken.append(place)
            text = str(numbers[row])
            goes_left = not text.isdigit() and x[row] > np.mean(panel.get_xlim())  # it is long
            panel.annotate(
                text,
                (x[row], y[row]),
                xytext=(-4 if goes_left else 4, 2),
                horizontalalignment="right" if goes_left else "left",
                textcoords="offset points",
                fontsize=SMALL_TEXT,
            )


def trend(panel: Axes, x: Floats, y: Floats, quantile: float | None = None) -> None:
    """Draw the mean of y, or else this quantile, in bins of x that hold equally many rows."""
    # Few rows lie beyond an extreme quantile, so its bins must be larger.
    telling_rows = len(x) if quantile is None else 2 * min(quantile, 1 - quantile) * len(x)
    bin_count = min(MOST_TREND_BINS, int(np.sqrt(telling_rows / 3)))
    if bin_count < FEWEST_TREND_BINS:
        return
    edges = np.unique(np.quantile(x, np.linspace(0, 1, bin_count + 1)[1:-1]))
    bins = np.searchsorted(edges, x)
    rows = np.bincount(bins)
    is_filled = rows > 0
    if quantile is None:
        middles = np.bincount(bins, x)[is_filled] / rows[is_filled]
        heights = np.bincount(bins, y)[is_filled] / rows[is_filled]
    else:
        members = [bins == at for at in np.flatnonzero(is_filled)]
        middles = np.array([np.median(x[in_bin]) for in_bin in members])
        heights = np.array([np.quantile(y[in_bin], quantile) for in_bin in members])
    panel.plot(middles, heights, color=ORANGE, linewidth=1.8)


def logarithmic(axis: XAxis | YAxis) -> None:
    """Give the axis a log scale with plain labels. The usual ones are maths, which is off."""
    if axis.axis_name == "x":
        axis.axes.set_xscale("log")
    else:
        axis.axes.set_yscale("log")

    def minor_label(value: float, _position: object) -> str:
        """The fewer powers of ten are in view, the more of the ticks between them get a label."""
        low, high = sorted(axis.get_view_interval())
        leading_digit = round(value / 10 ** math.floor(math.log10(value)))
        has_room = high < 4 * low or (high < 60 * low and leading_digit in (2, 5))
        return f"{value:g}" if has_room else ""

    axis.set_major_formatter(lambda value, _position: f"{value:g}")
    axis.set_minor_formatter(minor_label)


def date_axis(panel: Axes, most_ticks: int) -> None:
    """Label the horizontal axis with dates, for days since 1970."""
    panel.locator_params(axis="x", nbins=most_ticks)
    panel.xaxis.set_major_formatter(lambda days, _: str(np.datetime64(math.floor(days), "D")))


def render(figure: Figure, kind: str) -> bytes:
    """The figure as the bytes of a "png" or an "svg" file.

    A canvas lays it out and draws it in one go, where `savefig` would first draw it in rehearsal.
    """
    stream = io.BytesIO()
    figure.set_dpi(DOTS_PER_INCH)
    with styled(), _any_weight_of_fallback(), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer draws the text
            FigureCanvasSVG(figure).print_svg(stream, metadata={"Date": None, "Creator": None})
        else:
            FigureCanvasAgg(figure).print_png(stream)
    return stream.getvalue()


@contextmanager
def _any_weight_of_fallback() -> Iterator[None]:
    """A fallback font may have no bold. Its plain letters will do, so matplotlib need not warn."""

    def is_news(record: logging.LogRecord) -> bool:
        return "Failed to find font weight" not in record.getMessage()

    logger = logging.getLogger(font_manager.__name__)
    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


def write_charts(
    charts: Mapping[str, Callable[[], Figure]],
    folder: PathLike,
    kind: str,
    inputs: Sequence[PathLike],
) -> None:
    """Draw each chart into a file of its name, but never over one of the `inputs`."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    for name, draw in charts.items():
        with styled(), replacing(Path(folder, f"{name}.{kind}"), inputs) as draft:
            draft.write_bytes(render(draw(), kind))
