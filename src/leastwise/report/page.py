"""Documents as HTML: one self-contained file, or a fragment for a notebook.

The template escapes all text.
"""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from leastwise import __version__
from leastwise.report.document import Charts, Element, printable
from leastwise.report.effect_tables import EFFECT_CHART

if TYPE_CHECKING:
    from jinja2 import Template
    from matplotlib.figure import Figure

HALF_PAGE_INCHES = 6.0  # a wider chart gets a row to itself
EFFECT_CAPTION = (
    "The mean of the fitted values if every row had this value, and kept its other values. The "
    "interval is for that mean, not for a row."
)
CAPTIONS = {
    "effects": (
        "Each variable's average slope times its standard deviation, or the change between two "
        "levels, with the others held equal. A lone log(x) goes by the deviation of log(x). A "
        "category of more levels has no direction: its band spans one standard deviation of its "
        "levels' effects, each way."
    ),
    "shares": (
        "A share is what a variable adds to R², averaged over the orders in which variables can be "
        "added, so the shares sum to R². A unique share is what R² loses without the variable. "
        "Where it is much the smaller, other variables carry the same information."
    ),
    "predicted": "A perfect model would put every row on the line.",
    "residuals": "A level band is good. A bend is a missing term, and a funnel is uneven noise.",
    "qq": "Normal noise lies along the line. Ends that peel away are heavy tails or outliers.",
    "leverage": (
        "Rows far to the right have unusual features. "
        "Past a dashed line, Cook's distance is over 1."
    ),
    "partial_residuals": (
        "Grey is the fitted slope, and orange the local mean. Where they part, the term is curved."
    ),
    "history": "The error after each epoch.",
    "path": "Slopes enter, from right to left, as the penalty weakens.",
    "error_curve": "The strength is chosen from this curve.",
    "features": "Orange is the local mean, or a level's median.",
    "correlations": "Each is over the rows that have both columns.",
}


@dataclass(frozen=True, slots=True)
class _Picture:
    """A chart, drawn and ready to embed."""

    base64_svg: str
    title: str
    caption: str
    is_wide: bool


def fragment(elements: Sequence[Element]) -> str:
    """HTML for a notebook's cell."""
    return _template().render(elements=elements, whole=False)


def page(
    elements: Sequence[Element], charts: Mapping[str, Callable[[], "Figure"]], command: str
) -> str:
    """A whole page, with the charts that the document asks for and the command that repeats it."""
    places = [element for element in elements if isinstance(element, Charts)]
    pictures = {
        name: _picture(name, charts[name], place.captions)
        for place in places
        for name in place.names
        if name in charts
    }
    return _template().render(
        elements=elements, pictures=pictures, command=command, version=__version__, whole=True
    )


def _picture(name: str, draw: Callable[[], "Figure"], own_captions: Mapping[str, str]) -> _Picture:
    from leastwise.report.charts.canvas import render, styled

    with styled():
        figure = draw()
    captions = {**CAPTIONS, **own_captions}
    return _Picture(
        base64_svg=base64.b64encode(render(figure, "svg")).decode(),
        title=figure.get_suptitle() or figure.axes[0].get_title(),
        caption=EFFECT_CAPTION if name.startswith(EFFECT_CHART) else captions.get(name, ""),
        is_wide=figure.get_figwidth() > HALF_PAGE_INCHES,
    )


@cache
def _template() -> "Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leastwise.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda element: type(element).__name__
    return environment.get_template("page.html")
