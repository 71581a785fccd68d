"""The mean row of the model matrix in each group, or its derivative, with some variables set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import stretches
from leastwise.design.bases.columns import as_columns
from leastwise.design.derivatives import Changes, PointValues, changes, term_values
from leastwise.design.encoder import Encoding
from leastwise.design.points import Points
from leastwise.design.terms import Factor, columns_of
from leastwise.postfit.effects.choices import Setting, most_estimates
from leastwise.postfit.effects.groups import Group, Groups
from leastwise.postfit.effects.population import Population

STRETCH_ROWS = 16_000  # so that the values of their terms stay in the cache


@dataclass(frozen=True, slots=True)
class ModelPart:
    """Some of the terms or, with `slope_of`, the derivative of all that use that number."""

    encoding: Encoding
    terms: list[int]
    slope_of: str | None = None

    @property
    def variables(self) -> list[str]:
        terms = self.encoding.terms
        return list(columns_of(factor for term in self.terms for factor in terms[term]))

    def pieces(self) -> list["ModelPart"]:
        """Parts that add up to this one, each with as few variables as it can have."""
        if self.slope_of is not None:
            return [self]
        return [replace(self, terms=[term]) for term in self.terms]

    def __call__(self, points: Points) -> Changes:
        if self.slope_of is None:
            with np.errstate(all="ignore"):
                return term_values(self.encoding, points, self.terms)
        slopes = changes(self.encoding, points, Factor(self.slope_of))
        values = PointValues(self.encoding, points)
        for factor in dict.fromkeys(self.encoding.factors_using(self.slope_of)):
            # log(x) has no slope below zero, though 1 / x has a value.
            has_value = np.isfinite(as_columns(values.factor(factor)))
            if not has_value.all():
                slopes.entries[~has_value.all(axis=1)] = np.nan
        return slopes


class Averages(NamedTuple):
    groups: list[Group]
    rows: Floats  # groups × settings × the model matrix's columns


class _Totals(NamedTuple):
    weight: float
    rows: Floats  # one for each setting

    def merge(self, later: "_Totals") -> "_Totals":
        with np.errstate(invalid="ignore"):
            return _Totals(weight=self.weight + later.weight, rows=self.rows + later.rows)


@dataclass(frozen=True, slots=True)
class _SumRows:
    """Each group's weighted sum of the part's rows, at each of the settings."""

    part: ModelPart
    settings: list[Setting]

    def __call__(self, points: Points, groups: Groups) -> list[_Totals]:
        count = len(groups.names)
        totals = np.zeros((count, len(self.settings), self.part.encoding.width))
        longest = max(STRETCH_ROWS, count * self.part.encoding.width)  # to repay their totals
        for piece in self._pieces():
            free = [name for name in piece.variables if name not in self.settings[0]]
            pooled, owners = _pooled(piece.encoding, points, groups, free)
            for rows in stretches(len(pooled), 1, longest):
                some = pooled.take(rows)
                for at, setting in enumerate(self.settings):
                    found = piece(_set_in_every_row(some, setting))
                    totals[:, at] += found.totals(some.weights, owners[rows], count)
        weights = np.bincount(groups.codes, points.weights)
        return list(map(_Totals, weights, totals))

    def _pieces(self) -> list[ModelPart]:
        """Pooling the rows for each term pays only if they are then used several times."""
        if not self.settings:
            return []
        return self.part.pieces() if len(self.settings) > 1 else [self.part]


def _pooled(
    encoding: Encoding, points: Points, groups: Groups, variables: list[str]
) -> tuple[Points, Integers]:
    """Points and their groups. If the variables are all categories, one for each filled cell."""
    if not all(name in encoding.levels for name in variables):
        return points, groups.codes
    shape = [len(groups.names), *map(encoding.code_count, variables)]
    if math.prod(shape) > len(points):
        return points, groups.codes
    cells = np.ravel_multi_index(
        [groups.codes, *(points.values[name] for name in variables)], shape
    )
    weights = np.bincount(cells, points.weights)
    filled = np.flatnonzero(weights)
    owners, *codes = np.unravel_index(filled, shape)
    return Points(dict(zip(variables, codes, strict=True)), weights[filled]), owners


def average_rows(
    population: Population, part: ModelPart, settings: list[Setting], by: Sequence[str]
) -> Averages:
    """Weighted as the fit was. Every setting is of the same variables."""
    most_groups = most_estimates(population.result.design) // len(settings)
    measure = _SumRows(part, settings)
    if free := [name for name in part.variables if name not in settings[0]]:
        totals = population.summarise(measure, free, by, most_groups)
        means = np.array([rows / weight for weight, rows in totals.values()])
        return Averages(groups=list(totals), rows=means)

    # All rows are then alike, so one is worked out, and the table only says which groups there are.
    groups = list(population.summarise(replace(measure, settings=[]), [], by, most_groups))
    rows = np.zeros((len(settings), part.encoding.width))
    if part.terms:
        points = points_of(settings)
        rows = part(points).totals(points.weights, np.arange(len(points)), len(points))
    return Averages(groups, np.broadcast_to(rows, (len(groups), *rows.shape)))


def points_of(settings: list[Setting]) -> Points:
    """A point for each setting."""
    values = {name: np.array([setting[name] for setting in settings]) for name in settings[0]}
    return Points(values, np.ones(len(settings)))


def _set_in_every_row(points: Points, setting: Setting) -> Points:
    for variable, value in setting.items():
        points = points.setting(variable, value)
    return points
