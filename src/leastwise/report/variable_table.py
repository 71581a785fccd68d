"""The table of variables, with its footnote."""

from collections.abc import Iterator, Sequence

from leastwise.design.jumps import has_slope
from leastwise.design.terms import Step
from leastwise.design.variable_uses import uses
from leastwise.report.cells import (
    effect_step,
    interval_cell,
    interval_heading,
    share_cells,
    share_notes,
)
from leastwise.report.document import Element, Grid, footnote
from leastwise.report.losses import modelled
from leastwise.report.quantities import comparison
from leastwise.results import Result, VariableRow
from leastwise.support.wording import counted, figure, p_figure, t_figure

Cells = dict[str, str]  # of one row, by the heading of their column


def variable_table(
    result: Result, rows: Sequence[VariableRow], *, with_effects: bool = True
) -> list[Element]:
    """Each variable's joint test, effect, direction and share of R², as far as the fit has them."""
    if not rows:
        return []
    with_effects = with_effects and any(row.effect is not None for row in rows)
    table = [_cells(result, row, with_effects) for row in rows]
    return [Grid.of_cells(table), *footnote(_notes(result, rows, with_effects))]


def variable_label(row: VariableRow) -> str:
    """Its name and, for two levels, which is set against which."""
    if row.level is None:
        return row.variable
    return f"{row.variable}: {row.level} vs {row.compared_with}"


def many_levels(result: Result, row: VariableRow) -> int:
    """The levels of a category that has too many for a single effect. Otherwise zero."""
    count = len(result.encoding.levels.get(row.variable, ()))
    return count if count > 2 else 0


def _cells(result: Result, row: VariableRow, with_effects: bool) -> Cells:
    summary = result.summary
    cells = {"Variable": variable_label(row)}
    if summary.std_errors:
        cells["df"] = figure(row.degrees_of_freedom)
        cells["F"] = t_figure(row.f_value)
        cells["p"] = p_figure(row.p_value)
    if with_effects:
        cells |= _effect_cells(result, row)
    cells["Direction"] = row.direction
    if summary.std_errors:
        return cells | share_cells(summary, row)
    return cells | {"Size": figure(summary.shapes[row.variable].size)}


def _effect_cells(result: Result, row: VariableRow) -> Cells:
    levels = many_levels(result, row)
    cells = {"Effect": counted(levels, "level") if levels else figure(row.effect)}
    if result.summary.std_errors:
        interval = "" if levels else interval_cell(row.effect_low, row.effect_high)
        cells[interval_heading(result.summary)] = interval
    return cells


def _notes(result: Result, rows: Sequence[VariableRow], with_effects: bool) -> Iterator[str]:
    summary = result.summary
    encoding = result.encoding
    if summary.std_errors and any(len(encoding.variables[row.variable]) > 1 for row in rows):
        yield "F tests all of a variable's terms together."
    if summary.has_weak_instruments:
        yield "These tests and intervals allow for weak instruments, or are left out."
    if with_effects:
        yield _effect_note(result, rows)
    if with_effects and any(summary.shapes[row.variable].jumps for row in rows):
        yield "It leaves out the jumps that comparisons make."
    if with_effects:
        for row in rows:
            yield from _why_no_effect(result, row)
    if summary.std_errors:
        yield from share_notes(result)
    else:
        yield "Size is roughly how much it moves the predictions, as a standard deviation."


def _effect_note(result: Result, rows: Sequence[VariableRow]) -> str:
    steps = {
        effect_step(result.design, row.variable, is_between_levels=row.level is not None)
        for row in rows
        if row.effect is not None
    }
    target = modelled(result.summary, result.encoding.target.name())
    return f"Effect is the average change in {target} {', or '.join(sorted(steps, reverse=True))}."


def _why_no_effect(result: Result, row: VariableRow) -> Iterator[str]:
    """Why a curve has no average slope, and the size that it has on another scale."""
    summary = result.summary
    shape = summary.shapes[row.variable]
    encoding = result.encoding
    if row.effect is not None or shape.obstacle or row.variable in encoding.levels:
        return
    if not has_slope(encoding, row.variable):
        return
    may_be_inestimable = shape.amount is None and encoding.partners(row.variable)
    if summary.has_finding("from_moments"):
        reason = "saved moments do not hold its average slope"
    elif _has_root(result, row) and not may_be_inestimable:
        reason = "the slope of a root is infinite at zero"
    else:
        reason = "the data do not give a finite slope in every row"
    yield f"{row.variable} has no Effect, since {reason}."
    if shape.amount:
        step = comparison(result.design, row, shape)
        change = figure(step.size * shape.amount.value)
        yield f"{step.phrase}, the {'' if shape.is_even else 'average '}change is {change}."


def _has_root(result: Result, row: VariableRow) -> bool:
    """Whether the model takes a root of the variable."""
    factors = uses(result.encoding, row.variable)
    return any(_is_root(step) for factor in factors for step in factor.steps)


def _is_root(step: Step) -> bool:
    is_power = step.function in ("power", "raise") and not step.reflected
    return step.function == "sqrt" or (is_power and 0 < (step.argument or 0.0) < 1)
