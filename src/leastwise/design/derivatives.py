"""How a row of the model matrix changes with one variable. Times the slopes, that is its effect."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.encoder import Encoding
from leastwise.design.terms import Factor, Term


@dataclass(frozen=True, slots=True)
class Points:
    """Some rows as the values of their variables: numbers, or the codes of levels."""

    values: dict[str, Floats]
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Integers) -> "Points":
        return Points({name: each[rows] for name, each in self.values.items()}, self.weights[rows])

    def setting(self, variable: str, values: Floats | float) -> "Points":
        """The same rows, with one variable given other values."""
        changed = np.broadcast_to(values, len(self))
        return replace(self, values=self.values | {variable: changed})


class Changes(NamedTuple):
    """A sparse row of the model matrix's width for each point."""

    columns: Integers  # points × entries
    entries: Floats
    width: int

    def times(self, slopes: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return (self.entries * slopes[self.columns]).sum(axis=1)

    def total(self, weights: Floats) -> Floats:
        """The weighted sum of the rows."""
        weighted = self.entries * weights[:, None]
        return np.bincount(self.columns.ravel(), weighted.ravel(), self.width)

    def rows(self, rows: Integers) -> Floats:
        """These rows, dense."""
        dense = np.zeros((len(rows), self.width))
        np.put_along_axis(dense, self.columns[rows], self.entries[rows], axis=1)
        return dense


def changes(encoding: Encoding, points: Points, by: Factor) -> Changes:
    """The derivative by a number or, for a category of two levels, the second less the first.

    `by` may be a transform that all the variable's factors start with, such as its logarithm.
    """
    if by.column in encoding.levels:
        first = contributions(encoding, points.setting(by.column, 0), by.column)
        second = contributions(encoding, points.setting(by.column, 1), by.column)
        columns = np.hstack([second.columns, first.columns])
        return Changes(columns, np.hstack([second.entries, -first.entries]), encoding.width)
    terms = encoding.variables[by.column]
    with np.errstate(all="ignore"):  # the slope of √x at 0 is infinite
        entries = [_derivative(encoding, encoding.terms[term], points, by) for term in terms]
    return Changes(_columns(encoding, terms, points), np.column_stack(entries), encoding.width)


def contributions(encoding: Encoding, points: Points, variable: str) -> Changes:
    """The part of each point's row that belongs to the terms which use this variable."""
    terms = encoding.variables[variable]
    entries = [_product(encoding.numeric_factors(encoding.terms[at]), points) for at in terms]
    return Changes(_columns(encoding, terms, points), np.column_stack(entries), encoding.width)


def _columns(encoding: Encoding, terms: list[int], points: Points) -> Integers:
    """For each point, the one column that it fills in each of these terms."""
    columns = np.empty((len(points), len(terms)), np.intp)
    for at, term in enumerate(terms):
        combination = encoding.combination(encoding.terms[term], points.values.__getitem__)
        columns[:, at] = encoding.term_columns[term].start + combination
    return columns


def _derivative(encoding: Encoding, term: Term, points: Points, by: Factor) -> Floats:
    """The product rule, since a term such as x:log(x) may use its variable twice."""
    factors = encoding.numeric_factors(term)
    total = np.zeros(len(points))
    for factor in factors:
        if factor.column == by.column:
            others = [other for other in factors if other != factor]
            total += _chain_rule(factor, points, by) * _product(others, points)
    return total


def _chain_rule(factor: Factor, points: Points, by: Factor) -> Floats:
    values = by.apply(points.values[by.column])
    derivative = np.ones(len(points))
    for step in factor.steps[len(by.steps) :]:
        derivative = derivative * step.derivative(values)
        values = step.apply(values)
    return derivative


def _product(factors: list[Factor], points: Points) -> Floats:
    product = np.ones(len(points))
    for factor in factors:
        product = product * factor.apply(points.values[factor.column])
    return product


def common_transform(encoding: Encoding, variable: str) -> Factor:
    """The longest run of steps that every use of the variable starts with."""
    uses = [
        factor.steps
        for term in encoding.variables[variable]
        for factor in encoding.terms[term]
        if factor.column == variable
    ]
    common = Factor(variable)
    for steps in zip(*uses, strict=False):
        if len(set(steps)) > 1:
            break
        common = common.then(steps[0])
    return common
