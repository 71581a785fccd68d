"""How the training table stored its columns, for an export that must read them as they are.

Fitting and predicting tidy names and cells, and need none of this.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.design.row_filter import take_rows
from leastwise.tables.cells.parsing import BOOLEANS, is_text
from leastwise.tables.cells.text import MISSING_LEVEL, MISSING_NUMBER, Text
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

_THOUSANDS = r"[0-9][, ][0-9]"


@dataclass(frozen=True, slots=True)
class Storage:
    """What was unusual about one column. Most have no such record."""

    header: str = ""  # where tidying changed it
    # The cells that differ from their level's name or, among numbers, unusual marks for missing.
    spellings: frozenset[str] = frozenset()
    is_boolean: bool = False
    has_thousands: bool = False  # as in 1,234.5

    def merge(self, later: "Storage") -> "Storage":
        return Storage(
            header=self.header or later.header,
            spellings=self.spellings | later.spellings,
            is_boolean=self.is_boolean or later.is_boolean,
            has_thousands=self.has_thousands or later.has_thousands,
        )


USUAL = Storage()


def merge_storage(first: dict[str, Storage], later: dict[str, Storage]) -> dict[str, Storage]:
    return {name: first.get(name, USUAL).merge(later.get(name, USUAL)) for name in first | later}


def of_category(chunk: Chunk, reader: Reader, column: str, rows: Integers | None) -> Storage:
    """The spellings in these rows only, since a level of other rows must stay out of the model."""
    levels = reader.levels(chunk, column)
    cells = Text.of(chunk, reader.spellings[column]).untrimmed.to_list()
    unusual = {
        code: cell
        for code, (cell, name) in enumerate(zip(cells, levels.names, strict=True))
        if cell != name and cell.lower() not in MISSING_LEVEL
    }
    if not unusual:
        return USUAL
    counts = np.bincount(take_rows(levels.codes, rows), minlength=len(cells))
    return Storage(spellings=frozenset(cell for code, cell in unusual.items() if counts[code]))


def of_numbers(chunk: Chunk, reader: Reader, column: str) -> Storage:
    name = reader.spellings[column]
    cells = chunk.columns[name]
    if not is_text(cells):
        is_boolean = isinstance(cells, pl.Series) and cells.dtype == pl.Boolean
        return Storage(is_boolean=True) if is_boolean else USUAL
    text = Text.of(chunk, name)
    missing_codes = np.unique(text.codes[np.isnan(reader.numbers(chunk, column).values)])
    marks = text.untrimmed.gather(missing_codes).to_list()
    reading = reader.column_types[column]
    may_have_thousands = reading.kind == "number" and reading.decimal == "."
    return Storage(
        spellings=frozenset(mark for mark in marks if mark.lower() not in MISSING_NUMBER),
        is_boolean=bool(text.is_among(BOOLEANS).any()),
        has_thousands=may_have_thousands and bool(text.matches(_THOUSANDS).any()),
    )
