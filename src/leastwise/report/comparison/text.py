"""A comparison for a terminal."""

from leastwise.fitting.comparison.records import ComparisonResult
from leastwise.report.comparison.cells import Cell, aligned
from leastwise.report.comparison.sentences import verdict
from leastwise.report.comparison.table import ModelTable, model_table
from leastwise.report.document import Element, Grid, Paragraph, footnote, remarks


def comparison_text(comparison: ComparisonResult, *, full: bool, with_notes: bool) -> list[Element]:
    table = model_table(comparison, full=full)
    elements: list[Element] = [
        Paragraph(model.result.design.formula, lead=model.name) for model in comparison.models
    ]
    elements += [_grid(table), *footnote(table.notes)]
    if sentence := verdict(comparison):
        elements.append(Paragraph(sentence))
    elements += remarks(comparison.findings, "warning")
    if with_notes:
        elements += remarks(comparison.findings, "note")
    return elements


def _grid(table: ModelTable) -> Grid:
    columns = [
        aligned([Cell(name), *table.column(model)]) for model, name in enumerate(table.names)
    ]
    header, *lines = zip(*columns, strict=True)
    remaining = iter(lines)
    rows: list[list[str]] = []
    for section in table.sections:
        if rows:
            rows.append([""] * (1 + len(header)))
        rows += [[row.label, *next(remaining)] for row in section]
    return Grid(header=["", *header], rows=rows)
