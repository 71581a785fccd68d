"""A fit's tables, each with its footnote: coefficients, whole terms, and errors."""

from collections.abc import Iterator, Sequence

from leastwise.design.model_matrix import INTERCEPT, Design
from leastwise.design.terms import Term, columns_of
from leastwise.figures import Statistics
from leastwise.findings import NO_ERRORS
from leastwise.report.cells import (
    interval_cell,
    interval_heading,
    set_name,
    share_cells,
    share_notes,
)
from leastwise.report.document import Element, Grid, footnote
from leastwise.report.kinds import wording_of
from leastwise.results import CoefficientRow, Result, Summary
from leastwise.support.wording import counted, figure, joined, p_figure, t_figure


def coefficient_table(
    result: Result, shown: Sequence[CoefficientRow], *, with_shares: bool = False
) -> list[Element]:
    """These estimates, with their tests and intervals if the model has standard errors.

    `with_shares` is for a model in which each slope is a variable, whose shares go beside it.
    """
    summary = result.summary
    if not shown:
        return []
    table = [_coefficient_cells(summary, row) for row in shown]
    notes = [*method_notes(result), *_coefficient_notes(result.design, shown)]
    if summary.has_weak_instruments:
        notes.append("With weak instruments, these tests and intervals are not safe.")
    if with_shares:
        variables = dict(zip(result.design.names, summary.variables, strict=True))
        for cells, row in zip(table, shown, strict=True):
            cells |= share_cells(summary, variables.get(row.term))
        notes += share_notes(result)
    return [Grid.of_cells(table), *footnote(notes)]


def _coefficient_cells(summary: Summary, row: CoefficientRow) -> dict[str, str]:
    """By the heading of their column."""
    cells = {"Term": row.term, "Estimate": figure(row.estimate)}
    if not summary.std_errors:
        return cells | {"Standardised": figure(row.standardised)}
    return cells | {
        "Per SD": "" if row.term == INTERCEPT else figure(row.standardised),
        "Std. error": figure(row.std_error, 3),
        "t": t_figure(row.t_value),
        "p": p_figure(row.p_value),
        interval_heading(summary): interval_cell(row.ci_low, row.ci_high),
    }


def method_notes(result: Result) -> Iterator[str]:
    """What holds for every figure of the tables, whether or not the coefficients are shown."""
    yield from _standard_error_notes(result.summary)
    penalty = result.summary.penalty
    if penalty and (penalty["l1_ratio"] or penalty["positive"]):
        slopes = counted(len(result.design.matrix_columns), "slope")
        verb = "is" if penalty["nonzero"] == 1 else "are"
        yield f"{penalty['nonzero']:,} of {slopes} {verb} nonzero."
    yield from _box_cox_notes(result.design)


def _standard_error_notes(summary: Summary) -> Iterator[str]:
    statistics = summary.statistics
    degrees = statistics.get("degrees_of_freedom")
    if not (summary.std_errors and degrees) or summary.has_finding(NO_ERRORS):
        return
    freedom = f"{degrees:,.10g} degrees of freedom"
    after_clusters = ""
    if statistics.get("adjusted_tests"):
        freedom = "adjusted degrees of freedom"
        after_clusters = f", {freedom}"
    lags = counted(statistics.get("lags", 0), "lag")
    match summary.std_errors:
        case "cluster":
            yield f"Standard errors: clustered{_clusters(statistics)}{after_clusters}."
        case "cr3":
            clusters = _clusters(statistics)
            yield f"Standard errors: cluster jackknife (CR3){clusters}{after_clusters}."
        case "driscoll-kraay":
            time = statistics.get("time_column")
            yield f"Standard errors: Driscoll-Kraay, with {lags} of {time}."
        case "hac":
            yield f"Standard errors: HAC with {lags}, {freedom}."
        case "hc0" | "hc1" as kind if summary.loss and "quantile" in summary.loss:
            yield f"Standard errors: kernel sandwich ({kind.upper()}), {freedom}."
        case kind:
            yield f"Standard errors: {kind.replace('hc', 'HC')}, {freedom}."


def _clusters(statistics: Statistics) -> str:
    """Such as " by firm and year, in 40 and 8 clusters". An older saved model has no columns."""
    ways = statistics.get("clustered_by")
    if not ways:
        return f", in {figure(statistics.get('clusters'))} clusters"
    return f" by {joined(ways)}, in {joined(f'{count:,}' for count in ways.values())} clusters"


def _coefficient_notes(design: Design, shown: Sequence[CoefficientRow]) -> Iterator[str]:
    """What a reader needs to interpret these coefficients: their baselines, and dates' units."""
    if baselines := shown_baselines(design, shown):
        phrases = (f"{column} = {level}" for column, level in baselines.items())
        yield f"Baselines: {', '.join(phrases)}."
    yield from date_notes(design, shown)


def shown_baselines(design: Design, shown: Sequence[CoefficientRow]) -> dict[str, str]:
    """The levels that these coefficients are measured from, by category."""
    names = set(design.names)
    used = {
        column
        for term in _terms_behind(design, shown)
        for column in design.encoding.categories(term)
    }
    return {
        column: level
        for column, level in design.baselines.items()
        if column in used and f"{column}[{level}]" not in names
    }


def date_notes(design: Design, shown: Sequence[CoefficientRow]) -> Iterator[str]:
    used = {column for term in _terms_behind(design, shown) for column in columns_of(term)}
    dates = [
        column
        for column, column_type in design.column_types.items()
        if column in used and column_type.kind == "date"
    ]
    if dates:
        yield f"{', '.join(dates)}: per day, counted from 1970-01-01."


def _terms_behind(design: Design, shown: Sequence[CoefficientRow]) -> list[Term]:
    shown_names = {row.term for row in shown}
    return [
        term
        for term, members in zip(design.encoding.terms, design.members, strict=True)
        if any(design.names[at] in shown_names for at in members)
    ]


def _box_cox_notes(design: Design) -> Iterator[str]:
    features = [factor for term in design.encoding.terms for factor in term]
    lambdas = {
        chain.column if chain.is_simple else chain.up_to(at).expression(): step.argument
        for factor in [design.encoding.target, *features]
        for chain in factor.chains()
        for at, step in enumerate(chain.steps)
        if step.fitted
    }
    for column, power in lambdas.items():
        yield f"Box-Cox lambda for {column}: {figure(power)}."


def term_table(summary: Summary) -> list[Element]:
    """A test of each term, with a category counting as one."""
    if not summary.terms:
        return []
    rows = [
        [term.term, str(term.degrees_of_freedom), t_figure(term.f_value), p_figure(term.p_value)]
        for term in summary.terms
    ]
    grid = Grid(header=["Whole term", "df", "F", "p"], rows=rows)
    note = "Type II tests: each term after all the others, except the products that contain it."
    return [grid, *footnote([note])]


def error_table(result: Result) -> list[Element]:
    """The error on the training rows, and on each set that was held out."""
    wording = wording_of(result)
    table = []
    for name, metrics in result.summary.metrics.items():
        cells = {"Error": set_name(name, metrics), "Rows": figure(metrics["rows"])}
        table.append(cells | wording.error_cells(metrics))
    return [Grid.of_cells(table), *footnote(wording.error_notes())]


def statistics_line(result: Result) -> list[Element]:
    """The figures of a fit as a whole that are known, as a footnote."""
    figures = wording_of(result).overall_figures()
    known = [f"{name} {figure(value)}" for name, value in figures.items() if value is not None]
    if not known:
        return []
    target = result.encoding.target
    opening = f"For {target.name()}" if target.is_transformed else "Overall"
    return footnote([f"{opening}: {', '.join(known)}."])
