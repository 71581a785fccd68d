"""One variable's row of the table of variables, and the form of its effect."""

import math
from dataclasses import replace
from typing import NamedTuple

from leastwise.design.jumps import conditions_on, has_slope, parts
from leastwise.design.points import Points
from leastwise.design.terms import Factor, columns_of
from leastwise.design.variable_uses import common_transform, constant_slope, spoken_transform
from leastwise.fitting.effects.categories import level_spread
from leastwise.fitting.effects.curves import (
    Signs,
    curve_deviation,
    curved_terms,
    slope_signs,
    turns,
)
from leastwise.fitting.effects.evidence import Evidence
from leastwise.fitting.effects.jumps import course, find_jumps
from leastwise.fitting.effects.modifiers import joint_modifiers, modifiers
from leastwise.fitting.effects.surface import Effect, Surface
from leastwise.results import Direction, VariableRow
from leastwise.shapes import Amount, Shape

NO_EFFECT = Effect(value=0.0, std_error=0.0, low=0.0, high=0.0)


class AsFitted(NamedTuple):
    """What the fitted surface shows of a variable, whatever the evidence for it."""

    direction: Direction
    shape: Shape
    effect: Effect | None = None
    level: str | None = None
    compared_with: str | None = None


def describe_variable(
    surface: Surface, variable: str, evidence: Evidence, share: float | None
) -> tuple[VariableRow, Shape]:
    levels = surface.encoding.levels.get(variable)
    if levels is None:
        as_fitted = _number(surface, variable)
    elif len(levels) == 2:
        as_fitted = _two_levels(surface, variable, levels)
    else:
        level_gap, size = level_spread(surface, variable)
        is_even = not surface.encoding.partners(variable)
        as_fitted = AsFitted("varies", Shape(level_gap=level_gap, size=size, is_even=is_even))
    if surface.analysis.projected and evidence.is_found and _lacks_a_sign(as_fitted):
        evidence = replace(evidence, obstacle="weak_instruments")
    claimed = _as_far_as_evidence_goes(as_fitted, evidence)

    test = evidence.test
    effect = claimed.effect
    per_deviation = 1.0 if levels else surface.deviation(variable)
    row = VariableRow(
        variable=variable,
        degrees_of_freedom=test.degrees_of_freedom if test else None,
        f_value=test.f_value if test else None,
        p_value=test.p_value if test else None,
        effect=effect.value if effect else None,
        effect_std_error=effect.std_error if effect else None,
        effect_low=effect.low if effect else None,
        effect_high=effect.high if effect else None,
        direction=claimed.direction,
        share=share,
        unique_share=evidence.unique_share,
        standardised=effect.value * per_deviation if effect and per_deviation else None,
        level=claimed.level,
        compared_with=claimed.compared_with,
    )
    return row, claimed.shape


def _lacks_a_sign(as_fitted: AsFitted) -> bool:
    """Whether it would be given a direction that the interval of its effect does not settle."""
    if as_fitted.direction not in ("higher", "lower"):
        return False
    amount = as_fitted.shape.amount or _amount(as_fitted.effect)
    if amount is None or amount.low is None or amount.high is None:
        return True
    return amount.low <= 0 <= amount.high


def _as_far_as_evidence_goes(as_fitted: AsFitted, evidence: Evidence) -> AsFitted:
    """Without evidence, the fitted direction and form are not claimed."""
    shape = as_fitted.shape
    effect = as_fitted.effect
    if evidence.obstacle:
        if evidence.obstacle in ("constant", "inseparable", "absorbed"):
            effect = None
        shape = Shape(obstacle=evidence.obstacle, tied_to=evidence.tied_to)
        if evidence.obstacle == "absorbed":  # its products are still spoken of
            shape = replace(shape, is_binary=as_fitted.shape.is_binary)
        return as_fitted._replace(direction="unknown", shape=shape, effect=effect)
    if not evidence.is_found:
        if effect and effect.std_error == 0:  # what an exact fit leaves of it is rounding
            effect = NO_EFFECT
        return as_fitted._replace(direction="none", shape=Shape(size=shape.size), effect=effect)
    if as_fitted.direction == "unknown":
        return as_fitted._replace(shape=replace(shape, obstacle="no_average", turns=()))
    return as_fitted


def _number(surface: Surface, variable: str) -> AsFitted:
    is_binary = surface.is_binary(variable)
    step_size = 1.0 if is_binary else _step_size(surface, variable)
    if not surface.encoding.is_plain(variable):
        shape = Shape(is_binary=is_binary, step_size=step_size)
        if conditions_on(surface.encoding, variable):
            return _with_jumps(surface, variable, shape)
        return _uneven(surface, variable, shape, sign=1.0)
    effect = surface.plain_effects[variable]
    shape = Shape(
        amount=_amount(effect),
        is_binary=is_binary,
        step_size=step_size,
        size=_size(surface, variable, effect.value if effect else 0.0),
    )
    return AsFitted(_direction(effect, signs=None), shape, effect)


def _step_size(surface: Surface, variable: str) -> float:
    """One unit or, if the whole range is no more than that, a power of ten well within it."""
    values = surface.ranges[variable]
    width = values.high - values.low
    if not 0 < width <= 1:
        return 1.0
    return 10.0 ** math.floor(math.log10(width / 2))


def _two_levels(surface: Surface, variable: str, levels: tuple[str, ...]) -> AsFitted:
    """The rarer level less the commoner or, if they tie, the higher less the lower.

    So neither the baseline nor the levels' names can turn the direction round.
    """
    first_weight, second_weight = surface.level_weights(variable)
    is_reversed = first_weight < second_weight
    if math.isclose(first_weight, second_weight):
        average = surface.average_change(Factor(variable))
        is_reversed = average is not None and average @ surface.slopes < 0
    sign = -1.0 if is_reversed else 1.0
    if surface.encoding.is_plain(variable):
        effect = surface.average_effect(Factor(variable), sign)
        size = _size(surface, variable, effect.value if effect else 0.0)
        shape = Shape(amount=_amount(effect), size=size)
        as_fitted = AsFitted(_direction(effect, signs=None), shape, effect)
    else:
        as_fitted = _uneven(surface, variable, Shape(), sign)
    compared_with, level = levels[::-1] if is_reversed else levels
    return as_fitted._replace(level=level, compared_with=compared_with)


def _uneven(surface: Surface, variable: str, shape: Shape, sign: float) -> AsFitted:
    """A variable in a curve or a product, whose effect differs from row to row."""
    encoding = surface.encoding
    itself = Factor(variable)
    effect = surface.average_effect(itself, sign)
    has_average = surface.average_change(itself) is not None

    # A logarithm is spoken of in percentages, and √x by its own units if its slope is infinite.
    spoken = spoken_transform(encoding, variable)
    in_percent = spoken != common_transform(encoding, variable)
    if in_percent and surface.ranges[variable].low <= 0:
        in_percent = False
        spoken = itself
    spoken_by = spoken if spoken.is_logarithm or not has_average else itself
    is_even = _is_even(surface, spoken_by, in_percent=in_percent)
    points = surface.points(variable)
    amount = effect if spoken_by == itself else surface.average_effect(spoken_by, sign)
    if amount is None and is_even and points is not None:  # any rows will do
        amount = _effect_where_finite(surface, points, spoken_by, sign)
        effect = amount if spoken_by == itself else effect
    shape = replace(
        shape,
        steps=0 if in_percent else len(spoken_by.steps),
        in_percent=in_percent,
        amount=_amount(amount),
        is_even=is_even,
    )
    if points is None:
        return AsFitted(_direction(effect, signs=None), shape, effect)

    signs = slope_signs(surface, points, itself)
    joint = joint_modifiers(surface, variable)
    if surface.has_rows and not encoding.partners(variable):
        # A slope times a deviation would overstate log(x), which is steep only where x is small.
        size: float | None = curve_deviation(surface, points, variable)
    else:
        size = _size(surface, variable, signs.root_mean_square)
    shape = replace(
        shape,
        size=size,
        turns=turns(surface, points, variable),
        modifiers=() if joint else modifiers(surface, points, spoken_by, sign),
        joint_modifiers=joint,
        curved_terms=curved_terms(surface, variable),
    )
    typical = effect if has_average else _effect_where_finite(surface, points, itself, sign)
    return AsFitted(_direction(typical, signs), shape, effect)


def _is_even(surface: Surface, by: Factor, *, in_percent: bool) -> bool:
    """Whether the slope is the same in every row. A term that only jumps adds nothing to it."""
    encoding = surface.encoding
    terms = [encoding.terms[term] for term in encoding.variables[by.column]]
    if by.column in encoding.levels:
        return all(columns_of(term) == [by.column] for term in terms)
    sloping = [term for term in terms if any(Factor(by.column) in parts(each) for each in term)]
    return all(
        len(term) == 1 and (in_percent or constant_slope(term[0], by) is not None)
        for term in sloping
    )


def _with_jumps(surface: Surface, variable: str, shape: Shape) -> AsFitted:
    """A number in a comparison. Its effect is only its slope, but its direction counts jumps."""
    as_fitted = AsFitted("unknown", shape)
    if has_slope(surface.encoding, variable):
        as_fitted = _uneven(surface, variable, shape, sign=1.0)
    points = surface.points(variable)
    if points is None:
        return as_fitted._replace(direction="unknown")
    size = curve_deviation(surface, points, variable) if surface.has_rows else None
    shape = replace(as_fitted.shape, jumps=find_jumps(surface, points, variable), size=size)
    overall, signs = course(surface, points, variable)
    return as_fitted._replace(direction=_direction(overall, signs), shape=shape)


def _effect_where_finite(
    surface: Surface, points: Points, by: Factor, sign: float
) -> Effect | None:
    return surface.effect(sign * surface.mean_change(points, by))


def _size(surface: Surface, variable: str, slope: float) -> float | None:
    deviation = surface.deviation(variable)
    return None if deviation is None else abs(slope) * deviation


def _amount(effect: Effect | None) -> Amount | None:
    return effect.amount if effect else None


def _direction(average: Effect | None, signs: Signs | None) -> Direction:
    """Mixed if the sign clearly changes. If it may, and the average may be zero, none is named."""
    if signs and signs.clearly_takes_both:
        return "mixed"
    if average is None:
        return "unknown"
    if signs and signs.takes_both and average.may_be_zero:
        return "varies"
    return "higher" if average.value > 0 else "lower"
