"""A comparison of models as text, Markdown, LaTeX, HTML or JSON."""

import json
from pathlib import Path

from leastwise.errors import OptionError
from leastwise.fitting.comparison.records import ComparisonResult
from leastwise.options import ComparisonFormat
from leastwise.report.comparison.html import html_page
from leastwise.report.comparison.latex import latex_table
from leastwise.report.comparison.markdown import markdown_table
from leastwise.report.comparison.record import comparison_record
from leastwise.report.comparison.table import paper_table
from leastwise.report.comparison.text import comparison_text
from leastwise.report.terminal import plain_text
from leastwise.support.files import PathLike

EXTENSIONS: dict[str, ComparisonFormat] = {
    ".txt": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
    ".json": "json",
}


def format_of(output: PathLike, asked: ComparisonFormat | None) -> ComparisonFormat:
    """The format that was asked for, or else that of the file's extension."""
    found = asked or EXTENSIONS.get(Path(output).suffix.lower())
    if found is None:
        raise OptionError(
            f"The extension of {output} names no format of a table. "
            "Use .txt, .md, .tex, .html or .json, or give --format."
        )
    return found


def written(result: ComparisonResult, format: ComparisonFormat, *, full: bool) -> str:
    """The whole of a file in this format."""
    match format:
        case "text":
            text = plain_text(comparison_text(result, full=full, with_notes=True))
        case "markdown":
            text = markdown_table(paper_table(result, full=full))
        case "latex":
            text = latex_table(paper_table(result, full=full))
        case "html":
            text = html_page(paper_table(result, full=full))
        case "json":
            text = json.dumps(comparison_record(result), indent=2, allow_nan=False)
    return f"{text}\n"
