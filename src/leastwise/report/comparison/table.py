"""A comparison as one table of cells, which every format then writes in its own way."""

from typing import NamedTuple

from leastwise.findings import ABOUT_INSTRUMENTS, DYNAMIC_BIAS
from leastwise.fitting.comparison.records import ComparisonResult
from leastwise.report.comparison.cells import Cell, Row
from leastwise.report.comparison.coefficients import coefficient_rows
from leastwise.report.comparison.losses import loss_heading
from leastwise.report.comparison.sentences import table_notes, verdict
from leastwise.report.comparison.statistics import statistic_rows

CAUTIONS = ("not_converged", "tuned", DYNAMIC_BIAS, *ABOUT_INSTRUMENTS)  # kinds of finding


class ModelTable(NamedTuple):
    names: list[str]
    targets: list[str]
    sections: list[list[Row]]  # coefficients, any folded terms, and statistics
    notes: list[str]  # sentences

    def column(self, model: int) -> list[Cell]:
        return [row.cells[model] for section in self.sections for row in section]


def model_table(comparison: ComparisonResult, *, full: bool) -> ModelTable:
    results = [model.result for model in comparison.models]
    coefficients = coefficient_rows(results, full=full)
    notes = list(table_notes(comparison, coefficients.shown))
    if coefficients.folded:
        notes.append("Yes marks a model that has a coefficient for each level of a term.")
    sections = [
        loss_heading(comparison),
        coefficients.rows,
        coefficients.folded,
        statistic_rows(comparison),
    ]
    return ModelTable(
        names=[model.name for model in comparison.models],
        targets=[result.encoding.target.name() for result in results],
        sections=[section for section in sections if section],
        notes=notes,
    )


def paper_table(comparison: ComparisonResult, *, full: bool) -> ModelTable:
    """For a table that must stand alone: its notes also say what could not be compared."""
    table = model_table(comparison, full=full)
    cautions = [
        finding.message
        for finding in comparison.findings
        if finding.kind.startswith("different_") or finding.kind in CAUTIONS
    ]
    return table._replace(notes=[*table.notes, *cautions, *filter(None, [verdict(comparison)])])
