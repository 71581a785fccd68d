"""How the fitted target differs among a category's levels, with the other variables held equal."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.fitting.effects.surface import Surface
from leastwise.shapes import LevelGap

MOST_CELLS = 2_000_000  # levels times rows, to average a category that is in a product


def level_spread(surface: Surface, variable: str) -> tuple[LevelGap | None, float | None]:
    """The widest gap between common levels, if it is estimable, and all levels' deviation."""
    levels = surface.encoding.levels[variable]
    effects = _level_effects(surface, variable)
    if effects is None:
        return None, None
    weights = surface.level_weights(variable)
    deviation = float(np.sqrt(weights @ (effects - weights @ effects) ** 2))
    compared = surface.common_levels(variable)
    highest = int(compared[effects[compared].argmax()])
    lowest = int(compared[effects[compared].argmin()])
    if highest == lowest or not _are_comparable(surface, variable):
        return None, deviation
    gap = float(effects[highest] - effects[lowest])
    return LevelGap(highest=levels[highest], lowest=levels[lowest], gap=gap), deviation


def _level_effects(surface: Surface, variable: str) -> Floats | None:
    """The mean fitted target if every row had each level, up to a constant."""
    encoding = surface.encoding
    if encoding.is_plain(variable):
        return surface.slopes[_own_columns(surface, variable)]
    rows = _mean_rows(surface, variable)
    return None if rows is None else rows @ surface.slopes


def _are_comparable(surface: Surface, variable: str) -> bool:
    """Whether every difference between two levels is estimable."""
    analysis = surface.analysis
    if not surface.encoding.is_plain(variable):
        rows = _mean_rows(surface, variable)
        return rows is not None and bool(surface.is_estimable(rows[1:] - rows[0]).all())
    if not analysis.has_tests:
        return True
    tested = analysis.submodels.without(surface.encoding.variables[variable])
    return len(tested) == len(surface.encoding.levels[variable]) - 1


def _own_columns(surface: Surface, variable: str) -> slice:
    (term,) = surface.encoding.variables[variable]
    columns = surface.encoding.term_columns[term]
    return slice(columns.start, columns.stop - 1)  # the last is for a new level


def _mean_rows(surface: Surface, variable: str) -> Floats | None:
    count = len(surface.encoding.levels[variable])
    points = surface.points(variable)
    if points is not None and not surface.encoding.partners(variable):
        points = points.take(np.zeros(1, np.intp))  # every row gives the same
    elif not surface.has_rows:
        return None
    if points is None or count * len(points) > MOST_CELLS:
        return None
    return np.array([surface.mean_row_at(points, variable, level) for level in range(count)])
