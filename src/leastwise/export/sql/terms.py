"""A model's terms in SQL: a coefficient that depends on the levels, times the numeric factors."""

import math

from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Step, Term
from leastwise.errors import OptionError
from leastwise.export.sql.column import Column
from leastwise.export.sql.dates import date_value
from leastwise.export.sql.dialects import Dialect, first_that_applies, number
from leastwise.export.sql.levels import level_tests
from leastwise.export.sql.numbers import numeric_value
from leastwise.support.wording import quoted


class Terms:
    """Writes any of a design's terms. How to read each column is worked out once."""

    def __init__(self, design: Design, dialect: Dialect) -> None:
        self.design = design
        self._dialect = dialect
        levels = design.encoding.levels
        columns = [Column(name, design, dialect) for name in design.encoding.variables]
        if dialect.name != "postgres":
            _refuse_names_alike(columns)
        self._tests = {each.name: level_tests(each) for each in columns if each.name in levels}
        self._values = {each.name: _value(each) for each in columns if each.name not in levels}

    def addend(self, term: Term, coefficients: list[str | None]) -> str:
        """The coefficient for the row's levels, or else NULL, times the term's numeric factors."""
        encoding = self.design.encoding
        factors = map(self._factor, encoding.numeric_factors(term))
        coefficient = self._by_level(encoding.categories(term), coefficients)
        return " * ".join([coefficient or "NULL", *factors])

    def _by_level(self, categories: list[str], coefficients: list[str | None]) -> str | None:
        """A CASE on each category in turn, down to the coefficient of that combination of levels.

        `coefficients` has one for each combination, or None where training did not see it. The
        result is None if training saw none of them.
        """
        if not categories:
            return coefficients[0]
        column, *inner_categories = categories
        tests = self._tests[column]
        per_level = len(coefficients) // self.design.encoding.code_count(column)
        branches = []
        for code, condition in tests.conditions.items():
            of_level = coefficients[code * per_level : (code + 1) * per_level]
            coefficient = self._by_level(inner_categories, of_level)
            # A level with no coefficient keeps its branch, or a later, looser one might take it.
            branches.append((condition, coefficient or "NULL"))
        return first_that_applies([*tests.checks, *branches]) if any(coefficients) else None

    def _factor(self, factor: Factor) -> str:
        if not factor.is_simple:
            raise OptionError(f"SQL export cannot write {factor.name()}. Use predict.")
        value = self._values[factor.column]
        for step in factor.steps:
            value = self._step(step, value)
        return value

    def _step(self, step: Step, value: str) -> str:
        write = self._dialect.write
        argument = number(step.argument or 0.0)
        power = write("POWER({0}, {1})", value, argument)
        logarithm = write("LN({0})", value)
        match step.function:
            case "shift":
                return f"({value} + {argument})"
            case "power":
                return power
            case "sqrt":
                return write("SQRT({0})", value)
            case "log2":
                return f"({logarithm} / {number(math.log(2))})"
            case "log10":
                return f"({logarithm} / {number(math.log(10))})"
            case "boxcox" if step.argument:
                return f"(({power} - 1) / {argument})"
            case _:
                return logarithm


def _value(column: Column) -> str:
    """A column of numbers or dates as a double, with its fill if it is imputed."""
    _refuse_unless_readable(column)
    value = date_value(column) if column.type.kind == "date" else numeric_value(column)
    fill = column.design.encoding.fills.get(column.name)
    return value if fill is None else f"COALESCE({value}, {number(fill)})"


def _refuse_unless_readable(column: Column) -> None:
    reading = column.type
    if reading.duration:  # which a database may hold as a number of any unit
        raise column.refusal("durations", "Convert them to numbers, and fit again.")
    if reading.period == "season":
        raise column.refusal("seasons", "Convert them to years or dates, and fit again.")
    if reading.footnoted:
        raise column.refusal("numbers with footnote marks", "Remove the marks, and fit again.")


def _refuse_names_alike(columns: list[Column]) -> None:
    """Most engines would read one column for both "x" and "X"."""
    headers: dict[str, str] = {}
    for column in columns:
        twin = headers.setdefault(column.header.lower(), column.header)
        if twin != column.header:
            raise OptionError(
                f"SQL cannot tell {quoted(twin)} from {quoted(column.header)}. "
                "Rename one, or use --dialect postgres, where their case counts."
            )
