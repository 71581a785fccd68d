"""Documents in a terminal. All text goes in as `Text`, so brackets in a name are never taken for markup."""

import io
import sys
from collections.abc import Iterable
from typing import IO, Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from leastwise.report.document import Charts, Element, Grid, Paragraph, printable

STYLES = {"title": "bold", "heading": "bold", "aside": "dim", "note": "dim"}
WIDEST_PROSE = 100


def show(blocks: Iterable[Element], stream: IO[str] | None = None, **console_options: Any) -> None:
    console = Console(file=stream or sys.stdout, force_jupyter=False, **console_options)
    previous: Paragraph | Grid | None = None
    for block in (block for block in blocks if not isinstance(block, Charts)):
        if previous and _starts_section(previous, block):
            console.print()
        lines = _grid_lines(block) if isinstance(block, Grid) else _paragraph_lines(block, console)
        console.print(Text("\n").join(lines), soft_wrap=True)
        previous = block


def plain_text(blocks: Iterable[Element]) -> str:
    stream = io.StringIO()
    show(blocks, stream, color_system=None, width=WIDEST_PROSE)
    return stream.getvalue().rstrip("\n")


def _starts_section(previous: Paragraph | Grid, block: Paragraph | Grid) -> bool:
    if isinstance(block, Grid) or isinstance(previous, Grid):
        return not (isinstance(block, Paragraph) and block.style == "aside")
    if block.style == "title" or bool(block.lead) != bool(previous.lead):
        return True
    return block.style != previous.style and previous.style != "title"


def _paragraph_lines(paragraph: Paragraph, console: Console) -> list[Text]:
    text = Text(printable(paragraph.text), STYLES.get(paragraph.style, ""))
    if paragraph.style in ("warning", "note"):
        text = Text.assemble(
            (
                f"{paragraph.style.capitalize()}: ",
                "yellow" if paragraph.style == "warning" else "dim",
            ),
            text,
        )
    if paragraph.lead:
        text = Text.assemble((printable(paragraph.lead) + " ", "bold"), text)
    if not console.is_terminal:  # whole lines can be searched and copied
        return [text]
    lines = list(text.wrap(console, min(console.width, WIDEST_PROSE)))
    for line in lines:
        line.rstrip()
    return lines


def _grid_lines(grid: Grid) -> list[Text]:
    """Figures are never cut or wrapped, however narrow the terminal."""
    rows = [
        [printable(cell).replace("\n", " ") for cell in row] for row in (grid.header, *grid.rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def line(row: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join(
            [row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]
        ).rstrip()

    return [Text(line(rows[0]), "bold"), *(Text(line(row)) for row in rows[1:])]
