"""How a row of the model matrix changes with one variable. Times the slopes, that is its effect."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.bases.columns import as_columns, row_product
from leastwise.design.encoder import Encoding
from leastwise.design.evaluation import Evaluator
from leastwise.design.jumps import HOLDS_ABOVE, threshold_of, thresholds
from leastwise.design.points import Points
from leastwise.design.terms import Factor, Step, Term, numeric_width
from leastwise.tables.cells.values import Levels


class PointValues(Evaluator):
    """Factors and their derivatives at some points."""

    def __init__(self, encoding: Encoding, points: Points) -> None:
        super().__init__(encoding.case_sensitive)
        self._encoding = encoding
        self._points = points

    def numbers(self, column: str) -> Floats:
        return self._points.values[column]

    def levels(self, column: str) -> Levels | None:
        names = self._encoding.levels.get(column)
        if names is None:
            return None
        # The last code is for an unseen level, and no level has an empty name.
        return Levels(names=[*names, ""], codes=self._points.values[column].astype(np.intp))

    def product(self, factors: list[Factor]) -> Floats:
        return reduce(row_product, map(self.factor, factors), np.ones(len(self._points)))

    def derivative(self, factor: Factor, by: Factor) -> Floats | None:
        """The chain rule. None if the factor has no slope: it lacks the variable, or only jumps."""
        derivative = None
        done = 0
        if factor.up_to(len(by.steps)) == by:
            derivative = np.ones(len(self._points))
            done = len(by.steps)
        elif factor.column == by.column:
            derivative = 1 / self.derivative_of_transform(by)
        for count, step in enumerate(factor.steps[done:], start=done):
            if step.transform.is_condition:
                derivative = None
            else:
                derivative = self._through(step, factor.up_to(count), derivative, by)
        return derivative

    def derivative_of_transform(self, transformed: Factor) -> Floats:
        """By its own column."""
        derivative = self.derivative(transformed, Factor(transformed.column))
        assert derivative is not None
        return derivative

    def _through(
        self, step: Step, inner: Factor, derivative: Floats | None, by: Factor
    ) -> Floats | None:
        """The derivative after a step, from that before it and that of its operand."""
        values = self.factor(inner)
        other = self.other_side(step)
        if derivative is not None:
            derivative = row_product(derivative, step.derivative(values, other))
        of_operand = self.derivative(step.operand, by) if isinstance(step.operand, Factor) else None
        if of_operand is None:
            return derivative
        assert step.transform.right_derivative
        from_operand = of_operand * step.transform.right_derivative(*step.sides(values, other))
        return from_operand if derivative is None else derivative + from_operand


class Changes(NamedTuple):
    """A sparse row of the model matrix's width for each point."""

    columns: Integers  # points × entries
    entries: Floats
    width: int

    def times(self, slopes: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return (self.entries * slopes[self.columns]).sum(axis=1)

    def less(self, other: "Changes") -> "Changes":
        """The difference, which is exactly zero in an entry that is the same in both."""
        is_shared = self.columns == other.columns
        own = self.entries - np.where(is_shared, other.entries, 0.0)
        entries = np.hstack([own, np.where(is_shared, 0.0, -other.entries)])
        return Changes(np.hstack([self.columns, other.columns]), entries, self.width)

    def total(self, weights: Floats) -> Floats:
        """The weighted sum of the rows."""
        weighted = self.entries * weights[:, None]
        return np.bincount(self.columns.ravel(), weighted.ravel(), self.width)

    def totals(self, weights: Floats, groups: Integers, count: int) -> Floats:
        """The weighted sum of the rows in each of so many groups."""
        starts = self.width * groups
        sums = np.zeros(count * self.width)
        for columns, entries in zip(self.columns.T, self.entries.T, strict=True):
            sums += np.bincount(starts + columns, entries * weights, len(sums))
        return sums.reshape(count, self.width)

    def rows(self, rows: Integers) -> Floats:
        """These rows, dense."""
        dense = np.zeros((len(rows), self.width))
        np.add.at(dense, (np.arange(len(rows))[:, None], self.columns[rows]), self.entries[rows])
        return dense


def changes(encoding: Encoding, points: Points, by: Factor) -> Changes:
    """The derivative by a number or, for a category of two levels, the second less the first.

    `by` may be a transform of the variable, such as its logarithm. A comparison has no slope, so
    its jump is no part of a derivative. To get a jump, give its condition as `by`.
    """
    if by.column in encoding.levels:
        first = contributions(encoding, points.setting(by.column, 0), by.column)
        second = contributions(encoding, points.setting(by.column, 1), by.column)
        return second.less(first)
    if by.is_condition:
        before = _beside_jump(encoding, points, by, is_past=False)
        return _beside_jump(encoding, points, by, is_past=True).less(before)
    terms = encoding.variables[by.column]
    values = PointValues(encoding, points)
    with np.errstate(all="ignore"):  # the slope of √x at 0 is infinite
        entries = [_derivative(encoding, encoding.terms[term], values, by) for term in terms]
    side_by_side = np.vstack([of_term.T for of_term in entries]).T  # copies whole columns
    return Changes(_columns(encoding, terms, points), side_by_side, encoding.width)


def _beside_jump(encoding: Encoding, points: Points, by: Factor, *, is_past: bool) -> Changes:
    """The contributions just above or below a threshold, or with a condition true or false."""
    at = threshold_of(by)
    assumed = {by: is_past}
    if at is not None:
        points = points.setting(by.column, at)
        for comparison, threshold in thresholds(encoding, by.column).items():
            if threshold == at:
                assumed[comparison] = HOLDS_ABOVE[comparison.steps[0].function] == is_past
    return contributions(encoding, points, by.column, assumed)


def contributions(
    encoding: Encoding, points: Points, variable: str, assumed: dict[Factor, bool] | None = None
) -> Changes:
    """The part of each point's row that belongs to the terms which use this variable.

    `assumed` has conditions that are taken to be true or false at every point.
    """
    return term_values(encoding, points, encoding.variables[variable], assumed)


def term_values(
    encoding: Encoding, points: Points, terms: list[int], assumed: dict[Factor, bool] | None = None
) -> Changes:
    """The part of each point's row that belongs to the terms at these positions."""
    values = PointValues(encoding, points)
    for condition, holds in (assumed or {}).items():
        values.assume(condition, np.full(len(points), float(holds)))
    entries = [values.product(encoding.numeric_factors(encoding.terms[at])) for at in terms]
    return Changes(_columns(encoding, terms, points), np.column_stack(entries), encoding.width)


def _columns(encoding: Encoding, terms: list[int], points: Points) -> Integers:
    """For each point, the columns that it fills in each of these terms."""
    widths = [numeric_width(encoding.terms[term]) for term in terms]
    columns = np.empty((len(points), sum(widths)), np.intp, order="F")
    at = 0
    for term, width in zip(terms, widths, strict=True):
        combination = encoding.combination(encoding.terms[term], points.values.__getitem__)
        for column in encoding.term_columns[term][:width]:
            columns[:, at] = column + combination
            at += 1
    return columns


def _derivative(encoding: Encoding, term: Term, values: PointValues, by: Factor) -> Floats:
    """The product rule, since a term such as x:log(x) may use its variable twice."""
    factors = encoding.numeric_factors(term)
    total = np.zeros((len(values.numbers(by.column)), numeric_width(term)), order="F")
    for factor in factors:
        derivative = values.derivative(factor, by) if by.column in factor.columns else None
        if derivative is not None:
            parts = [derivative if each == factor else values.factor(each) for each in factors]
            total += as_columns(reduce(row_product, parts))
    return total
