"""One variable's row of the table of variables, and the form of its effect."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from leastwise.core.arrays import Floats
from leastwise.design.derivatives import common_transform
from leastwise.design.terms import Factor
from leastwise.figures import defined
from leastwise.fitting.effects.categories import level_spread
from leastwise.fitting.effects.curves import Signs, slope_signs, turns
from leastwise.fitting.effects.evidence import Evidence
from leastwise.fitting.effects.modifiers import modifiers
from leastwise.fitting.effects.surface import Surface
from leastwise.results import Direction, VariableRow
from leastwise.shapes import Amount, Shape

ONE_SIGN = Signs(takes_both=False, clearly_takes_both=False, root_mean_square=0.0)


@dataclass(frozen=True, slots=True)
class Described:
    row: VariableRow
    shape: Shape


def describe_variable(surface: Surface, variable: str, evidence: Evidence) -> Described:
    """All but its share, which depends on the other variables."""
    levels = surface.encoding.levels.get(variable)
    test = evidence.test
    row = VariableRow(
        variable=variable,
        degrees_of_freedom=test.degrees_of_freedom if test else None,
        f_value=test.f_value if test else None,
        p_value=test.p_value if test else None,
        unique_share=evidence.unique_share,
    )
    if levels is None:
        described = _with_effect(surface, row, _number_shape(surface, variable))
    elif len(levels) == 2:
        described = _two_levels(surface, row, levels)
    else:
        level_gap, size = level_spread(surface, variable)
        is_even = surface.encoding.is_plain(variable)
        shape = Shape(level_gap=level_gap, size=size, is_even=is_even)
        described = Described(replace(row, direction="varies"), shape)
    return _judged(described, evidence)


def _judged(described: Described, evidence: Evidence) -> Described:
    """Without evidence, the fitted direction and form are not claimed."""
    if evidence.obstacle:
        shape = Shape(obstacle=evidence.obstacle, tied_to=evidence.tied_to)
        return Described(replace(described.row, direction="unknown"), shape)
    if not evidence.is_found:
        shape = replace(described.shape, turns=(), modifiers=(), level_gap=None, obstacle=None)
        row = replace(described.row, direction="none")
        if row.effect_std_error == 0:  # what an exact fit leaves of this effect is rounding
            row = replace(row, effect=0.0, effect_low=0.0, effect_high=0.0, standardised=0.0)
        return Described(row, shape)
    if described.row.direction == "unknown":  # it matters, but its average is not estimable
        obstacle: Literal["inseparable", "empty_cells"]
        obstacle = "inseparable" if evidence.tied_to else "empty_cells"
        shape = replace(described.shape, obstacle=obstacle, tied_to=evidence.tied_to, turns=())
        return replace(described, shape=shape)
    return described


def _number_shape(surface: Surface, variable: str) -> Shape:
    values = surface.ranges[variable]
    width = values.high - values.low
    is_binary = False
    if (values.low, values.high) == (0, 1) and (found := surface.mean_and_deviation(variable)):
        mean, deviation = found
        is_binary = math.isclose(deviation**2, mean * (1 - mean), rel_tol=1e-9)
    # One unit, unless the whole range is no more than that.
    step_size = (
        1.0 if is_binary or not 0 < width <= 1 else 10.0 ** math.floor(math.log10(width / 2))
    )
    return Shape(is_binary=is_binary, step_size=step_size)


def _two_levels(surface: Surface, row: VariableRow, levels: tuple[str, ...]) -> Described:
    """The rarer level less the commoner or, if they tie, the higher less the lower.

    So neither the baseline nor the levels' names can turn the direction round.
    """
    first_weight, second_weight = surface.level_weights(row.variable)
    is_reversed = first_weight < second_weight
    if math.isclose(first_weight, second_weight):
        average = surface.average_change(Factor(row.variable))
        is_reversed = average is not None and average @ surface.slopes < 0
    compared_with, level = levels[::-1] if is_reversed else levels
    row = replace(row, level=level, compared_with=compared_with)
    return _with_effect(surface, row, Shape(), sign=-1.0 if is_reversed else 1.0)


def _with_effect(surface: Surface, row: VariableRow, shape: Shape, sign: float = 1.0) -> Described:
    """Add the average effect, the direction that the fit shows, and the effect's form."""
    variable = row.variable
    encoding = surface.encoding
    deviation = _deviation(surface, variable)
    average = surface.average_change(Factor(variable))
    if average is not None:
        row = _with_average(surface, row, sign * average)
    if row.effect is not None and deviation is not None:
        is_category = variable in encoding.levels
        row = replace(row, standardised=row.effect if is_category else row.effect * deviation)
    if encoding.is_plain(variable):
        amount = None if row.effect is None else Amount(row.effect, row.effect_low, row.effect_high)
        shape = replace(shape, amount=amount, size=abs(row.effect or 0.0) * (deviation or 0.0))
        return Described(replace(row, direction=_direction(amount, ONE_SIGN)), shape)

    # A logarithm is spoken of in percentages, and √x by its own units if its slope is infinite.
    common = common_transform(encoding, variable)
    by = common if common.is_logarithm or average is None else Factor(variable)
    spoken = surface.average_change(by)
    amount = None if spoken is None else _amount(surface, sign * spoken)
    is_even = [encoding.terms[term] for term in encoding.variables[variable]] == [(by,)]
    shape = replace(shape, steps=len(by.steps), amount=amount, is_even=is_even)
    points = surface.points(variable)
    overall = None if average is None else _amount(surface, sign * average)
    if points is None:
        return Described(replace(row, direction=_direction(overall, ONE_SIGN)), shape)
    if average is None:
        overall = _amount(surface, sign * surface.mean_change(points, Factor(variable)))
    signs = slope_signs(surface, points, Factor(variable))
    found = (
        replace(one, effects=(sign * one.effects[0], sign * one.effects[1]))
        for one in modifiers(surface, points, by)
    )
    shape = replace(
        shape,
        size=signs.root_mean_square * (deviation or 0.0),
        turns=turns(surface, points, variable),
        modifiers=tuple(found),
    )
    return Described(replace(row, direction=_direction(overall, signs)), shape)


def _deviation(surface: Surface, variable: str) -> float | None:
    """The variable's standard deviation, with two levels counted as 0 and 1."""
    if variable in surface.encoding.levels:
        return math.sqrt(surface.level_weights(variable).prod())
    found = surface.mean_and_deviation(variable)
    return found[1] if found else None


def _with_average(surface: Surface, row: VariableRow, change: Floats) -> VariableRow:
    if not surface.is_estimable(change[None])[0]:
        return row
    effect = surface.effects(change[None])
    return replace(
        row,
        effect=defined(effect.values[0]),
        effect_std_error=defined(effect.std_errors[0]),
        effect_low=defined(effect.lows[0]),
        effect_high=defined(effect.highs[0]),
    )


def _amount(surface: Surface, change: Floats) -> Amount | None:
    row = _with_average(surface, VariableRow(""), change)
    return None if row.effect is None else Amount(row.effect, row.effect_low, row.effect_high)


def _direction(average: Amount | None, signs: Signs) -> Direction:
    """Mixed if the sign clearly changes, or if it changes and the average is not clear of zero."""
    if signs.clearly_takes_both:
        return "mixed"
    if average is None:
        return "unknown"
    is_unclear = (
        average.low is not None and average.high is not None and average.low < 0 < average.high
    )
    if signs.takes_both and (is_unclear or average.value == 0):
        return "mixed"
    return "higher" if average.value > 0 else "lower"
