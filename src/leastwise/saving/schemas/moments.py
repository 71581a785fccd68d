"""Format 2 of saved moments, as what it adds to format 1.

A new field has a default, which is what a file of format 1 is read with.
"""

from msgspec import Struct, field

from leastwise.saving.schemas import moments_1
from leastwise.saving.schemas.derived import DerivedColumns
from leastwise.saving.schemas.reading import Reading
from leastwise.saving.schemas.storage import Storage
from leastwise.saving.schemas.terms import Encoding

# The parts that have not changed.
Vector = moments_1.Vector
Matrix = moments_1.Matrix
Counts = moments_1.Counts
Span = moments_1.Span
Cell = moments_1.Cell
Crossing = moments_1.Crossing
Fold = moments_1.Fold


class Counted(Struct):
    """What the rows of scaled moments count for."""

    folds: Vector
    levels: Matrix  # for each of `Moments.levels`, a figure for each of its cells


class Moments(moments_1.Moments):
    encoding: Encoding
    readings: dict[str, Reading]  # type: ignore[assignment]
    declared: list[str] = field(default_factory=list)  # categories named without a baseline
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of ordered categories
    storage: dict[str, Storage] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    na: tuple[str, ...] = ()
    conditions: tuple[str | None, ...] = (None,)
    derived: DerivedColumns | None = None
    counted: Counted | None = None
