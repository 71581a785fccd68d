"""A number in a comparison: how far the fit jumps, and which way it goes from value to value."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.constants import as_number, constants_of
from leastwise.design.derivatives import Changes, contributions
from leastwise.design.jumps import conditions_on, jumps_of, parts, threshold_of
from leastwise.design.points import Points
from leastwise.design.terms import Factor
from leastwise.design.variable_uses import uses
from leastwise.fitting.effects.curves import QUANTILES, Signs, signs_of
from leastwise.fitting.effects.modifiers import modifiers
from leastwise.fitting.effects.surface import Effect, Surface, rows_at_quantiles
from leastwise.shapes import Jump

MOST_MOVED = 2_000  # rows, each of which is moved along one stretch of the variable's range
MOST_CONSTANTS = 100  # of those that a variable is compared with, as ends of the stretches


class Course(NamedTuple):
    """How the fit changes as a number rises through its range, jumps and slopes together."""

    overall: Effect | None
    signs: Signs


def find_jumps(surface: Surface, points: Points, variable: str) -> tuple[Jump, ...]:
    """Each jump with its size or, where it has no one size, just its condition."""
    encoding = surface.encoding
    sized = jumps_of(encoding, variable)
    jumps = [_jump(surface, points, variable, by) for by in sized]
    for condition in conditions_on(encoding, variable):
        firsts = (chain.up_to(1) for chain in condition.chains() if chain.column == variable)
        if condition not in sized and all(threshold_of(first) is None for first in firsts):
            jumps.append(Jump(condition=condition.expression()))
    return tuple(jump for jump in jumps if jump)


def _jump(surface: Surface, points: Points, variable: str, by: Factor) -> Jump | None:
    """None where the two sides meet, as at a hinge, and at a threshold that no row is beyond."""
    at = threshold_of(by)
    values = surface.ranges[variable]
    if at is not None and not values.low <= at <= values.high:
        return None
    is_even = _is_even(surface, variable, by)
    change = surface.mean_change(points, by) if is_even else surface.average_change(by)
    in_sample = surface.mean_change(points, by) if change is None else change
    if in_sample @ surface.slopes == 0:
        return None
    effect = None if change is None else surface.effect(change)
    if effect is None and at in (values.low, values.high):
        return None
    has_modifiers = not is_even and by.columns == (variable,)
    return Jump(
        condition=by.expression(),
        at=at,
        amount=effect.amount if effect else None,
        is_even=is_even,
        modifiers=modifiers(surface, points, by, sign=1.0) if has_modifiers else (),
    )


def _is_even(surface: Surface, variable: str, by: Factor) -> bool:
    """Whether the jump is the same in every row, since no other column is in a term with it."""
    encoding = surface.encoding
    for position in encoding.variables[variable]:
        in_term = [part for factor in encoding.terms[position] for part in parts(factor)]
        jumps_here = any(part.steps and variable in part.columns for part in in_term)
        if jumps_here and any(part != by and part.columns != (variable,) for part in in_term):
            return False
    return True


def course(surface: Surface, points: Points, variable: str) -> Course:
    """From the change in the fit along each stretch of the range, in some of the rows."""
    ends = _stretch_ends(surface, points, variable)
    stretches = max(1, len(ends) - 1)
    moved_rows = np.linspace(0, len(points) - 1, MOST_MOVED // stretches).astype(np.intp)
    moved = points.take(np.tile(moved_rows, stretches))
    stretch = np.repeat(np.arange(stretches), len(moved_rows))

    def part_at(values: Floats) -> Changes:
        return contributions(surface.encoding, moved.setting(variable, values), variable)

    with np.errstate(all="ignore"):  # a row may be moved out of a function's domain
        rises = part_at(ends.take(stretch + 1, mode="clip")).less(part_at(ends[stretch]))
    is_finite = np.isfinite(rises.entries).all(axis=1)
    rises.entries[~is_finite] = 0.0
    # Most stretches of a step are flat, and must not hide the few that are not.
    weights = np.where(rises.times(surface.slopes) != 0, moved.weights, 0.0)
    overall = rises.total(moved.weights) * stretches / moved.weights.sum()
    return Course(overall=surface.effect(overall), signs=signs_of(surface, rises, weights))


def _stretch_ends(surface: Surface, points: Points, variable: str) -> Floats:
    """The ends of the range, some quantiles, and the constants that the variable is set against."""
    sampled = points.values[variable]
    values = surface.ranges[variable]
    firsts = (use.steps[0] for use in uses(surface.encoding, variable) if use.steps)
    comparisons = (step for step in firsts if step.transform.is_condition)
    constants = [as_number(constant) for step in comparisons for constant in constants_of(step)]
    marks = np.array([values.low, values.high, *constants[:MOST_CONSTANTS]], np.float64)
    ends = np.union1d(marks, sampled[rows_at_quantiles(sampled, points.weights, QUANTILES)])
    return ends[(values.low <= ends) & (ends <= values.high)]
