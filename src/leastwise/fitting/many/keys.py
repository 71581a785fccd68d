"""The groups of a table: their levels, their keys as the table holds them, and their order."""

from dataclasses import dataclass
from typing import NamedTuple

from leastwise.core.arrays import Integers
from leastwise.design.dataset import Dataset
from leastwise.findings import Finding, note
from leastwise.support.wording import joined, quoted
from leastwise.tables.keys.cells import KeyCells
from leastwise.tables.keys.levels import KeyLevels, union
from leastwise.tables.keys.tally import is_time_to_join
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


class _Piece(NamedTuple):
    levels: KeyLevels
    cells: KeyCells


class Groups(NamedTuple):
    """Every group that has a row, whether or not the row can be used."""

    levels: KeyLevels  # they give each group its code
    order: Integers | None  # the codes, in the order of the keys; None if that is their own
    cells: KeyCells  # in the order of the keys

    def findings(self, *, case_sensitive: bool) -> list[Finding]:
        respelled = [name for name in self.cells.frame.columns if name in self.cells.respelled]
        if not respelled:
            return []
        message = (
            f"In {joined(map(quoted, respelled))}, some spellings differ so little, as in their "
            "spacing or letter case, that they make one group. Its key is the first of them."
        )
        if not case_sensitive:
            message += " --case-sensitive keeps letter cases apart."
        return [note("merged_levels", message, *respelled)]


def has_own_types(dataset: Dataset) -> bool:
    """Whether every file stores its columns' types. If not, cells take those they were read as."""
    return all(file.has_types for file in dataset.scan.table.files())


def find_groups(dataset: Dataset) -> Groups:
    finder = _Finder(
        reader=dataset.reader,
        columns=dataset.specification.roles.by,
        case_sensitive=dataset.options.case_sensitive,
    )
    levels, cells = _joined(dataset.scan.reduce(finder, _merge))
    has_types = has_own_types(dataset)
    untyped = [name for name in finder.columns if not (has_types and finder.reader.is_stored(name))]
    cells = cells.with_numbers(untyped)
    order = cells.order(levels)
    return Groups(levels=levels, order=order, cells=cells if order is None else cells.take(order))


@dataclass(frozen=True, slots=True)
class _Finder:
    reader: Reader
    columns: tuple[str, ...]
    case_sensitive: bool

    def __call__(self, chunk: Chunk) -> list[_Piece]:
        levels = self.reader.key(chunk, self.columns, self.case_sensitive).levels
        return [_Piece(levels, KeyCells.of(chunk, self.reader, self.columns, self.case_sensitive))]


def _merge(earlier: list[_Piece], later: list[_Piece]) -> list[_Piece]:
    pieces = earlier + later
    is_due = is_time_to_join(len(piece.levels) for piece in pieces)
    return [_joined(pieces)] if is_due else pieces


def _joined(pieces: list[_Piece]) -> _Piece:
    if len(pieces) == 1:
        return pieces[0]
    levels, places = union([piece.levels for piece in pieces])
    return _Piece(levels, KeyCells.join([piece.cells for piece in pieces], places, levels))
