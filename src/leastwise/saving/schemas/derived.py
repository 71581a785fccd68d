"""The derived columns in format 2 of models and moments."""

from typing import Literal

from msgspec import Struct

from leastwise.saving.schemas.reading import Reading
from leastwise.saving.schemas.terms import Factor


class Derivation(Struct):
    function: Literal[
        "lag",
        "diff",
        "year",
        "month",
        "weekday",
        "hour",
        "factor",
        "month_number",
        "weekday_number",
        "hour_number",
    ]
    source: Factor
    periods: int


class Period(Struct):
    unit: Literal["row", "time", "number", "month", "day", "trading day", "second"]
    size: float


class DerivedColumns(Struct):
    definitions: list[Derivation]  # each after those that it is made from
    sources: dict[str, Reading]
    time: str | None
    panel: str | None
    period: Period | None
