"""What a column's cells could be, file by file, and how the files store them."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import polars as pl

from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.evidence import Evidence, gather
from leastwise.tables.table import Chunk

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

    by_file: dict[int, Evidence]  # by the file's position in the table
    meanings: dict[str, str]  # what the values are, with the label of the first file to hold each
    came_as_numbers: bool  # in some chunk, which then no longer shows how its cells were spelled

    def merge(self, later: "Survey") -> "Survey":
        by_file = self.by_file.copy()
        for file, cells in later.by_file.items():
            by_file[file] = by_file[file].merge(cells) if file in by_file else cells
        return Survey(
            by_file=by_file,
            meanings=later.meanings | self.meanings,
            came_as_numbers=self.came_as_numbers or later.came_as_numbers,
        )

    def whole(self) -> Evidence:
        """The evidence of all the files together."""
        return reduce(Evidence.merge, self.by_file.values())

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

    def __call__(self, chunk: Chunk) -> dict[str, Survey]:
        return {name: self._survey(chunk, name) for name in self.columns}

    def _survey(self, chunk: Chunk, name: str) -> Survey:
        column = chunk.columns[name]
        cells = gather(chunk, name, self.na)
        if not isinstance(column, pl.Series):  # a frame's own numbers, which no text lies behind
            return Survey(by_file={chunk.file: cells}, meanings={}, came_as_numbers=False)
        dtype = column.dtype
        meaning = _meaning(dtype, cells) if chunk.is_one_of_many else None
        return Survey(
            by_file={chunk.file: cells},
            meanings={meaning: chunk.label} if meaning else {},
            came_as_numbers=dtype.is_numeric(),
        )


def _meaning(dtype: pl.DataType, cells: Evidence) -> str | None:
    """What a chunk's values are, or None if they could go with more than one type."""
    if not cells.filled:
        return None
    if typed := _MEANINGS.get(dtype.base_type()):
        return typed
    are_plain = cells.all_fit("number") and not cells.all_fit("date")
    return "plain numbers" if are_plain else None
