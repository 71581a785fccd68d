"""Documents as HTML: one self-contained file, or a fragment for a notebook. The template escapes all text."""

import base64
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from leastwise import __version__
from leastwise.report.document import Charts, Element, printable

HALF_PAGE_INCHES = 6.0
CAPTIONS = {
    "effects": "The change in the target for one standard deviation of each term, with the others held equal.",
    "shares": "What each term adds to R², averaged over the orders in which terms can be added. They sum to R².",
    "predicted": "A perfect model would put every row on the line.",
    "residuals": "A level band is good. A bend is a missing term, and a funnel is uneven noise.",
    "qq": "Normal noise lies along the line. Ends that peel away are heavy tails or outliers.",
    "leverage": "Rows far to the right have unusual features. Past a dashed line, Cook's distance is over 1.",
    "partial_residuals": "Grey is the fitted slope, and orange the local mean. Where they part, the term is curved.",
    "history": "The error after each epoch.",
    "path": "Slopes enter, from right to left, as the penalty weakens.",
    "error_curve": "The strength is chosen from this curve.",
    "features": "Orange is the local mean, or a level's median.",
    "correlations": "Each is over the rows that have both columns.",
}


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leastwise.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def fragment(blocks: Sequence[Element]) -> str:
    return _template().render(blocks=blocks, whole=False)


def page(blocks: Sequence[Element], charts: Mapping[str, Callable[[], Any]], command: str) -> str:
    from leastwise.report.charts.canvas import render, styled

    pictures = {}
    for name in (
        name
        for block in blocks
        if isinstance(block, Charts)
        for name in block.names
        if name in charts
    ):
        with styled():
            figure = charts[name]()
        pictures[name] = {
            "data": base64.b64encode(render(figure, "svg")).decode(),
            "title": figure.get_suptitle() or figure.axes[0].get_title(),
            "caption": CAPTIONS.get(name, ""),
            "is_wide": figure.get_figwidth() > HALF_PAGE_INCHES,
        }
    return _template().render(
        blocks=blocks, pictures=pictures, command=command, version=__version__, whole=True
    )
