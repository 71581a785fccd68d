"""Adjusted means, on the reference grid of R's emmeans.

The other categories' levels count equally, as do the two values of a number that has only two. Any
other number is held at its mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.design.points import Points
from leastwise.errors import OptionError
from leastwise.postfit.effects.averages import ModelPart, points_of
from leastwise.postfit.effects.choices import (
    At,
    Axes,
    Names,
    Setting,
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
from leastwise.postfit.effects.spread import MeasureSpread
from leastwise.support.wording import quoted

POINTS_AT_ONCE = 1_000_000  # of a term's grid, which bounds the memory


@dataclass(frozen=True)
class ReferenceGrid:
    """A mean for each cell, within each family. A family has one value of each of `by` and `at`."""

    population: Population
    compared: list[str]  # the variables whose values make the cells
    dividing: list[str]  # those whose values make the families
    at: Axes
    terms: list[int]  # those that count

    @classmethod
    def of(
        cls,
        population: Population,
        names: Names,
        by: Names | None,
        at: At | None,
        *,
        for_differences: bool = False,
    ) -> "ReferenceGrid":
        """`for_differences` leaves out the terms that are the same in every cell of a family."""
        design = population.result.design
        compared = [find_variable(design, name) for name in listed_names("variables", names)]
        if not compared:
            raise OptionError("Name the category whose means are wanted.")
        for name in compared:
            refuse_absorbed_partner(population.result, name)
        dividing = [find_variable(design, name) for name in listed_names("by", by)]
        refuse_repeats([*compared, *dividing], "among the categories and by")
        axes = chosen_values(design, at)
        dividing += [name for name in axes if name not in compared and name not in dividing]
        terms = list(range(len(design.encoding.terms)))
        if for_differences:
            terms = sorted({term for name in compared for term in design.encoding.variables[name]})
        return cls(population, compared=compared, dividing=dividing, at=axes, terms=terms)

    @cached_property
    def cells(self) -> list[Setting]:
        """With the first variable changing fastest, as in R."""
        backwards = self._settings(self.compared[::-1])
        return [{name: cell[name] for name in self.compared} for cell in backwards]

    @cached_property
    def families(self) -> list[Setting]:
        return self._settings(self.dividing)

    @cached_property
    def settings(self) -> list[Setting]:
        """Each family's cells in turn."""
        return self._settings([*self.dividing, *self.compared[::-1]])

    def rows(self) -> Floats:
        """The model matrix's mean row for each setting, one term at a time.

        A term needs a grid over its own variables only, so no grid over them all is ever made.
        """
        design = self.population.result.design
        fixed = points_of(self.settings)
        rows = np.zeros((len(fixed), design.encoding.width))
        for term in self.terms:
            part = ModelPart(design.encoding, [term])
            free = {name: self._axes[name] for name in part.variables if name not in fixed.values}
            grid = points_of(settings_of(design, free))
            columns = design.encoding.term_columns[term]
            step = max(1, POINTS_AT_ONCE // len(grid))
            for start in range(0, len(fixed), step):
                some = np.arange(start, min(start + step, len(fixed)))
                means = _mean_over(part, fixed.take(some), grid, columns)
                rows[some, columns.start : columns.stop] = means
        return rows

    def _settings(self, names: list[str]) -> list[Setting]:
        levels = self.population.result.encoding.levels
        for name in names:
            if name not in levels and name not in self.at and len(self._axes[name]) == 1:
                raise OptionError(
                    f"{quoted(name)} is a number, so it has no levels. Choose its values with "
                    f"at=, make it a category with C({name}), or ask for its effects."
                )
        axes = {name: self._axes[name] for name in names}
        return settings_of(self.population.result.design, axes)

    @cached_property
    def _axes(self) -> Axes:
        """The values of every variable that matters."""
        design = self.population.result.design
        levels = design.encoding.levels
        used = dict.fromkeys([*ModelPart(design.encoding, self.terms).variables, *self.dividing])
        axes = {name: every_level(design, name) for name in used if name in levels}
        numbers = [name for name in used if name not in levels and name not in self.at]
        return axes | self._typical_values(numbers) | self.at

    def _typical_values(self, numbers: list[str]) -> Axes:
        """Precision weights do not move a mean, as in R. Frequencies count as so many rows."""
        if not numbers:
            return {}
        by_frequency = self.population.result.summary.is_by_frequency
        measure = MeasureSpread(numbers, is_weighted=by_frequency)
        spread = self.population.summarise(measure, numbers)[()]
        axes: Axes = {}
        for at, name in enumerate(numbers):
            ends = dict.fromkeys([float(spread.lows[at]), float(spread.highs[at])])
            mean = float(spread.totals[at] / spread.weight)
            axes[name] = (mean,) if spread.between[at] else tuple(ends)
        return axes


def _mean_over(part: ModelPart, fixed: Points, grid: Points, columns: range) -> Floats:
    """For each of the fixed points, a term's columns averaged over the grid of its other values."""
    owners = np.repeat(np.arange(len(fixed)), len(grid))
    others = grid.take(np.tile(np.arange(len(grid)), len(fixed)))
    points = Points(fixed.take(owners).values | others.values, others.weights)
    found = part(points)
    own = found._replace(columns=found.columns - columns.start, width=len(columns))
    return own.totals(points.weights, owners, len(fixed)) / len(grid)


def adjusted_means(
    population: Population, names: Names, by: Names | None = None, at: At | None = None
) -> pl.DataFrame:
    """A row for each level, or combination of levels, within each family."""
    result = population.result
    if result.design.absorbed:
        raise OptionError(
            "Adjusted means are not available with absorbed effects, whose average has no "
            "standard error here. Use contrasts for the differences between the levels."
        )
    grid = ReferenceGrid.of(population, names, by, at)
    found = estimate_matrix_rows(result, grid.rows(), with_intercept=True)
    found = note_far_values(result, found, grid.settings)
    keys = [
        labels_of(result.design, family | cell) for family in grid.families for cell in grid.cells
    ]
    return table_of(result, key_columns([*grid.dividing, *grid.compared], keys), found)
