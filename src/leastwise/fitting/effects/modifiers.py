"""How one variable's effect changes with another."""

import math
from collections.abc import Collection

import numpy as np

from leastwise.design.points import Points
from leastwise.design.terms import Factor, columns_of
from leastwise.fitting.effects.surface import Surface, rows_at_quantiles
from leastwise.shapes import Modifier

LOW_AND_HIGH = np.array([0.1, 0.9])  # the quantiles of a number at which the effect is shown
MOST_MODIFIERS = 2  # those with the most evidence
MOST_LEVELS = 50  # of a partner, since each takes a pass over the sample
LEAST_CHANGE = 0.05  # of the larger effect, to be worth a sentence
SLACK = 1e-9  # of a unit, so that a value which is already round is not moved by its rounding


def joint_modifiers(surface: Surface, variable: str) -> tuple[str, ...]:
    """The variable's partners in products of three or more variables, if those are needed.

    Its effect at one partner's values would then be averaged over combinations that may not occur.
    """
    encoding = surface.encoding
    columns = {term: columns_of(encoding.terms[term]) for term in encoding.variables[variable]}
    wide = [term for term in columns if len(columns[term]) > 2]
    if not wide or _p_value(surface, wide) >= 1 - surface.confidence:
        return ()
    involved = {column for term in wide for column in columns[term]}
    return tuple(partner for partner in encoding.partners(variable) if partner in involved)


def modifiers(surface: Surface, points: Points, by: Factor, sign: float) -> tuple[Modifier, ...]:
    """The partners that the effect depends on, by the joint test of the terms that they share."""
    variables = surface.encoding.variables
    partners = surface.encoding.partners(by.column)
    if not surface.has_rows and len(partners) > 1:  # the other partners cannot be averaged over
        return ()
    own_terms = set(variables[by.column])
    p_values = {name: _p_value(surface, own_terms & set(variables[name])) for name in partners}
    clear = [partner for partner in partners if p_values[partner] < 1 - surface.confidence]
    strongest = sorted(clear, key=lambda partner: (p_values[partner], partner))[:MOST_MODIFIERS]
    found = [_modifier(surface, points, by, partner, sign) for partner in strongest]
    return tuple(modifier for modifier in found if modifier)


def _p_value(surface: Surface, terms: Collection[int]) -> float:
    """Of these terms together, or 1 if they cannot be tested.

    A fit without tests speaks only of its own predictions, so any term that it has not set to zero
    is certain.
    """
    analysis = surface.analysis
    if not analysis.has_tests:
        return 0.0 if analysis.has_any_slope(terms) else 1.0
    p_value = analysis.wald.test(analysis.submodels.without(terms)).p_value
    return 1.0 if p_value is None else p_value


def _modifier(
    surface: Surface, points: Points, by: Factor, partner: str, sign: float
) -> Modifier | None:
    """The effect at a number's low and high values, or at the levels where it is most unlike."""
    levels = surface.encoding.levels.get(partner)
    if levels and len(levels) > MOST_LEVELS:
        return None
    if levels:
        values = surface.common_levels(partner).tolist()
    else:
        values = _low_and_high(surface, points, partner)
    rows = np.array([surface.mean_change(points.setting(partner, value), by) for value in values])
    estimable = np.flatnonzero(surface.is_estimable(rows))
    effects = sign * (rows @ surface.slopes)
    if len(estimable) < 2:
        return None
    if np.ptp(effects[estimable]) <= LEAST_CHANGE * np.abs(effects[estimable]).max():
        return None
    if levels:
        first = estimable[effects[estimable].argmin()]
        second = estimable[effects[estimable].argmax()]
        named = (levels[values[first]], levels[values[second]])
        return Modifier(partner, named, (float(effects[first]), float(effects[second])))
    return Modifier(partner, (values[0], values[1]), (float(effects[0]), float(effects[1])))


def _low_and_high(surface: Surface, points: Points, variable: str) -> list[float]:
    """Two round values within the data. Rounding also keeps a row's own out of a saved model."""
    values = surface.ranges[variable]
    sampled = points.values[variable]
    low, high = sampled[rows_at_quantiles(sampled, points.weights, LOW_AND_HIGH)]
    if low == high:  # nearly every row has one value
        low = values.low
        high = values.high
    if low == high:
        return [low]
    decimals = 1 - math.floor(math.log10(high - low))
    unit = 10.0**-decimals
    inwards = (math.ceil(low / unit - SLACK), math.floor(high / unit + SLACK))
    return [round(multiple * unit, decimals) for multiple in inwards]
