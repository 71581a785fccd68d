"""Differences in differences: what a product says when the effects absorb each of its variables.

Neither variable then has an effect of its own. What is left is how the gap between the values of
one changes with the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

from leastwise.design.terms import Factor, Term, columns_of
from leastwise.report.cells import interval_cell, interval_heading
from leastwise.report.quantities import TargetScale
from leastwise.results import CoefficientRow, Result
from leastwise.support.wording import figure, joined, p_phrase

MOST_LEVELS_LISTED = 12  # with more, only the lowest and the highest are named


class _Sides(NamedTuple):
    """A factor's values, each as a condition such as "year = 2020"."""

    name: str
    baseline: str
    others: list[str]  # in the order of their coefficients


class _Change(NamedTuple):
    """Of the gap, from the baseline to one period."""

    size: float
    text: str  # such as "+1.20 at 2020"


def gap_sentences(result: Result) -> Iterator[str]:
    """For each product that has estimates, and whose variables are all absorbed."""
    summary = result.summary
    design = result.design
    absorbed = {name for name, shape in summary.shapes.items() if shape.obstacle == "absorbed"}
    if not absorbed or summary.has_weak_instruments or summary.has_finding("trending"):
        return
    for at, term in enumerate(design.encoding.terms):
        rows = [summary.coefficients[member] for member in design.members[at]]
        has_intervals = bool(rows) and all(row.ci_low is not None for row in rows)
        if has_intervals and absorbed.issuperset(columns_of(term)):
            yield from _of_product(result, at, rows)


def _of_product(result: Result, at: int, rows: list[CoefficientRow]) -> Iterator[str]:
    pair = _groups_and_periods(result, at, len(rows))
    if pair is None:
        if len(rows) == 1:
            (row,) = rows
            limits = interval_cell(row.ci_low, row.ci_high)
            interval = f"{interval_heading(result.summary)} {limits}"
            yield f"{row.term} has a slope of {figure(row.estimate, 3)} ({interval})."
        return
    groups, periods = pair
    largest = max(abs(limit or 0.0) for row in rows for limit in (row.ci_low, row.ci_high))
    scale = TargetScale.of(result.encoding.target, largest)
    subject = f"Relative to {groups.baseline}, {scale.name} at {groups.others[0]}"
    if len(rows) == 1:
        yield f"{subject} {_one_change(result, rows[0], periods, scale)}"
    else:
        yield f"{subject} {_many_changes(result, at, rows, periods, scale)}"


def _one_change(result: Result, row: CoefficientRow, periods: _Sides, scale: TargetScale) -> str:
    assert row.estimate is not None
    assert row.ci_low is not None
    assert row.ci_high is not None
    interval = f"{interval_heading(result.summary)} {scale.between(row.ci_low, row.ci_high)}"
    if row.ci_low < 0 < row.ci_high:
        return f"shows no clear change from {periods.baseline} to {periods.others[0]} ({interval})."
    change = scale.compared(row.estimate)
    return f"is {change} at {periods.others[0]} than at {periods.baseline} ({interval})."


def _many_changes(
    result: Result, at: int, rows: list[CoefficientRow], periods: _Sides, scale: TargetScale
) -> str:
    summary = result.summary
    name = result.design.term_names[at]
    p_value = next((row.p_value for row in summary.terms if row.term == name), None)
    if p_value is None:
        verdict = f"cannot be tested for a change with {periods.name}."
    elif summary.is_significant(p_value):
        verdict = f"changes with {periods.name} ({p_phrase(p_value)})."
    else:
        return f"shows no clear change with {periods.name} ({p_phrase(p_value)})."
    changes = []
    for row, condition in zip(rows, periods.others, strict=True):
        size = row.estimate or 0.0
        period = condition.removeprefix(f"{periods.name} = ")
        changes.append(_Change(size=size, text=f"{scale.signed(size)} at {period}"))
    opening = f"{verdict} Measured from {periods.baseline}, the change"
    if len(changes) > MOST_LEVELS_LISTED:
        return f"{opening} ranges from {min(changes).text} to {max(changes).text}."
    return f"{opening} is {joined([change.text for change in changes], MOST_LEVELS_LISTED)}."


def _groups_and_periods(result: Result, at: int, coefficients: int) -> tuple[_Sides, _Sides] | None:
    """The two factors of a product, a two-valued one first, if its coefficients are their gaps."""
    term = result.encoding.terms[at]
    if len(term) != 2 or _is_only_a_part(result, term):
        return None
    sides = [found for factor in term if (found := _sides(result, factor))]
    if len(sides) != 2:
        return None
    groups, periods = sorted(sides, key=lambda one: len(one.others))
    is_complete = len(groups.others) == 1 and len(periods.others) == coefficients
    return (groups, periods) if is_complete else None


def _is_only_a_part(result: Result, term: Term) -> bool:
    """Whether another estimated term uses both variables, so that this is only part of the gap."""
    design = result.design
    table = result.summary.coefficients
    return any(
        other != term
        and set(columns_of(other)) >= set(columns_of(term))
        and any(table[member].estimate is not None for member in members)
        for other, members in zip(design.encoding.terms, design.members, strict=True)
    )


def _sides(result: Result, factor: Factor) -> _Sides | None:
    """Of a category, or of a number that is always 0 or 1."""
    name = factor.column
    if result.encoding.is_category(factor):
        baseline = result.design.baselines[name]
        others = [
            f"{name} = {level}" for level in result.encoding.levels[name] if level != baseline
        ]
        return _Sides(name=name, baseline=f"{name} = {baseline}", others=others)
    if factor == Factor(name) and result.summary.shapes[name].is_binary:
        return _Sides(name=name, baseline=f"{name} = 0", others=[f"{name} = 1"])
    return None
