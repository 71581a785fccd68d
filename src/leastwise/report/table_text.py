"""A description of a table in words and tables."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from leastwise.describe.description import Description
from leastwise.describe.digest import MOST_DISTINCT
from leastwise.report.document import Charts, Element, Grid, Paragraph, remarks
from leastwise.support.wording import counted, figure, joined

STRONG = 0.9


def _overview(table: Description) -> Iterator[Element]:
    counts = Counter(column.kind for column in table.columns.values())
    kinds = joined(
        f"{count} {kind}" if kind in ("text", "unreadable") else counted(count, kind)
        for kind, count in counts.items()
    )
    yield Paragraph(table.label, "title")
    yield Paragraph(
        f"{counted(table.rows, 'row')} and {counted(len(table.columns), 'column')}: {kinds}."
    )


def _answers(table: Description) -> Iterator[Element]:
    gaps = sorted(
        ((column.missing, name) for name, column in table.columns.items() if column.missing),
        reverse=True,
    )
    yield Paragraph(
        joined(f"{name} ({count:,})" for count, name in gaps) + "." if gaps else "Nothing.",
        lead="What is missing?",
    )
    if related := [
        (name, value)
        for name in table.by_relevance(with_categories=False)
        if (value := table.with_target(name)) is not None
    ]:
        yield Paragraph(
            joined((f"{name} ({value:.2f})" for name, value in related[:5])) + ".",
            lead=f"What correlates most with {table.target}?",
        )
    names, strengths = table.correlated, np.abs(np.nan_to_num(np.triu(table.correlations, 1)))
    pairs = [
        (names[a], names[b], table.correlations[a, b])
        for a, b in sorted(np.argwhere(strengths > STRONG), key=lambda at: -strengths[tuple(at)])
    ]
    if alike := [
        f"{a} with {b} ({value:.2f})" for a, b, value in pairs if table.target not in (a, b)
    ]:
        yield Paragraph(joined(alike, 4) + ".", lead="Which columns nearly repeat each other?")


def _columns(table: Description) -> Iterator[Element]:
    numbers, others, shown = [], [], ("mean", "sd", "min", "median", "max")
    for name, column in table.columns.items():
        distinct = (
            f">{MOST_DISTINCT:,}"
            if column.distinct is None and column.kind != "unreadable"
            else figure(column.distinct)
        )
        if column.kind == "number":
            correlation = [
                f"{value:.2f}" if (value := table.with_target(name)) is not None else "–"
            ] * bool(table.target)
            numbers.append(
                [
                    name,
                    figure(column.missing),
                    distinct,
                    *(figure(column.statistics[one]) for one in shown),
                    *correlation,
                ]
            )
            continue
        ends = [
            str(np.datetime64(int(days // 1), "D"))
            for end in ("min", "max")
            if (days := column.statistics.get(end)) is not None
        ]
        frequent = ", ".join(
            f"{level[:20]} ({count:,})" for level, count in list(column.levels.items())[:3]
        )
        others.append(
            [name, column.kind, figure(column.missing), distinct, " to ".join(ends) or frequent]
        )
    if numbers:
        yield Grid(
            [
                "Number",
                "Missing",
                "Distinct",
                "Mean",
                "SD",
                "Min",
                "Median",
                "Max",
                *["r"] * bool(table.target),
            ],
            numbers,
        )
    if others:
        yield Grid(["Column", "Kind", "Missing", "Distinct", "Range, or most frequent"], others)


def brief(table: Description, with_notes: bool) -> list[Element]:
    notes = remarks(table.findings, "note") if with_notes else []
    return [
        *_overview(table),
        *_columns(table),
        *_answers(table),
        *remarks(table.findings, "warning"),
        *notes,
    ]


def page(table: Description) -> list[Element]:
    return [
        *_overview(table),
        *_answers(table),
        *remarks(table.findings, "warning"),
        Paragraph("Columns", "heading"),
        *_columns(table),
        Charts("Relations", ("features", "correlations", "scatter_matrix")),
        Paragraph("What was done to the data", "heading"),
        *(remarks(table.findings, "note") or [Paragraph("Nothing: it was read as it stands.")]),
    ]
