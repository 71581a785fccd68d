"""Average effects: a number's slope, or each level's difference from the baseline."""

from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.design.encoder import Encoding
from leastwise.design.jumps import conditions_on, has_slope
from leastwise.errors import OptionError
from leastwise.postfit.combinations import RowEstimates
from leastwise.postfit.effects.averages import Averages, ModelPart, average_rows
from leastwise.postfit.effects.choices import (
    At,
    Axes,
    Names,
    chosen_values,
    every_level,
    find_variable,
    listed_names,
    refuse_absorbed_partner,
    refuse_repeats,
    settings_of,
)
from leastwise.postfit.effects.estimates import (
    estimate_matrix_rows,
    note_far_values,
    table_of,
)
from leastwise.postfit.effects.groups import labels_of
from leastwise.postfit.effects.keys import key_columns
from leastwise.postfit.effects.population import Population
from leastwise.postfit.obstacles import first_reasons
from leastwise.results import Result
from leastwise.support.wording import quoted
from leastwise.tables.cells.text import level_name


class Question(NamedTuple):
    """Whose effect is wanted, in which groups, and with what held where."""

    variable: str
    by: list[str]
    at: Axes

    @classmethod
    def of(
        cls, population: Population, name: object, by: Names | None, at: At | None
    ) -> "Question":
        design = population.result.design
        variable = find_variable(design, name)
        refuse_absorbed_partner(population.result, variable)
        columns = [population.find(column) for column in listed_names("by", by)]
        axes = chosen_values(design, at)
        refuse_repeats([*columns, *axes], "in by and at")
        if variable in axes and variable in design.encoding.levels:
            raise OptionError(
                f"The effect of {quoted(variable)} compares its levels, so at cannot set it."
            )
        return cls(variable=variable, by=columns, at=axes)


def average_effects(
    population: Population, name: str, by: Names | None = None, at: At | None = None
) -> pl.DataFrame:
    """A row for each group, each combination of chosen values, and each level but the baseline."""
    result = population.result
    encoding = result.encoding
    question = Question.of(population, name, by, at)
    variable = question.variable
    settings = settings_of(result.design, question.at)
    if variable in encoding.levels:
        averages, contrasts = _level_differences(population, question)
        settings = [setting for setting in settings for _ in contrasts]
    else:
        slope = ModelPart(encoding, encoding.variables[variable], slope_of=variable)
        averages = average_rows(population, slope, settings, question.by)
        contrasts = []

    rows = averages.rows.reshape(-1, encoding.width)
    found = estimate_matrix_rows(result, rows, with_intercept=False)
    if variable not in encoding.levels and conditions_on(encoding, variable):
        found = _beside_jumps(found, encoding, variable)
    found = note_far_values(result, found, settings * len(averages.groups))
    keys = [
        (*group, *labels_of(result.design, one)) for group in averages.groups for one in settings
    ]
    columns = key_columns([*question.by, *question.at], keys)
    if not contrasts:
        return table_of(result, columns, found)
    repeats = len(keys) // len(contrasts)
    return table_of(result, columns, found, contrasts * repeats)


def _beside_jumps(found: RowEstimates, encoding: Encoding, variable: str) -> RowEstimates:
    """A comparison has no slope. Zero would mislead, for a number that is only compared."""
    hint = "contrasts, with values on each side in at=, gives the jump"
    count = len(found.notes)
    if has_slope(encoding, variable):
        remark = f"the slope leaves out the jump that a comparison makes; {hint}"
        return found._replace(notes=first_reasons(found.notes, [remark] * count))
    empty = np.full(count, np.nan)
    reason = f"no slope: {quoted(variable)} is only compared; {hint}"
    return found._replace(
        estimates=empty, std_errors=empty, lows=empty, highs=empty, notes=[reason] * count
    )


def _level_differences(population: Population, question: Question) -> tuple[Averages, list[str]]:
    """The mean row if every row had each level, less that at the baseline, and their names."""
    design = population.result.design
    encoding = design.encoding
    variable = question.variable
    levels = encoding.levels[variable]
    if len(levels) == 1:
        raise OptionError(f"{quoted(variable)} has only one level, so it has no effect to measure.")
    settings = settings_of(design, question.at | {variable: every_level(design, variable)})
    own_terms = ModelPart(encoding, encoding.variables[variable])
    groups, rows = average_rows(population, own_terms, settings, question.by)
    by_level = rows.reshape(len(groups), -1, len(levels), encoding.width)
    baseline = _baseline(population.result, variable)
    with np.errstate(invalid="ignore"):
        differences = np.delete(by_level, baseline, axis=2) - by_level[:, :, [baseline]]
    names = [f"{level} - {levels[baseline]}" for level in levels if level != levels[baseline]]
    return Averages(groups, differences.reshape(len(groups), -1, encoding.width)), names


def _baseline(result: Result, category: str) -> int:
    """The one that was asked for. Else two levels go the same way as in the table of variables."""
    design = result.design
    row = next((row for row in result.summary.variables if row.variable == category), None)
    compared_with = row.compared_with if row else None
    level = design.declared.get(category) or compared_with or design.baselines.get(category)
    return design.encoding.code(category, level_name(level)) if level else 0
