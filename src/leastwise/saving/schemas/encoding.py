"""What models and moments share: how a table's columns become numbers.

It is part of format 1 of both, so it must never change.
"""

from typing import Literal

from msgspec import Struct

# An option that is on or off, as the user gave it: `1` was accepted, and written, for `True`.
Switch = object


class Step(Struct):
    function: Literal["log", "log2", "log10", "sqrt", "boxcox", "power", "shift"]
    argument: float | None
    fitted: bool


class Factor(Struct):
    column: str
    steps: list[Step]


class Encoding(Struct):
    target: Factor
    terms: list[list[Factor]]
    levels: dict[str, tuple[str, ...]]
    fills: dict[str, float]
    case_sensitive: Switch


class Reading(Struct):
    kind: Literal["number", "date", "category"]
    decimal: Literal[".", ","]
    currency: str
    unit: str
    scaled: bool
    date_order: Literal["", "dmy", "mdy", "ymd"]
