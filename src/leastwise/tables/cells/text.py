"""Text columns, reduced to their distinct cells so that each spelling is examined once."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.tables.table import Cell, Chunk

_SPREADSHEET_ERRORS = "#n/a #na #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #nv #wert!"
MISSING_LEVEL = frozenset(
    ["", *f"na n/a n.a. <na> nan nat null \\n ? - -- – — {_SPREADSHEET_ERRORS}".split()]
)
# These are missing among numbers, but may well be levels of a category.
MISSING_NUMBER = MISSING_LEVEL | {
    "none",
    "nil",
    "missing",
    "unknown",
    "n.a",
    "n/d",
    "-nan",
    ".",
    "..",
    "...",
    "…",
    "---",
}
MISSING_NAME = "(missing)"

_NEEDLESS_DECIMALS = re.compile(r"(-?\d+)[.,]00?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


@dataclass(frozen=True)
class Text:
    """A column as its distinct cells, trimmed, and the position of each row's cell among them."""

    distinct: pl.Series
    codes: Integers

    @classmethod
    def of(cls, chunk: Chunk, name: str) -> "Text":
        if (cls, name) not in chunk.derived:
            cells = chunk.series(name)
            if cells.dtype.is_float():
                cells = cells.fill_nan(None)
            cells = cells.cast(pl.String).fill_null("")
            distinct = cells.unique(maintain_order=True)
            codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
            chunk.derived[cls, name] = cls(
                distinct.str.strip_chars(" \t\n\r\u00a0\u202f\u3000\u200b\ufeff"), codes
            )
        return chunk.derived[cls, name]

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def lowered(self) -> pl.Series:
        return self.distinct.str.to_lowercase()

    def is_missing(self, marks: frozenset[str], own_marks: tuple[str, ...]) -> Mask:
        return self.lowered.is_in(
            [*marks, *(mark.strip().lower() for mark in own_marks)]
        ).to_numpy()

    def first(self, chosen: Mask, chunk: Chunk, name: str) -> Cell:
        """The first cell among these distinct ones, which stand in order of appearance."""
        code = int(chosen.argmax())
        return Cell(chunk.place(int((self.codes == code).argmax()), name), self.distinct[code])


def level_name(cell: str) -> str:
    """Spacing, Unicode form, and 4.0 for 4 make no new level."""
    name = " ".join(unicodedata.normalize("NFC", cell).split())
    return whole[1] if name[-1:] == "0" and (whole := _NEEDLESS_DECIMALS.fullmatch(name)) else name


def level_key(name: str, case_sensitive: bool) -> str:
    """Names with one key are one level."""
    key = unicodedata.normalize(
        "NFKC", name.replace(",", ".") if _DECIMAL_COMMA.fullmatch(name) else name
    )
    return key if case_sensitive else (key.removesuffix(".") or key).casefold()
