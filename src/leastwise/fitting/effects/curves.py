"""Where a variable's fitted curve turns, and whether its slope changes sign within the data."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.derivatives import Changes, changes, contributions
from leastwise.design.points import Points
from leastwise.design.terms import Factor
from leastwise.fitting.effects.surface import Surface, rows_at_quantiles
from leastwise.shapes import Turn

# Slopes are tested at these quantiles of the rows, so that a stray row cannot make them mixed.
QUANTILES = np.array([0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99])
GRID = 33  # values along the variable, at which the slope's sign is looked at
REFINEMENTS = 3  # each narrows a turn down by another such grid
MOST_AVERAGED = 500  # rows, over which the other variables are averaged


class Signs(NamedTuple):
    """What the slopes in the rows show."""

    takes_both: bool  # as fitted
    clearly_takes_both: bool  # with intervals that leave out zero, where there are intervals
    root_mean_square: float


def slope_signs(surface: Surface, points: Points, by: Factor) -> Signs:
    return signs_of(surface, changes(surface.encoding, points, by), points.weights)


def signs_of(surface: Surface, found: Changes, weights: Floats) -> Signs:
    """Of the effects of these changes, leaving out those of no weight."""
    slopes = found.times(surface.slopes)
    finite = np.flatnonzero(np.isfinite(slopes) & (weights > 0))
    if not len(finite):
        return Signs(takes_both=False, clearly_takes_both=False, root_mean_square=0.0)
    chosen = finite[rows_at_quantiles(slopes[finite], weights[finite], QUANTILES)]
    rows = found.rows(chosen)
    fitted = slopes[chosen][surface.is_estimable(rows)]
    largest = np.abs(slopes[finite]).max() or 1.0  # so that no square overflows
    mean_square = np.average((slopes[finite] / largest) ** 2, weights=weights[finite])
    return Signs(
        takes_both=_has_both_signs(fitted),
        clearly_takes_both=_has_both_signs(surface.clear_signs(rows)),
        root_mean_square=float(largest * np.sqrt(mean_square)),
    )


def curve_deviation(surface: Surface, points: Points, variable: str) -> float:
    """The standard deviation over the rows of what a variable's own terms add to the fit."""
    parts = contributions(surface.encoding, points, variable).times(surface.slopes)
    centred = parts - np.average(parts, weights=points.weights)
    return float(np.sqrt(np.average(centred**2, weights=points.weights)))


def curved_terms(surface: Surface, variable: str) -> tuple[str, ...]:
    """The variable's polys and splines that fit clearly better than a straight line would."""
    analysis = surface.analysis
    encoding = surface.encoding
    if not (analysis.has_tests and analysis.submodels.has_constant):
        return ()
    curves = [term[0] for term in encoding.terms if len(term) == 1 and term[0].width > 1]
    own = [curve for curve in curves if curve.inner == Factor(variable)]
    level = (1 - surface.confidence) / max(len(curves), 1)
    tests = {curve: analysis.wald.test(analysis.submodels.straightened(curve)) for curve in own}
    return tuple(
        curve.name()
        for curve, test in tests.items()
        if test.p_value is not None and test.p_value < level
    )


def _has_both_signs(values: Floats) -> bool:
    return bool((values > 0).any() and (values < 0).any())


def turns(surface: Surface, points: Points, variable: str) -> tuple[Turn, ...]:
    """The peaks and troughs of the fitted target along a number, with the others averaged over."""
    encoding = surface.encoding
    factors = encoding.factors_using(variable)
    if variable in encoding.levels or not any(use.steps for use in factors):
        return ()
    others = _averaged_over(surface, points, variable)
    if others is None:
        return ()

    def slopes_at(grid: Floats) -> Floats:
        every = others.take(np.tile(np.arange(len(others)), len(grid)))
        every = every.setting(variable, np.repeat(grid, len(others)))
        slopes = changes(encoding, every, Factor(variable)).times(surface.slopes)
        with np.errstate(invalid="ignore"):
            return slopes.reshape(len(grid), -1) @ others.weights

    # Quantiles find a turn among skewed values, and even steps one in the sparse tail.
    values = surface.ranges[variable]
    quantiles = np.quantile(points.values[variable], np.linspace(0, 1, GRID))
    grid = np.union1d(np.linspace(values.low, values.high, GRID), quantiles)
    slopes = slopes_at(grid)
    has_sign = np.abs(slopes) > 0
    grid = grid[has_sign]
    is_rising = slopes[has_sign] > 0
    found = []
    for at in np.flatnonzero(is_rising[:-1] != is_rising[1:]):
        is_peak = bool(is_rising[at])
        place = _narrowed(slopes_at, grid[at : at + 2], is_peak=is_peak)
        found.append(Turn(at=place, is_peak=is_peak, is_clear=False))
    if not found:
        return ()
    has_clear_slope = _stretches_with_clear_slope(surface, points, others, variable, found)
    # A level's own spline is unknown beyond its rows, and so is the average over the levels.
    rows = [
        surface.mean_change(others.setting(variable, one.at), Factor(variable)) for one in found
    ]
    is_estimable = surface.is_estimable(np.array(rows))
    return tuple(
        replace(turn, is_clear={at, at + 1} <= has_clear_slope)
        for at, turn in enumerate(found)
        if is_estimable[at]
    )


def _narrowed(slopes_at: Callable[[Floats], Floats], bracket: Floats, *, is_peak: bool) -> float:
    """Where the slope changes its sign, between these two values."""
    for _ in range(REFINEMENTS):
        finer = np.linspace(bracket[0], bracket[1], GRID)
        is_past_turn = (slopes_at(finer) > 0) != is_peak
        crossed = max(1, int(np.argmax(is_past_turn)))
        bracket = finer[crossed - 1 : crossed + 1]
    return float(bracket.mean())


def _stretches_with_clear_slope(
    surface: Surface, points: Points, others: Points, variable: str, found: list[Turn]
) -> set[int]:
    """Which of the stretches that the turns divide the range into clearly rise or fall."""
    edges = np.array([turn.at for turn in found])
    values = points.values[variable]
    typical = values[rows_at_quantiles(values, points.weights, QUANTILES)]
    places = np.union1d(typical, (edges[:-1] + edges[1:]) / 2)
    rows = [surface.mean_change(others.setting(variable, at), Factor(variable)) for at in places]
    is_clear = surface.clear_signs(np.array(rows)) != 0
    return set(np.searchsorted(edges, places[is_clear]).tolist())


def _averaged_over(surface: Surface, points: Points, variable: str) -> Points | None:
    """Rows that stand for the variable's partners, or None if the rows are gone."""
    if not surface.encoding.partners(variable):
        return points.take(np.zeros(1, np.intp))
    if not surface.has_rows:
        return None
    return points.take(np.arange(0, len(points), 1 + len(points) // MOST_AVERAGED))
