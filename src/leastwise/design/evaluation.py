"""Expressions worked out from the values of their columns, wherever those come from."""

from abc import ABC, abstractmethod

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.constants import as_level, as_number, constants_of
from leastwise.design.terms import Factor, Step
from leastwise.tables.cells.text import MISSING_NAME, level_key
from leastwise.tables.cells.values import Levels


class Evaluator(ABC):
    """The factors' values in some rows, each computed once. What is missing stays so, as NaN.

    A condition is 1 or 0. As in R, 1 / 0 is infinite and log(-1) is NaN.
    """

    def __init__(self, case_sensitive: bool) -> None:
        self._case_sensitive = case_sensitive
        self._known: dict[Factor, Floats] = {}

    @abstractmethod
    def numbers(self, column: str) -> Floats:
        """A column of numbers or dates."""

    @abstractmethod
    def levels(self, column: str) -> Levels | None:
        """A category, or None if the column is not one."""

    def factor(self, factor: Factor) -> Floats:
        """A numeric factor's value in each row."""
        if factor not in self._known:
            values = self._transformed(factor) if factor.steps else self.numbers(factor.column)
            self._known[factor] = values
        return self._known[factor]

    def assume(self, factor: Factor, values: Floats) -> None:
        """Take these as a factor's values, in every expression that it is part of."""
        self._known[factor] = values

    def other_side(self, step: Step) -> Floats | None:
        """The values of a step's operand, if it has one."""
        if isinstance(step.operand, Factor):
            return self.factor(step.operand)
        if step.operand is None:
            return None
        numbers = np.array([as_number(constant) for constant in constants_of(step)], np.float64)
        return numbers if step.function == "in" else numbers[0]

    def last_step(self, factor: Factor, inner: Floats) -> Floats:
        """The factor's values, from those before its last step."""
        step = factor.steps[-1]
        other = self.other_side(step)
        with np.errstate(all="ignore"):
            return step.apply(inner, other)

    def _transformed(self, factor: Factor) -> Floats:
        done = len(factor.steps) - 1
        while done and factor.up_to(done) not in self._known:
            done -= 1
        levels = None if done else self.levels(factor.column)
        if levels is None:
            values = self.factor(factor.up_to(done))
        else:
            values = self._matched(levels, factor.steps[0])
            done = 1
        for count in range(done + 1, len(factor.steps) + 1):
            values = self.last_step(factor.up_to(count), values)
        return values

    def _matched(self, levels: Levels, step: Step) -> Floats:
        """A category's test for equality, made on a number for each level."""
        numbers: dict[str, float] = {}

        def number(name: str) -> float:
            return numbers.setdefault(level_key(name, self._case_sensitive), len(numbers))

        def numbered(category: Levels) -> Floats:
            of_names = [np.nan if name == MISSING_NAME else number(name) for name in category.names]
            return np.array(of_names, np.float64)[category.codes]

        if isinstance(step.operand, Factor):
            others = self.levels(step.operand.column)
            assert others is not None
            return step.apply(numbered(levels), numbered(others))
        choices = np.array([number(as_level(each)) for each in constants_of(step)], np.float64)
        return step.apply(numbered(levels), choices)
