"""How the training table stored its columns, for an export that must read them as they are.

Fitting and predicting tidy names and cells, and need none of this.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.design.row_filter import take_rows
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.numbers import SCALES
from leastwise.tables.cells.parsing import BOOLEANS, is_plain, is_text
from leastwise.tables.cells.text import MISSING_LEVEL, MISSING_NUMBER, Text
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

_FORMATTING = r"[-+0-9][, ][0-9]|−"  # a mark of thousands, a space after a sign, or a true minus

# The common spellings, in lower case. They are those that the SQL export reads.
_NUMBER = r"[-+−]?[0-9.,]+(?:e[-+−]?[0-9]+)?"
_CLOCK = r"[ t][0-9]{2}:[0-9]{2}(?::[0-9.]+)?[ zutcgm]*(?:[-+][0-9:]+)?"
_MIDDLE = r"(?:-[0-9]{2}-|/[0-9]{2}/|\.[0-9]{2}\.)"  # a field between two like marks
_SHORT_MIDDLE = _MIDDLE.replace("{2}", "{1,2}")
_YEAR_FIRST = (
    rf"[0-9]{{4}}{_MIDDLE}[0-9]{{2}}(?:{_CLOCK})?"
    r"|[0-9]{4}[-/m][0-9]{2}"
    r"|[0-9]{6}(?:[0-9]{2})?(?:\.0+)?"
)
_YEAR_LAST = (
    rf"[0-9]{{2}}{_MIDDLE}[0-9]{{4}}{_CLOCK}"
    rf"|[0-9]{{1,2}}{_SHORT_MIDDLE}[0-9]{{2}}(?:[0-9]{{2}})?"
)


@dataclass(frozen=True, slots=True)
class Storage:
    """What was unusual about one column. Most have no such record."""

    header: str = ""  # where tidying changed it
    # The cells that differ from their level's name or, among numbers, unusual marks for missing.
    spellings: frozenset[str] = frozenset()
    is_boolean: bool = False
    is_formatted: bool = False  # as in 1,234.5, or −3 with a true minus sign
    has_rare_spelling: bool = False  # of a number or a date, as in (3) or January 2012
    is_zoned: bool = False  # typed times with a zone, which a database shows in another

    def merge(self, later: "Storage") -> "Storage":
        return Storage(
            header=self.header or later.header,
            spellings=self.spellings | later.spellings,
            is_boolean=self.is_boolean or later.is_boolean,
            is_formatted=self.is_formatted or later.is_formatted,
            has_rare_spelling=self.has_rare_spelling or later.has_rare_spelling,
            is_zoned=self.is_zoned or later.is_zoned,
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
    if is_plain(cells):
        return USUAL
    if not is_text(cells):
        is_boolean = isinstance(cells, pl.Series) and cells.dtype == pl.Boolean
        is_zoned = bool(getattr(cells.dtype, "time_zone", None))
        return Storage(is_boolean=is_boolean, is_zoned=is_zoned)
    text = Text.of(chunk, name)
    missing_codes = np.unique(text.codes[np.isnan(reader.numbers(chunk, column).values)])
    marks = text.untrimmed.gather(missing_codes).to_list()
    reading = reader.column_types[column]
    is_rare = ~_is_common(text.untrimmed, reading)
    is_rare[missing_codes] = False
    return Storage(
        spellings=frozenset(mark for mark in marks if mark.lower() not in MISSING_NUMBER),
        is_boolean=bool(text.is_among(BOOLEANS).any()),
        is_formatted=reading.kind == "number" and bool(text.matches(_FORMATTING).any()),
        has_rare_spelling=bool(is_rare.any()),
    )


def _is_common(cells: pl.Series, reading: ColumnType) -> Mask:
    """Whether each cell is a number or a date in one of the common spellings."""
    if reading.kind == "date":
        shapes = [_YEAR_FIRST]
        if reading.date_order in ("dmy", "mdy"):
            shapes.append(_YEAR_LAST)
    else:
        for affix in filter(None, (reading.currency, reading.unit, " ")):
            cells = cells.str.replace_all(affix, "", literal=True)
        shapes = [f"{_NUMBER}(?:{'|'.join(SCALES)})?", *BOOLEANS]
    is_common = cells.str.contains(f"(?i)^ *(?:{'|'.join(shapes)}) *$")
    return is_common.fill_null(True).to_numpy()
