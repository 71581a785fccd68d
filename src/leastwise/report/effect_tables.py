"""The average effects, adjusted means and contrasts that `--effects` and `--contrasts` ask for."""

import re
from collections.abc import Iterator, Sequence

from leastwise.postfit.fitted_statistic import fitted_statistic
from leastwise.report.cells import effect_step, interval_cell, interval_heading
from leastwise.report.document import Charts, Element, Grid, footnote
from leastwise.report.losses import modelled
from leastwise.results import ContrastRow, EstimateRow, Result, Summary
from leastwise.support.wording import figure, joined, p_figure, quoted, t_figure

MOST_BRIEF_ROWS = 30  # of each table in a terminal: about all the pairs of eight levels
EFFECT_CHART = "effect_"  # starts the name of each variable's chart
LONGEST_CHART_NAME = 40  # characters of a variable's name, so that any file system takes it

NamedRow = tuple[str, EstimateRow]


def effect_tables(result: Result, *, full: bool) -> list[Element]:
    """The effects with their charts, and then each category's means and pairs."""
    summary = result.summary
    elements: list[Element] = []
    if summary.effects:
        named: list[NamedRow] = [(_effect_name(row), row) for row in summary.effects]
        elements += _table(summary, "Average effect", named, _effect_note(result), full=full)
        elements.append(Charts(heading="", names=list(effect_chart_names(summary))))
    target = result.encoding.target.name()
    statistic = fitted_statistic(summary.loss)
    each = f"the fitted {statistic}" if summary.loss else "a mean"
    for variable in dict.fromkeys(row.variable for row in summary.contrasts):
        means: list[NamedRow] = [
            (row.level, row) for row in summary.means if row.variable == variable
        ]
        note = f"Each is {each} of {target}."
        if len(result.encoding.variables) > 1:
            note = (
                f"Each is {each} of {target}, with any other number at its mean, and any other "
                "category or two-valued number averaged equally over its levels."
            )
        heading = f"Adjusted {statistic}: {variable}"
        if means:  # a model with absorbed effects has none
            elements += _table(summary, heading, means, note, full=full, with_tests=False)

        pairs: list[NamedRow] = [
            (str(row.contrast), row) for row in summary.contrasts if row.variable == variable
        ]
        note = f"Each is a difference in {_changed(result)}."
        if sum(row.p_value is not None for _, row in pairs) > 1:
            note += " Tukey's method adjusts p and the intervals for the number of pairs."
        elements += _table(summary, f"Contrast: {variable}", pairs, note, full=full)
    return elements


def effect_chart_names(summary: Summary) -> dict[str, str]:
    """The variables whose effects were asked for, each by a name that is fit for a file."""
    names: dict[str, str] = {}
    for variable in dict.fromkeys(row.variable for row in summary.effects):
        name = EFFECT_CHART + re.sub(r"\W+", "_", variable).strip("_")[:LONGEST_CHART_NAME]
        while name.casefold() in map(str.casefold, names):
            name += "_"
        names[name] = variable
    return names


def _effect_name(row: ContrastRow) -> str:
    return f"{row.variable}: {row.contrast}" if row.contrast else row.variable


def _effect_note(result: Result) -> str:
    steps = dict.fromkeys(
        effect_step(result.design, row.variable, is_between_levels=bool(row.contrast))
        for row in result.summary.effects
    )
    changed = _changed(result)
    return (
        f"Each is the change in {changed} {', or '.join(steps)}, averaged over the training rows."
    )


def _changed(result: Result) -> str:
    """What an effect is a change in, on the fitted scale."""
    return modelled(result.summary, result.encoding.target.name())


def _table(
    summary: Summary,
    heading: str,
    rows: Sequence[NamedRow],
    note: str,
    *,
    full: bool,
    with_tests: bool = True,
) -> list[Element]:
    shown = rows if full else rows[:MOST_BRIEF_ROWS]
    table = [{heading: name} | _cells(summary, row, with_tests) for name, row in shown]
    notes = [note, *_reasons(summary, shown)]
    if rest := len(rows) - len(shown):
        notes.append(f"Not shown: {rest:,} more. --full prints everything.")
    return [Grid.of_cells(table), *footnote(notes)]


def _cells(summary: Summary, row: EstimateRow, with_tests: bool) -> dict[str, str]:
    cells = {"Estimate": figure(row.estimate)}
    if not summary.std_errors:
        return cells
    cells["Std. error"] = figure(row.std_error, 3)
    if with_tests:
        cells["t"] = t_figure(row.t_value)
        cells["p"] = p_figure(row.p_value)
    return cells | {interval_heading(summary): interval_cell(row.ci_low, row.ci_high)}


def _reasons(summary: Summary, rows: Sequence[NamedRow]) -> Iterator[str]:
    """Each note once, with the rows that it is about. A fit with no errors has said so already."""
    names: dict[str, list[str]] = {}
    for name, row in rows:
        if row.note and (summary.std_errors or row.estimate is None):
            names.setdefault(row.note, []).append(quoted(name))
    for note, affected in names.items():
        yield f"{joined(affected, 4)}: {note}."
