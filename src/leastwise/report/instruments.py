"""The names of a fit's instruments, and the table of its first stages and their tests."""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.design.terms import term_name
from leastwise.diagnostics.instruments import written_set
from leastwise.figures import FirstStage
from leastwise.report.document import Element, Grid, footnote
from leastwise.results import Result, Summary
from leastwise.support.wording import joined, p_figure, percentage, t_figure


def endogenous_names(design: Design) -> str:
    return joined(map(term_name, design.endogenous))


def instrumented_sentence(design: Design) -> str:
    verb = "is" if len(design.endogenous) == 1 else "are"
    return f"{endogenous_names(design)} {verb} instrumented by {joined(design.instruments)}."


def instrument_table(result: Result) -> list[Element]:
    """Each first stage and each test, with what a small p would show. Empty without instruments."""
    summary = result.summary
    if not summary.first_stage:
        return []
    rows = [row for stage in summary.first_stage for row in _stage_rows(stage, summary)]
    tests = summary.instrument_tests
    kinds = {
        "Overidentification": tests.get("overidentification"),
        "Endogeneity": tests.get("endogeneity"),
        "No effect": tests.get("anderson_rubin"),
    }
    for kind, test in kinds.items():
        if test:
            figures = [t_figure(test["statistic"]), p_figure(test["p_value"])]
            rows.append([f"{kind} ({test['name']})", str(test["degrees_of_freedom"]), *figures])
    grid = Grid(header=["Instruments", "df", "Statistic", "p"], rows=rows)
    return [grid, *footnote(_table_notes(summary))]


def _stage_rows(stage: FirstStage, summary: Summary) -> Iterator[list[str]]:
    freedom = stage["degrees_of_freedom"]
    figures = [t_figure(stage["f_value"]), p_figure(stage["p_value"])]
    yield [f"First-stage F: {stage['term']}", str(freedom), *figures]
    if "conditional_f_value" in stage:
        freedom -= len(summary.first_stage) - 1
        p_value = stage.get("conditional_p_value")
        figures = [t_figure(stage["conditional_f_value"]), p_figure(p_value)]
        yield [f"Conditional F: {stage['term']}", str(freedom), *figures]


def _table_notes(summary: Summary) -> Iterator[str]:
    tests = summary.instrument_tests
    if "overidentification" in tests:
        yield "A small p for overidentification shows that the instruments disagree."
    elif tests:
        yield "With no instrument to spare, overidentification cannot be tested."
    if "endogeneity" in tests:
        yield "A small p for endogeneity shows that least squares would differ by more than chance."
    if "confidence_set" in tests:
        yield (
            f"The {percentage(summary.confidence)} Anderson-Rubin set for "
            f"{summary.first_stage[0]['term']} {written_set(tests['confidence_set'])}."
        )
