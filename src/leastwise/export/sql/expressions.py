"""A factor's arithmetic and conditions in SQL.

Every value is a double, so no engine divides whole numbers. NULL goes through SQL's operators as a
missing value goes through a formula's.
"""

import math
from typing import NamedTuple

from leastwise.design.constants import as_level, as_number, constants_of
from leastwise.design.terms import Factor, Step, Term, term_name
from leastwise.design.transforms import Function
from leastwise.errors import OptionError
from leastwise.export.sql.bases import combination
from leastwise.export.sql.dialects import Dialect, number
from leastwise.export.sql.variables import Variables
from leastwise.support.wording import quoted
from leastwise.tables.cells.dates import SECONDS_PER_DAY

# An expression has no way to name a value, so each use repeats it, and nesting multiplies them.
LONGEST_TERM = 20_000_000  # characters
MILLISECONDS_PER_DAY = 1000 * SECONDS_PER_DAY

_FUNCTIONS: dict[Function, str] = {
    "log": "LN({0})",
    "sqrt": "SQRT({0})",
    "abs": "ABS({0})",
    # PostgreSQL takes an underflow for an error.
    "exp": "CASE WHEN {0} < -700 THEN 0e0 ELSE EXP({0}) END",
    "power": "POWER({0}, {1})",
    "raise": "POWER({0}, {1})",
}
# These are the same in every dialect.
_OPERATORS: dict[Function, str] = {
    "negate": "(-{0})",
    "shift": "({0} + {1})",
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / NULLIF({1}, 0))",
}
_RELATIONS: dict[Function, str] = {
    "equal": "=",
    "unequal": "<>",
    "less": "<",
    "at_most": "<=",
    "greater": ">",
    "at_least": ">=",
    "in": "IN",
}
_BASES: dict[Function, float] = {"log2": 2, "log10": 10}


class _Sql(NamedTuple):
    """A number or a condition, which most engines keep apart."""

    text: str
    is_condition: bool = False

    def as_condition(self) -> str:
        return self.text if self.is_condition else f"({self.text} <> 0)"


class Expressions:
    """Writes any factor of one column's width."""

    def __init__(self, variables: Variables, dialect: Dialect, *, is_imputed: bool = True) -> None:
        self._variables = variables
        self._dialect = dialect
        self._is_imputed = is_imputed

    def value(self, factor: Factor) -> str:
        """The factor as a double."""
        return self._as_number(self._chain(factor))

    def _as_number(self, sql: _Sql) -> str:
        if not sql.is_condition:
            return sql.text
        return self._dialect.double(f"CASE WHEN {sql.text} THEN 1 WHEN NOT {sql.text} THEN 0 END")

    def _chain(self, factor: Factor) -> _Sql:
        kind = self._variables.kind(factor.column)
        steps = factor.steps
        if kind == "category":
            sql = self._match(factor.up_to(1))
            steps = steps[1:]
        else:
            sql = _Sql(self._variables.value(factor.column, is_imputed=self._is_imputed))
        if kind == "date" and steps and _compares_times(steps[0]):
            sql = self._time_comparison(sql.text, steps[0])
            steps = steps[1:]
        for step in steps:
            sql = self._step(step, sql)
            refuse_too_long(len(sql.text), (factor,))
        return sql

    def _match(self, factor: Factor) -> _Sql:
        """Whether a category has one of some levels, or has not."""
        (step,) = factor.steps
        if isinstance(step.operand, Factor):
            raise OptionError(
                f"SQL cannot express {factor.name()}, which compares two categories. "
                "Add it to the table as a column, and fit again."
            )
        levels = [as_level(constant) for constant in constants_of(step)]
        is_among = self._variables.is_among(factor.column, levels)
        return _Sql(f"({is_among} = {int(step.function != 'unequal')})", is_condition=True)

    def _time_comparison(self, days: str, step: Step) -> _Sql:
        """In whole milliseconds, since one time can round to two fractions of a day."""
        limits = [number(round(limit * MILLISECONDS_PER_DAY)) for limit in _constants(step)]
        milliseconds = f"FLOOR({days} * {MILLISECONDS_PER_DAY} + 0.5e0)"
        return _relation(milliseconds, step.function, ", ".join(limits))

    def _step(self, step: Step, inner: _Sql) -> _Sql:
        if step.basis:
            return _Sql(combination(step.basis, [1.0], self._as_number(inner)))
        if isinstance(step.operand, Factor):
            other = self._chain(step.operand)
        else:
            other = _Sql(", ".join(map(number, _constants(step) or [0.0])))
        if step.function == "not":
            return _Sql(f"(NOT {inner.as_condition()})", is_condition=True)
        if step.function in ("and", "or"):
            joined = f"({inner.as_condition()} {step.function.upper()} {other.as_condition()})"
            return _Sql(joined, is_condition=True)
        left = self._as_number(other if step.reflected else inner)
        right = self._as_number(inner if step.reflected else other)
        if step.function in _RELATIONS:
            return _relation(left, step.function, right)
        return _Sql(self._arithmetic(step, left, right))

    def _arithmetic(self, step: Step, left: str, right: str) -> str:
        write = self._dialect.write
        if step.function in _OPERATORS:
            return _OPERATORS[step.function].format(left, right)
        if step.function in _BASES:
            return f"({write(_FUNCTIONS['log'], left)} / {number(math.log(_BASES[step.function]))})"
        if step.function != "boxcox":
            return write(_FUNCTIONS[step.function], left, right)
        if not step.argument:  # its limit at a power of zero
            return write(_FUNCTIONS["log"], left)
        return f"(({write(_FUNCTIONS['power'], left, right)} - 1) / {right})"


def refuse_too_long(length: int, term: Term) -> None:
    if length > LONGEST_TERM:
        raise OptionError(
            f"The SQL for {quoted(term_name(term))} would have over {LONGEST_TERM:,} characters. "
            "Simplify the term, or use predict."
        )


def _relation(left: str, function: Function, right: str) -> _Sql:
    return _Sql(f"({left} {_RELATIONS[function]} ({right}))", is_condition=True)


def _constants(step: Step) -> list[float]:
    """Those beside a number or a date."""
    return [as_number(constant) or 0.0 for constant in constants_of(step)]


def _compares_times(step: Step) -> bool:
    return step.function in _RELATIONS and any(days % 1 for days in _constants(step))
