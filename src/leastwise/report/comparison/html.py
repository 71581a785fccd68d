"""A table of models in HTML, ruled as booktabs would rule it."""

from html import escape

from leastwise.report.comparison.cells import Cell, Row
from leastwise.report.comparison.table import ModelTable
from leastwise.report.document import one_line

STAR_WIDTH = 0.8  # of a digit's

STYLE = """<style>
table.leastwise-models { border-collapse: collapse; font-variant-numeric: tabular-nums; }
.leastwise-models th, .leastwise-models td {
  padding: 0.1em 0.7em; font-weight: normal; text-align: center; white-space: nowrap;
}
.leastwise-models tbody th { text-align: left; }
.leastwise-models thead { border-top: 2px solid; }
.leastwise-models tbody { border-top: 1px solid; }
.leastwise-models tfoot { border-top: 2px solid; }
.leastwise-models tfoot td {
  max-width: 0; padding-top: 0.5em; font-size: 0.85em; text-align: left; white-space: normal;
}
.leastwise-models td span { display: inline-block; text-align: right; }
.leastwise-models td span + span { text-align: left; }
.leastwise-models sup { line-height: 0; }
</style>"""


def html_page(table: ModelTable) -> str:
    """A whole page, which declares its encoding."""
    head = '<head><meta charset="utf-8"><title>Models compared</title></head>'
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n{head}\n<body>\n{html_table(table)}\n</body>\n</html>'
    )


def html_table(table: ModelTable) -> str:
    widths = [_widths(table.column(model)) for model in range(len(table.names))]
    lines = [STYLE, '<table class="leastwise-models">', "<thead>"]
    for headings in (table.names, table.targets):
        cells = "".join(f'<th scope="col">{_escaped(heading)}</th>' for heading in headings)
        lines.append(f"<tr><td></td>{cells}</tr>")
    lines.append("</thead>")
    for section in table.sections:
        lines += ["<tbody>", *(_row(row, widths) for row in section), "</tbody>"]
    notes = f'<td colspan="{1 + len(table.names)}">{_escaped(" ".join(table.notes))}</td>'
    return "\n".join([*lines, f"<tfoot><tr>{notes}</tr></tfoot>", "</table>"])


def _widths(cells: list[Cell]) -> tuple[float, float]:
    """The room that a column's numbers need before the decimal point, and from it on."""
    numbers = [cell for cell in cells if cell.is_number]
    before = max((len(cell.whole) for cell in numbers), default=0)
    after = max((len(cell.fraction) + STAR_WIDTH * len(cell.stars) for cell in numbers), default=0)
    return before, after


def _row(row: Row, widths: list[tuple[float, float]]) -> str:
    cells = "".join(_cell(cell, *room) for cell, room in zip(row.cells, widths, strict=True))
    return f'<tr><th scope="row">{_escaped(row.label)}</th>{cells}</tr>'


def _cell(cell: Cell, before: float, after: float) -> str:
    if not cell.is_number:
        return f"<td>{_escaped(cell.text)}</td>"
    whole = _escaped(cell.whole).replace("-", "−")
    stars = f"<sup>{cell.stars}</sup>" if cell.stars else ""
    return (
        f'<td><span style="min-width:{before:g}ch">{whole}</span>'
        f'<span style="min-width:{after:g}ch">{cell.fraction}{stars}</span></td>'
    )


def _escaped(text: str) -> str:
    return escape(one_line(text))
