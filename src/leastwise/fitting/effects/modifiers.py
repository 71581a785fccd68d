"""How one variable's effect changes with another."""

import math

import numpy as np

from leastwise.design.derivatives import Points
from leastwise.design.terms import Factor
from leastwise.fitting.effects.surface import Surface
from leastwise.shapes import Modifier

LOW_AND_HIGH = (0.1, 0.9)  # the quantiles of a number at which the effect is shown
MOST_MODIFIERS = 2  # those with the most evidence
MOST_LEVELS = 50
LEAST_CHANGE = 0.05  # of the larger effect, to be worth a sentence


def modifiers(surface: Surface, points: Points, by: Factor, sign: float) -> tuple[Modifier, ...]:
    """The partners that the effect depends on, by the joint test of the terms that they share."""
    analysis = surface.analysis
    variables = surface.encoding.variables
    p_values = {}
    for partner in surface.encoding.partners(by.column):
        shared = set(variables[by.column]) & set(variables[partner])
        if (
            analysis.std_errors.kind is None
        ):  # with no tests, the sentences speak of the model alone
            p_values[partner] = 0.0
        elif (
            p_value := analysis.wald.test(analysis.submodels.without(shared)).p_value
        ) is not None:
            p_values[partner] = p_value
    clear = [partner for partner in p_values if p_values[partner] < 1 - surface.confidence]
    if not surface.has_rows and len(p_values) > 1:  # the other partners cannot be averaged over
        return ()
    strongest = sorted(clear, key=lambda partner: (p_values[partner], partner))[:MOST_MODIFIERS]
    return tuple(
        filter(None, (_modifier(surface, points, by, partner, sign) for partner in strongest))
    )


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
    order = np.argsort(points.values[variable])
    shares = np.cumsum(points.weights[order]) / points.weights.sum()
    low, high = points.values[variable][order[np.searchsorted(shares, LOW_AND_HIGH)]]
    if low == high:  # nearly every row has one value
        low, high = values.low, values.high
    if low == high:
        return [low]
    decimals = 1 - math.floor(math.log10(high - low))
    unit = 10.0**-decimals
    inwards = (math.ceil(low / unit - 1e-9), math.floor(high / unit + 1e-9))
    return [round(multiple * unit, decimals) for multiple in inwards]
