"""By how much does the target change with each variable?"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwise.design.model_matrix import Design
from leastwise.report.cells import interval_heading
from leastwise.report.directions import ranked
from leastwise.report.losses import modelled
from leastwise.report.quantities import ONE_PERCENT, Comparison, TargetScale, comparison
from leastwise.results import Result, VariableRow
from leastwise.shapes import Amount, Jump, Modifier, Shape, Turn
from leastwise.support.wording import figure, joined
from leastwise.tables.cells.dates import SECONDS_PER_DAY

MOST_TURNS_NAMED = 4  # a longer list would bury the other sentences
DAYS_FOR_DATES = 20  # a shorter range needs the time of day as well
RANGE_DIGITS = 4  # of a variable's range, to which a value within it is placed


def size_sentences(result: Result) -> Iterator[str]:
    """How much, for each variable that has a direction, the most important first."""
    rows = (row for row in ranked(result) if row.direction != "none")
    shapes = result.summary.shapes
    paragraphs = (" ".join(_sentences(result, row, shapes[row.variable])) for row in rows)
    yield from filter(None, dict.fromkeys(paragraphs))  # a and b say the same of a > b


def _sentences(result: Result, row: VariableRow, shape: Shape) -> Iterator[str]:
    design = result.design
    if shape.level_gap:
        gap = shape.level_gap
        scale = TargetScale.of(design.encoding.target, gap.gap)
        average = "" if shape.is_even else _over_the_rows(result)
        yield (
            f"Where {row.variable} is {gap.highest} rather than {gap.lowest}, for example, "
            f"{_subject(result, scale)} is {scale.compared(gap.gap)}{average}."
        )
        return
    for jump in shape.jumps:
        yield from _jump_sentences(result, row.variable, jump)
    step = comparison(design, row, shape)
    if shape.jumps:
        step = replace(step, phrase=f"Apart from that, {step.phrase[0].lower()}{step.phrase[1:]}")
    if shape.amount:
        yield _amount_sentence(result, shape.amount, step, is_even=shape.is_even)
    opening = "That depends" if shape.amount else f"{step.phrase}, the change depends"
    if shape.joint_modifiers:
        yield f"{opening} on {joined(shape.joint_modifiers)} together."
    for modifier in shape.modifiers:
        yield f"{opening} on {modifier.variable}: {_two_effects(design, modifier, step)}."
    if shape.turns:
        yield _turns_sentence(design, row, shape.turns)


def _jump_sentences(result: Result, variable: str, jump: Jump) -> Iterator[str]:
    design = result.design
    place = None if jump.at is None else _value(design, variable, jump.at)
    if jump.amount is None:
        yield f"The fit jumps at {place}." if place else f"The fit changes where {jump.condition}."
        return
    phrase = f"Past the jump at {place}" if place else f"Where {jump.condition} rather than not"
    step = Comparison(phrase, 1.0)
    yield _amount_sentence(result, jump.amount, step, is_even=jump.is_even)
    for modifier in jump.modifiers:
        yield f"That depends on {modifier.variable}: {_two_effects(design, modifier, step)}."


def _turns_sentence(design: Design, row: VariableRow, turns: tuple[Turn, ...]) -> str:
    variable = row.variable
    if len(turns) > MOST_TURNS_NAMED:
        first = _value(design, variable, turns[0].at)
        last = _value(design, variable, turns[-1].at)
        places = f"turns at least {len(turns)} times, from {first} to {last}"
    else:
        places = joined(
            f"{'peaks' if turn.is_peak else 'has a trough'} at {_value(design, variable, turn.at)}"
            for turn in turns
        )
    if all(turn.is_clear for turn in turns):
        return f"The fitted curve {places}."
    if any(turn.is_clear for turn in turns):
        doubtful = "every turn"
    elif row.direction == "mixed" and not design.encoding.partners(variable):
        doubtful = "where its direction changes"  # that it does change is clear
    else:
        doubtful = "a turn"
    return f"The fitted curve {places}, but the data do not clearly show {doubtful}."


def _amount_sentence(result: Result, amount: Amount, step: Comparison, *, is_even: bool) -> str:
    limits = [limit for limit in (amount.low, amount.high) if limit is not None]
    largest = step.size * max(map(abs, [amount.value, *limits]))
    scale = TargetScale.of(result.encoding.target, largest)
    change = scale.compared(step.size * amount.value)
    sentence = f"{step.phrase}, {_subject(result, scale)} is {change}"
    if not is_even:
        sentence += _over_the_rows(result)
    if limits and limits[0] != limits[1]:
        interval = scale.between(step.size * limits[0], step.size * limits[1])
        sentence += f" ({interval_heading(result.summary)} {interval})"
    if step.is_relative and scale.log_base:
        elasticity = amount.value * step.size * math.log(scale.log_base) / math.log(ONE_PERCENT)
        sentence += f": an elasticity of {figure(elasticity, 3)}"
    return sentence + "."


def _subject(result: Result, scale: TargetScale) -> str:
    """With no tests to go by, a sentence can speak only of the model's predictions."""
    if result.summary.std_errors or result.summary.loss:
        return modelled(result.summary, scale.name)
    return f"the predicted {scale.name}"


def _over_the_rows(result: Result) -> str:
    """For a change that differs from row to row. Of a quantile, "on average" would mislead."""
    return ", averaged over the rows" if result.summary.loss else " on average"


def _two_effects(design: Design, modifier: Modifier, step: Comparison) -> str:
    changes = [step.size * effect for effect in modifier.effects]
    scale = TargetScale.of(design.encoding.target, max(map(abs, changes)))
    return ", and ".join(
        f"{scale.signed(change)} at {_value(design, modifier.variable, value)}"
        for change, value in zip(changes, modifier.values, strict=True)
    )


def _value(design: Design, variable: str, value: float | str) -> str:
    """Such as "age = 25.27", "day = 2024-03-01" or "region = north"."""
    if isinstance(value, str):
        return f"{variable} = {value}"
    low, high = design.limits[variable]
    if design.column_types[variable].kind == "date":
        day, _, time = str(np.datetime64(round(value * SECONDS_PER_DAY), "s")).partition("T")
        return f"{variable} = {day}" + ("" if high - low >= DAYS_FOR_DATES else f" {time}")
    # Enough decimals to place the value within the range, however far that is from zero.
    decimals = max(0, RANGE_DIGITS - math.floor(math.log10(high - low or 1.0)) - 1)
    return f"{variable} = {round(value, decimals):.12g}"
