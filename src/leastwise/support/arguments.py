"""Checks on the options that callers pass, with one wording for every interface."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from leastwise.errors import OptionError
from leastwise.support.wording import quoted, suggestion


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} cannot be {quoted(value)}. {suggestion(str(value), choices)}")


def check_whole(name: str, value: Any, low: int, high: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | Integral)
        or not low <= int(value) <= high
    ):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, ends: str = "[)"
) -> None:
    """`ends` says, in interval notation, whether each limit is itself allowed."""
    number = (
        float(value)
        if isinstance(value, float | Real) and not isinstance(value, bool)
        else math.nan
    )
    if (
        low < number < high
        or (number == low and ends[0] == "[")
        or (number == high and ends[1] == "]")
    ):
        return
    span = f"at least {low:g}" if ends[0] == "[" else f"above {low:g}"
    if high < math.inf:
        span += f" and at most {high:g}" if ends[1] == "]" else f" and below {high:g}"
    raise OptionError(f"{name} must be a number {span}, not {value!r}.")
