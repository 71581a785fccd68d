"""What every chart shares: its look, and how users' names are kept as text."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

from leastwise.errors import FileError
from leastwise.report.document import printable
from leastwise.support.files import PathLike, replacing

BLUE, ORANGE, GREY, RED = "#2166ac", "#e08214", "#6b6b6b", "#b2182b"
MOST_DOTS = 2000
# For scripts that matplotlib's own font lacks. Those that are installed are used.
WIDE_FONTS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans", "WenQuanYi Micro Hei", "Droid Sans Fallback",
    "Arial Unicode MS", "PingFang SC", "Hiragino Sans", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI",
)  # fmt: skip


@cache
def _style() -> Any:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)],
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
        "svg.hashsalt": "leastwise",
    }


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_style()):
        yield


def panels(
    count: int = 1, size: tuple[float, float] | None = None, across: int = 3, **sharing: Any
) -> tuple[Figure, list[Any]]:
    """A figure with so many panels, each of this size."""
    across, size = min(across, count), size or (5.4, 3.6)
    down = math.ceil(count / across)
    figure = Figure((size[0] * across, size[1] * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **sharing).flat)
    for at in range(count, len(axes)):
        axes[at].remove()
        axes[at - across].tick_params(labelbottom=True)
    return figure, axes[:count]


def label(name: object, limit: int = 32) -> str:
    text = printable(str(name)).replace("\n", " ")
    return text if len(text) <= limit else text[: limit - 1] + "…"


def dots(panel: Any, x: Any, y: Any, colour: str = BLUE, small: bool = False, **more: Any) -> None:
    """Of many rows, an even share and the extremes, drawn as one picture so that files stay small."""
    if len(x) > MOST_DOTS:
        extremes = np.concatenate([np.argsort(values)[np.r_[:20, -20:0]] for values in (x, y)])
        shown = np.union1d(np.linspace(0, len(x) - 1, MOST_DOTS).astype(int), extremes)
        x, y = x[shown], y[shown]
    size, opacity = (4, 0.65) if len(x) < 500 else (2.6, 0.35)
    panel.plot(
        x,
        y,
        "o",
        color=colour,
        markersize=size / (1 + small),
        alpha=opacity,
        markeredgewidth=0,
        rasterized=len(x) > 300,
        **more,
    )


def trend(panel: Any, x: Any, y: Any) -> None:
    """The mean of y in bins of x that hold equally many rows."""
    if (count := min(20, int(np.sqrt(len(x) / 3)))) >= 3:
        bins = np.searchsorted(np.unique(np.quantile(x, np.linspace(0, 1, count + 1)[1:-1])), x)
        rows = np.bincount(bins)
        panel.plot(
            *(np.bincount(bins, values)[rows > 0] / rows[rows > 0] for values in (x, y)),
            color=ORANGE,
            linewidth=1.8,
        )


def logarithmic(axis: Any) -> None:
    """A log scale with plain labels. The usual ones are maths, which is switched off."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})

    def minor(value: float, _: object) -> str:
        low, high = sorted(axis.get_view_interval())
        leading = round(value / 10 ** math.floor(math.log10(value)))
        return f"{value:g}" if high < 4 * low or (high < 60 * low and leading in (2, 5)) else ""

    axis.set_major_formatter(lambda value, _: f"{value:g}")
    axis.set_minor_formatter(minor)


def render(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    with styled(), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            stream,
            format=kind,
            dpi=130,
            metadata={"Date": None, "Creator": None} if kind == "svg" else None,
        )
    return stream.getvalue()


def write_charts(
    charts: Mapping[str, Callable[[], Figure]], folder: PathLike, kind: str, inputs: Any
) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    for name, draw in charts.items():
        with styled(), replacing(Path(folder, f"{name}.{kind}"), inputs) as draft:
            draft.write_bytes(render(draw(), kind))
