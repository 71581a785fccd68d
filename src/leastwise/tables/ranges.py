"""The ranges of all of a chunk's plain numbers, found together, in one sweep of memory."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from leastwise.core.arrays import Floats
from leastwise.core.extents import Extent, extents
from leastwise.core.separate_columns import KINDS, SeparateColumns
from leastwise.tables.cells.parsing import is_plain, native_numbers
from leastwise.tables.table import Chunk

# So many of a column's values in a chunk are checksummed. All of them would slow every fit.
CHECKED_VALUES = 64


class RowMajor(NamedTuple):
    """A matrix in C order that some of a chunk's columns are views of. It is read by rows."""

    matrix: Floats
    positions: dict[str, int]


class PlainColumn(NamedTuple):
    """Typed numbers as they are stored, with NaN for null."""

    values: Floats
    extent: Extent
    checksum: int  # of evenly spaced values


def plain_columns(chunk: Chunk) -> dict[str, PlainColumn]:
    """Those of the usual dtypes of numbers, worked out once."""
    if PlainColumn not in chunk.derived:
        numbers = {
            name: native_numbers(column)
            for name, column in chunk.columns.items()
            if is_plain(column)
        }
        chunk.derived[PlainColumn] = _measured(numbers, chunk)
    return chunk.derived[PlainColumn]


def was_edited(chunk: Chunk) -> bool:
    """Whether its numbers, which may be a view of the caller's array, have visibly changed."""
    before: dict[str, PlainColumn] = chunk.derived.get(PlainColumn, {})
    now = _measured({name: column.values for name, column in before.items()}, chunk)
    return _fingerprints(now) != _fingerprints(before)


def have_same_numbers(chunks: Iterable[Chunk], others: Iterable[Chunk]) -> bool:
    """As far as each column's extent and checksum show."""
    ours = [_fingerprints(plain_columns(chunk)) for chunk in chunks]
    return ours == [_fingerprints(plain_columns(chunk)) for chunk in others]


def _fingerprints(columns: dict[str, PlainColumn]) -> dict[str, tuple[Extent, int]]:
    return {name: (column.extent, column.checksum) for name, column in columns.items()}


def _measured(numbers: dict[str, Floats], chunk: Chunk) -> dict[str, PlainColumn]:
    step = chunk.count // CHECKED_VALUES + 1
    return {
        name: PlainColumn(numbers[name], found, zlib.crc32(numbers[name][::step].tobytes()))
        for name, found in _extents(numbers, chunk.derived.get(RowMajor)).items()
    }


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
