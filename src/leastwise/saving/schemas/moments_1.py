"""Format 1 of saved moments, as it was released. It must never change.

A double-double number is a pair: its high part, then its low one.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from leastwise.saving.schemas.encoding import Encoding, Reading

Vector = list[float]
Matrix = list[list[float]]


class Counts(NamedTuple):
    read: int
    used: int
    training: int
    log_weights: float


class Span(Struct):
    low: float
    high: float
    missing: int
    nonzero: int
    total: float
    weight: float


class Cell(NamedTuple):
    """One combination of levels."""

    levels: tuple[str, ...]
    rows: int
    weight: float


class Crossing(NamedTuple):
    """A category, or several that a term multiplies."""

    columns: tuple[str, ...]
    cells: list[Cell]


class Fold(Struct):
    rows: int
    weight: tuple[float, float]
    origin: Vector
    offset: tuple[Vector, Vector]
    cross: tuple[Matrix, Matrix]
    error: Vector
    precision: Vector


class Moments(Struct):
    encoding: Encoding
    readings: dict[str, Reading]
    intercept: bool
    bases: dict[str, str]
    weights: str | None
    weight_kind: Literal["precision", "frequency"]
    counts: Counts
    spans: dict[str, Span]
    levels: list[Crossing]
    folds: list[Fold]
