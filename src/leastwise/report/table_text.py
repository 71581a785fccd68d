"""A description of a table as a document: a brief one for the terminal, and a whole page."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from leastwise.describe.description import Column, Description
from leastwise.describe.digest import MOST_DISTINCT
from leastwise.report.document import Charts, Element, Grid, Paragraph, remarks
from leastwise.support.wording import UNDEFINED, counted, figure, joined

STRONG_CORRELATION = 0.9  # above it, two columns nearly repeat each other
UNCOUNTABLE_KINDS = ("text", "unreadable")  # "2 text", but "2 numbers"
STATISTICS = {"mean": "Mean", "sd": "SD", "min": "Min", "median": "Median", "max": "Max"}

# So that an answer, or a row of a table, fits on about one line.
MOST_CORRELATES = 5
MOST_REPEATS = 4
MOST_LEVELS = 3
LONGEST_LEVEL = 20


def brief(table: Description, with_notes: bool) -> list[Element]:
    """What the terminal and a notebook show."""
    notes = remarks(table.findings, "note") if with_notes else []
    return [
        *_overview(table),
        *_column_tables(table),
        *_answers(table),
        *remarks(table.findings, "warning"),
        *notes,
    ]


def page(table: Description) -> list[Element]:
    """The answers first, then the columns and their charts, then what was done to the data."""
    notes = remarks(table.findings, "note") or [Paragraph("Nothing: it was read as it stands.")]
    return [
        *_overview(table),
        *_answers(table),
        *remarks(table.findings, "warning"),
        Paragraph("Columns", "heading"),
        *_column_tables(table),
        Charts(heading="Relations", names=("features", "correlations", "scatter_matrix")),
        Paragraph("What was done to the data", "heading"),
        *notes,
    ]


def _overview(table: Description) -> Iterator[Paragraph]:
    counts = Counter(column.kind for column in table.columns.values())
    kinds = joined(
        f"{count} {kind}" if kind in UNCOUNTABLE_KINDS else counted(count, kind)
        for kind, count in counts.items()
    )
    size = f"{counted(table.rows, 'row')} and {counted(len(table.columns), 'column')}"
    yield Paragraph(table.label, "title")
    yield Paragraph(f"{size}: {kinds}.")
    if table.where:
        yield Paragraph(f"These are the rows where {table.where}.")


def _answers(table: Description) -> Iterator[Paragraph]:
    missing = joined(_missing_counts(table)) or "Nothing"
    yield Paragraph(f"{missing}.", lead="What is missing?")

    if correlates := _correlates_of_target(table):
        question = f"What correlates most with {table.target}?"
        yield Paragraph(f"{joined(correlates[:MOST_CORRELATES])}.", lead=question)

    if repeats := _near_repeats(table):
        question = "Which columns nearly repeat each other?"
        yield Paragraph(f"{joined(repeats, MOST_REPEATS)}.", lead=question)


def _missing_counts(table: Description) -> list[str]:
    """Each column that has gaps, the one with most first."""
    gaps = [(column.missing, name) for name, column in table.columns.items() if column.missing]
    return [f"{name} ({count:,})" for count, name in sorted(gaps, reverse=True)]


def _correlates_of_target(table: Description) -> list[str]:
    """Each column that has a correlation with the target, the strongest first."""
    correlates = []
    for name in table.by_relevance(with_categories=False):
        correlation = table.with_target(name)
        if correlation is not None:
            correlates.append(f"{name} ({correlation:.2f})")
    return correlates


def _near_repeats(table: Description) -> list[str]:
    """Each strongly correlated pair of columns other than the target, the strongest first."""
    strengths = np.abs(np.nan_to_num(np.triu(table.correlations, 1)))
    pairs = np.argwhere(strengths > STRONG_CORRELATION)
    repeats = []
    for row, column in sorted(pairs, key=lambda pair: -strengths[tuple(pair)]):
        first = table.correlated[row]
        second = table.correlated[column]
        if table.target not in (first, second):
            repeats.append(f"{first} with {second} ({table.correlations[row, column]:.2f})")
    return repeats


def _column_tables(table: Description) -> Iterator[Grid]:
    """One table for the numeric columns, and one for the others."""
    numbers = [name for name, column in table.columns.items() if column.kind == "number"]
    if numbers:
        header = ["Number", "Missing", "Distinct", *STATISTICS.values()]
        if table.target:
            header.append("r")
        yield Grid(header=header, rows=[_number_cells(table, name) for name in numbers])

    others = [
        [name, column.kind, figure(column.missing), _distinct(column), _typical_values(column)]
        for name, column in table.columns.items()
        if column.kind != "number"
    ]
    if others:
        header = ["Column", "Kind", "Missing", "Distinct", "Range, or most frequent"]
        yield Grid(header=header, rows=others)


def _number_cells(table: Description, name: str) -> list[str]:
    column = table.columns[name]
    cells = [name, figure(column.missing), _distinct(column)]
    cells += [figure(column.statistics[statistic]) for statistic in STATISTICS]
    if table.target:
        correlation = table.with_target(name)
        cells.append(UNDEFINED if correlation is None else f"{correlation:.2f}")
    return cells


def _distinct(column: Column) -> str:
    is_past_the_limit = column.distinct is None and column.kind != "unreadable"
    return f">{MOST_DISTINCT:,}" if is_past_the_limit else figure(column.distinct)


def _typical_values(column: Column) -> str:
    """The first and last of a column of dates, or the most frequent levels of any other."""
    ends = [column.statistics.get("min"), column.statistics.get("max")]
    dates = [str(np.datetime64(int(days // 1), "D")) for days in ends if days is not None]
    if dates:
        return " to ".join(dates)
    frequent = list(column.levels.items())[:MOST_LEVELS]
    return ", ".join(f"{level[:LONGEST_LEVEL]} ({count:,})" for level, count in frequent)
