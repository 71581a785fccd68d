"""The ranges of all of a chunk's plain numbers, found together, in one sweep of memory."""

from typing import NamedTuple

from leastwise.core.arrays import Floats
from leastwise.core.extents import Extent, extents
from leastwise.core.separate_columns import KINDS, SeparateColumns
from leastwise.tables.cells.parsing import is_plain, native_numbers
from leastwise.tables.table import Chunk


class RowMajor(NamedTuple):
    """A matrix in C order that some of a chunk's columns are views of. It is read by rows."""

    matrix: Floats
    positions: dict[str, int]


class PlainColumn(NamedTuple):
    """Typed numbers as they are stored, with NaN for null."""

    values: Floats
    extent: Extent


def plain_columns(chunk: Chunk) -> dict[str, PlainColumn]:
    """Those of the usual dtypes of numbers, worked out once."""
    if PlainColumn not in chunk.derived:
        numbers = {
            name: native_numbers(column)
            for name, column in chunk.columns.items()
            if is_plain(column)
        }
        chunk.derived[PlainColumn] = {
            name: PlainColumn(numbers[name], found)
            for name, found in _extents(numbers, chunk.derived.get(RowMajor)).items()
        }
    return chunk.derived[PlainColumn]


def _extents(numbers: dict[str, Floats], row_major: RowMajor | None) -> dict[str, Extent]:
    found = {}
    if row_major:
        of_matrix = extents(row_major.matrix)
        found = {name: of_matrix[at] for name, at in row_major.positions.items() if name in numbers}
    others = [name for name in numbers if name not in found and numbers[name].dtype in KINDS]
    if others:
        separate = SeparateColumns(tuple(numbers[name] for name in others))
        found.update(zip(others, extents(separate), strict=True))
    return found
