"""Documents in a terminal.

All text reaches rich as `Text`, so brackets in a name are never taken for markup.
"""

import io
import math
import sys
from collections.abc import Iterable
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from leastwise.report.document import (
    COLUMN_GAP,
    WIDEST_PROSE,
    Charts,
    Element,
    Fold,
    Grid,
    Paragraph,
    one_line,
    printable,
)

TEXT_STYLES = {"title": "bold", "heading": "bold", "aside": "dim", "note": "dim"}
PREFIXES = {"warning": ("Warning: ", "yellow"), "note": ("Note: ", "dim")}  # text and style
BULLET = "  - "  # before a detail of an answer


def show(elements: Iterable[Element], stream: IO[str] | None = None) -> None:
    """Print a document, by default to standard output."""
    _print(elements, Console(file=stream or sys.stdout, force_jupyter=False))


def plain_text(elements: Iterable[Element]) -> str:
    """A document as text without colour."""
    stream = io.StringIO()
    console = Console(file=stream, force_jupyter=False, color_system=None, width=WIDEST_PROSE)
    _print(elements, console)
    return stream.getvalue().rstrip("\n")


def _print(elements: Iterable[Element], console: Console) -> None:
    previous: Paragraph | Grid | None = None
    for element in elements:
        match element:
            case Charts() | Fold():
                continue
            case Grid():
                lines = _grid_lines(element, console)
            case Paragraph():
                lines = _paragraph_lines(element, console)
        if previous and _needs_blank_line(previous, element):
            console.print()
        console.print(Text("\n").join(lines), soft_wrap=True)
        previous = element


def _needs_blank_line(above: Paragraph | Grid, below: Paragraph | Grid) -> bool:
    """Tables stand apart, as does each run of paragraphs of one sort."""
    if isinstance(below, Grid):
        return True
    if isinstance(above, Grid):
        return below.style != "aside"  # an aside is the table's footnote
    if _is_of_answers(above) and _is_of_answers(below):
        return False
    starts_or_ends_answers = _is_of_answers(above) or _is_of_answers(below)
    if below.style == "title" or starts_or_ends_answers:
        return True
    return below.style != above.style and above.style != "title"


def _is_of_answers(paragraph: Paragraph) -> bool:
    return bool(paragraph.lead) or paragraph.style == "detail"


def _paragraph_lines(paragraph: Paragraph, console: Console) -> list[Text]:
    text = Text(printable(paragraph.text), TEXT_STYLES.get(paragraph.style, ""))
    if paragraph.style in PREFIXES:
        text = Text.assemble(PREFIXES[paragraph.style], text)
    if paragraph.lead:
        text = Text.assemble((printable(paragraph.lead) + " ", "bold"), text)
    bullet = BULLET if paragraph.style == "detail" else ""
    if not console.is_terminal:  # whole lines can be searched and copied
        return [Text.assemble(bullet, text)]
    width = max(1, min(console.width, WIDEST_PROSE) - len(bullet))
    lines: list[Text] = []
    for line in text.wrap(console, width):
        line.rstrip()
        lines.append(Text.assemble(" " * len(bullet) if lines else bullet, line))
    return lines


def _grid_lines(grid: Grid, console: Console) -> list[Text]:
    """The header and the rows. Columns that a terminal has no room for follow in another block."""
    rows = [[one_line(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = console.width if console.is_terminal else math.inf
    lines: list[Text] = []
    for columns in _blocks(widths, room):
        block_widths = [widths[column] for column in columns]
        header, *body = (_aligned([row[at] for at in columns], block_widths) for row in rows)
        lines += [Text(header, "bold"), *map(Text, body)]
    return lines


def _blocks(widths: list[int], room: float) -> list[list[int]]:
    """The columns of each block. Every block starts with the names, and no figure is cut."""
    if 2 * widths[0] > room:  # repeating such long names would leave little for the figures
        return [list(range(len(widths)))]
    blocks = [[0]]
    for column in range(1, len(widths)):
        taken = sum(widths[at] + len(COLUMN_GAP) for at in blocks[-1])
        if taken + widths[column] > room and len(blocks[-1]) > 1:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _aligned(row: list[str], widths: list[int]) -> str:
    """The name to the left of its column, and each figure to the right of its own."""
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
    name = row[0] + gaps[0]
    figures = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
    return COLUMN_GAP.join([name, *figures]).rstrip()
