"""The rows that a comparison gains when some of its models have instruments."""

from collections.abc import Iterator

from leastwise.diagnostics.instruments import strength
from leastwise.figures import InstrumentTest
from leastwise.fitting.comparison.records import ComparisonResult
from leastwise.report.comparison.cells import Cell, Row, number_cell
from leastwise.report.instruments import endogenous_names
from leastwise.results import Summary
from leastwise.support.wording import joined, p_figure, t_figure

MOST_INSTRUMENTS = 3  # more names would make a column too wide


def instrument_rows(comparison: ComparisonResult) -> Iterator[Row]:
    """With several endogenous terms, each one's first-stage F is that given the others."""
    designs = [model.result.design for model in comparison.models]
    if not any(design.endogenous for design in designs):
        return
    yield Row("Method", [Cell("2SLS" if one.endogenous else "Least squares") for one in designs])
    yield Row("Instrumented", [Cell(endogenous_names(one)) for one in designs])
    yield Row("Instruments", [Cell(joined(one.instruments, MOST_INSTRUMENTS)) for one in designs])

    summaries = [model.result.summary for model in comparison.models]
    labelled = [_strengths(summary) for summary in summaries]
    for label in dict.fromkeys(label for cells in labelled for label in cells):
        yield Row(label, [cells.get(label, Cell()) for cells in labelled])
    tests = [summary.instrument_tests for summary in summaries]
    yield Row("Overidentification p", [_p_cell(one.get("overidentification")) for one in tests])
    yield Row("Endogeneity p", [_p_cell(one.get("endogeneity")) for one in tests])


def _strengths(summary: Summary) -> dict[str, Cell]:
    """By the label of their row."""
    kind = "Conditional F" if len(summary.first_stage) > 1 else "First-stage F"
    return {
        f"{kind}: {stage['term']}": number_cell(t_figure(strength(stage)))
        for stage in summary.first_stage
    }


def _p_cell(test: InstrumentTest | None) -> Cell:
    return number_cell(p_figure(test["p_value"])) if test else Cell()
