"""The mean fitted target as one variable is set to each of its values in turn, in every row.

The slope of such a curve at a value is the average effect at that value.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.jumps import thresholds
from leastwise.design.model_matrix import Design
from leastwise.errors import OptionError
from leastwise.postfit.effects.averages import ModelPart, average_rows
from leastwise.postfit.effects.choices import At, Names, every_level, settings_of
from leastwise.postfit.effects.estimates import estimate_matrix_rows
from leastwise.postfit.effects.groups import Group, labels_of
from leastwise.postfit.effects.keys import key_texts
from leastwise.postfit.effects.population import Population
from leastwise.postfit.effects.slopes import Question
from leastwise.postfit.effects.spread import MeasureSpread
from leastwise.support.wording import quoted

MOST_CURVES = 10  # more could not be told apart by colour
MOST_LEVELS = 60  # more could not be labelled
EVEN_STEPS = 61  # along a number, enough for a curve to look smooth
RATIO_STEPS = 20  # besides, where a positive number's range spans more than this ratio
WIDE_RATIO = 20


class Curve(NamedTuple):
    """NaN marks what cannot be said."""

    name: str  # its group and its chosen values, if it has any
    values: Floats  # numbers, or the codes of levels
    estimates: Floats
    lows: Floats
    highs: Floats


class Curves(NamedTuple):
    variable: str
    values: Floats  # those of all the curves
    value_names: list[str]  # if they are levels, or the only two values of a number
    divided_by: list[str]
    curves: list[Curve]
    gaps: list[str]  # why some estimates are missing


def effect_curves(
    population: Population, name: object, by: Names | None = None, at: At | None = None
) -> Curves:
    """A curve for each group and each combination of chosen values, over the group's own range."""
    result = population.result
    if name is None:
        raise OptionError('Name the variable to draw, as in plot("effect", feature="x").')
    question = Question.of(population, name, by, at)
    variable = question.variable
    if result.design.absorbed and (question.by or not population.is_training):
        raise OptionError(
            "With absorbed effects, this chart is only of all the training rows, since other rows "
            "have another average effect. Draw it from the fit itself, with at= in place of by=."
        )
    if variable in (*question.by, *question.at):
        raise OptionError(f"The chart runs along {quoted(variable)}, so by and at cannot name it.")
    settings = settings_of(result.design, question.at)
    values, ranges = _values_along(population, question)
    groups, rows = _mean_rows(population, question, values)
    if len(groups) * len(settings) > MOST_CURVES:
        raise OptionError(f"A chart has room for {MOST_CURVES} curves. Ask for fewer groups.")

    divided_by = [*question.by, *question.at]
    keys = [
        (*group, *labels_of(result.design, setting)) for group in groups for setting in settings
    ]
    curves = Curves(
        variable=variable,
        values=values,
        value_names=_value_names(result.design, variable, values),
        divided_by=divided_by,
        curves=[],
        gaps=[],
    )
    for key, texts, own_rows in zip(keys, key_texts(divided_by, keys), rows, strict=True):
        low, high = ranges.get(key[: len(question.by)], (-np.inf, np.inf))
        is_shown = (low <= values) & (values <= high)
        found = estimate_matrix_rows(result, own_rows[is_shown], with_intercept=True)
        curve = Curve(
            name=", ".join(texts),
            values=values[is_shown],
            estimates=found.estimates,
            lows=found.lows,
            highs=found.highs,
        )
        curves.curves.append(curve)
        curves.gaps.extend(str(found.notes[at]) for at in np.flatnonzero(np.isnan(found.estimates)))
    return curves


def _value_names(design: Design, variable: str, values: Floats) -> list[str]:
    if variable not in design.encoding.levels and len(values) > 2:
        return []
    keys = [labels_of(design, {variable: value}) for value in values.tolist()]
    return [name for (name,) in key_texts([variable], keys)]


def _mean_rows(
    population: Population, question: Question, values: Floats
) -> tuple[list[Group], Floats]:
    """The groups, and a row for each curve and value. Other terms do not change along a curve."""
    design = population.result.design
    encoding = design.encoding
    own_terms = encoding.variables[question.variable]
    other_terms = [term for term in range(len(encoding.terms)) if term not in own_terms]
    settings = settings_of(design, question.at)
    along = settings_of(design, question.at | {question.variable: tuple(values.tolist())})
    others = average_rows(population, ModelPart(encoding, other_terms), settings, question.by)
    own = average_rows(population, ModelPart(encoding, own_terms), along, question.by)
    rows = own.rows.reshape(-1, len(values), encoding.width)
    return own.groups, rows + others.rows.reshape(-1, 1, encoding.width)


def _values_along(
    population: Population, question: Question
) -> tuple[Floats, dict[Group, tuple[float, float]]]:
    """Where the curves are worked out and, for a number, each group's range."""
    design = population.result.design
    variable = question.variable
    if variable in design.encoding.levels:
        if not is_drawable(design, variable):
            raise OptionError(
                f"A chart has room for {MOST_LEVELS} levels, and {quoted(variable)} has more."
            )
        return np.array(every_level(design, variable)), {}
    spreads = population.summarise(MeasureSpread([variable]), [variable], question.by, MOST_CURVES)
    ranges = {group: (spread.lows[0], spread.highs[0]) for group, spread in spreads.items()}
    ends = np.unique(list(ranges.values()))
    if len(ends) <= 2 and not any(spread.between[0] for spread in spreads.values()):
        return ends, ranges
    low = ends[0]
    high = ends[-1]
    values = np.union1d(ends, np.linspace(low, high, EVEN_STEPS))
    if 0 < WIDE_RATIO * low < high:  # a logarithm bends most at the low end
        values = np.union1d(values, np.geomspace(low, high, RATIO_STEPS))
    for place in thresholds(design.encoding, variable).values():  # so that a jump is upright
        beside = np.nextafter(place, [-np.inf, np.inf])
        values = np.union1d(values, beside.clip(low, high))
    return values, ranges


def is_drawable(design: Design, variable: str) -> bool:
    return len(design.encoding.levels.get(variable, ())) <= MOST_LEVELS
