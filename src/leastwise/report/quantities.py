"""Amounts in words: in the user's own units, or as percentages where there is a logarithm."""

import math
from dataclasses import dataclass

from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Step
from leastwise.design.variable_uses import uses
from leastwise.results import VariableRow
from leastwise.shapes import Shape
from leastwise.support.wording import figure

LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}
ONE_PERCENT = 1.01
LARGEST_RATIO = 1_000  # past this a percentage says little, and a fall rounds to 100%
DAYS_IN_YEAR = 365.25
YEARLY_FROM_DAYS = 1_000  # a longer range of dates is spoken of by the year

LEAST_WHOLE_PERCENT = 0.095  # a smaller share would have only one digit
MOST_WHOLE_PERCENT = 0.99  # a larger one might round to 100%
ROUNDS_TO_ALL = 0.9995  # from here, it would even with a decimal


def percent(share: float) -> str:
    """A whole percentage, but with a decimal near the ends, and never rounded up to 100%."""
    if LEAST_WHOLE_PERCENT < abs(share) < MOST_WHOLE_PERCENT:
        return f"{share:.0%}"
    if share < ROUNDS_TO_ALL:
        return f"{share:.1%}"
    return "over 99.9%"


def _before_last_step(factor: Factor) -> str:
    """What a logarithm is taken of, such as "x + 1", less any change of units."""
    inner = factor.up_to(-1)
    while inner.steps and _is_change_of_units(inner.steps[-1]):
        inner = inner.up_to(-1)
    return inner.expression()


def _is_change_of_units(step: Step) -> bool:
    is_scaling = step.function == "multiply" or (step.function == "divide" and not step.reflected)
    return is_scaling and (step.argument or 0.0) > 0


@dataclass(frozen=True, slots=True)
class Comparison:
    """The change in a variable that its effect is quoted for."""

    phrase: str  # such as "For each kg of weight"
    size: float  # in the units of its slope
    is_relative: bool = False  # whether it is a change of 1%


def comparison(design: Design, row: VariableRow, shape: Shape) -> Comparison:
    """The most natural one for this variable: two levels, 1% more, or a step in its own units."""
    name = row.variable
    if row.level is not None:
        return Comparison(f"Where {name} is {row.level} rather than {row.compared_with}", 1.0)
    if shape.in_percent:
        return Comparison(f"For each 1% more {name}", math.log(ONE_PERCENT), is_relative=True)
    if shape.steps:
        factor = uses(design.encoding, name)[0].up_to(shape.steps)
        if not factor.is_logarithm:
            return Comparison(f"For each unit of {factor.name()}", 1.0)
        size = math.log(ONE_PERCENT, LOG_BASES[factor.steps[-1].function])
        return Comparison(f"For each 1% more {_before_last_step(factor)}", size, is_relative=True)
    if shape.is_binary:
        return Comparison(f"Where {name} is 1 rather than 0", 1.0)
    column_type = design.column_types[name]
    if column_type.kind == "date":
        return _step_in_time(design, name, shape)
    unit = "percentage point" if column_type.unit == "%" else column_type.unit
    size = shape.step_size
    if column_type.currency:
        return Comparison(f"For each {column_type.currency}{size:g} of {name}", size)
    count = "" if size == 1 else f"{size:g} "
    return Comparison(f"For each {count}{unit or 'unit'} of {name}", size)


def _step_in_time(design: Design, name: str, shape: Shape) -> Comparison:
    """The slope of a date is per day."""
    low, high = design.limits[name]
    if high - low > 2 * YEARLY_FROM_DAYS:  # the limits span twice the training range
        return Comparison(f"As {name} moves on by a year", DAYS_IN_YEAR)
    if shape.step_size >= 1:
        return Comparison(f"As {name} moves on by a day", 1.0)
    return Comparison(f"As {name} moves on by an hour", 1 / 24)


@dataclass(frozen=True, slots=True)
class TargetScale:
    """How a change in the fitted target is put: a percentage of it under a log, else a number."""

    name: str
    log_base: float | None

    @classmethod
    def of(cls, target: Factor, largest_change: float = 0.0) -> "TargetScale":
        if target.is_logarithm:
            base = LOG_BASES[target.steps[-1].function]
            if abs(largest_change) < math.log(LARGEST_RATIO, base):
                return cls(_before_last_step(target), base)
        return cls(target.name() if target.is_simple else target.spoken_name, None)

    def signed(self, change: float) -> str:
        """Such as "+4.20" or "-12.5%"."""
        sign = "-" if change < 0 else "+"
        return sign + self._size(change)

    def compared(self, change: float) -> str:
        """Such as "4.20 higher" or "12.5% lower"."""
        return f"{self._size(change)} {'lower' if change < 0 else 'higher'}"

    def between(self, low: float, high: float) -> str:
        """An interval to follow `compared`. It names directions only if it holds both."""
        if low < 0 < high:
            return f"{self.compared(low)} to {self.compared(high)}"
        smaller, larger = sorted((low, high), key=abs)
        return f"{self._size(smaller)} to {self._size(larger)}"

    def _size(self, change: float) -> str:
        if self.log_base is None:
            return figure(abs(change), 3)
        relative = math.expm1(change * math.log(self.log_base))
        return figure(100 * abs(relative), 3) + "%"
