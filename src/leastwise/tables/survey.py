"""What a column's cells could be, file by file, and how the files store them."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import likely_kind
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.gathering import gather
from leastwise.tables.cells.parsing import is_text
from leastwise.tables.cells.text import MANY_ROWS
from leastwise.tables.table import Chunk, RawColumn

# Types whose values are read as numbers, but do not mean what plain numbers do.
_MEANINGS = {
    pl.Boolean: "true and false",
    pl.Duration: "durations",
    pl.Time: "times of day",
    pl.Date: "dates",
    pl.Datetime: "dates",
}


class Survey(NamedTuple):
    """One column, over some chunks."""

    whole: Evidence
    by_file: dict[int, Evidence]  # by the file's position in the table
    meanings: dict[str, str]  # what the values are, with the label of the first file to hold each
    came_as_numbers: bool  # in some chunk, which then no longer shows how its cells were spelled
    came_as_text: bool  # in some chunk

    def merge(self, later: "Survey") -> "Survey":
        by_file = self.by_file.copy()
        for file, cells in later.by_file.items():
            by_file[file] = by_file[file].merge(cells) if file in by_file else cells
        return Survey(
            whole=self.whole.merge(later.whole),
            by_file=by_file,
            meanings=later.meanings | self.meanings,
            came_as_numbers=self.came_as_numbers or later.came_as_numbers,
            came_as_text=self.came_as_text or later.came_as_text,
        )

    def lost_spellings(self) -> bool:
        """Whether some chunk came as numbers, making 1 of 001, though the cells may be labels."""
        cells = self.whole
        if not (self.came_as_numbers and self.came_as_text):
            return False
        may_be_labels = cells.traits.counts["padded"] > 0 or cells.traits.counts["choices"] > 0
        return may_be_labels or not cells.all_fit("number") or likely_kind(cells) == "category"

    def missed_a_unit(self) -> bool:
        """Whether some chunk could not see that the column has a unit.

        It had too few cells like 31psi to tell them from codes, or had plain numbers where other
        chunks have percentages.
        """
        cells = self.whole
        if not cells.all_fit("number"):
            return cells.suffixed.are_measurements
        return self.came_as_numbers and any(affix.unit == "%" for affix in cells.affixes)

    def check_one_meaning(self, name: str) -> None:
        """Refuse a column that holds, say, durations in one file and plain numbers in another."""
        if len(self.meanings) <= 1:
            return
        holdings = [f"{meaning} in {label}" for meaning, label in sorted(self.meanings.items())]
        raise DataError(
            f"Column {quoted(name)} holds {', but '.join(holdings)}. "
            "Store it as one type in every file."
        )


@dataclass(frozen=True, slots=True)
class Surveyor:
    """Called on a chunk, it surveys these columns."""

    columns: tuple[str, ...]
    na: tuple[str, ...]
    with_units: frozenset[str] = frozenset()  # the columns that are known to have a unit
    keys: frozenset[str] = frozenset()  # the columns that serve only as keys

    def __call__(self, chunk: Chunk) -> dict[str, Survey]:
        return {name: self._survey(chunk, name) for name in self.columns}

    def _survey(self, chunk: Chunk, name: str) -> Survey:
        column = chunk.columns[name]
        if name in self.keys and chunk.count > MANY_ROWS and is_text(column):
            from leastwise.tables.keys.reading import key_evidence

            cells = key_evidence(chunk, name, self.na)
        else:
            cells = gather(chunk, name, self.na, has_unit=name in self.with_units)
        meaning = _meaning(column, cells) if chunk.is_one_of_many else None
        return Survey(
            whole=cells,
            by_file={chunk.file: cells},
            meanings={meaning: chunk.label} if meaning else {},
            came_as_numbers=isinstance(column, pl.Series) and column.dtype.is_numeric(),
            came_as_text=is_text(column),
        )


def _meaning(column: RawColumn, cells: Evidence) -> str | None:
    """What a chunk's values are, or None if they could go with more than one type."""
    if not cells.filled:
        return None
    if isinstance(column, pl.Series) and column.dtype.base_type() in _MEANINGS:
        return _MEANINGS[column.dtype.base_type()]
    may_be_times = cells.all_fit("date") or cells.all_fit("duration")
    return "plain numbers" if cells.all_fit("number") and not may_be_times else None
