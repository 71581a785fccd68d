"""Text columns, reduced to their distinct cells so that each spelling is examined once."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.tables.printing import as_text, needs_printing
from leastwise.tables.table import Cell, Chunk

_USUAL_MARKS = "na n/a n.a. <na> nan nat null \\n ? - -- – —"
_SPREADSHEET_ERRORS = "#n/a #na #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #nv #wert!"
# These are missing among numbers, but may well be levels of a category.
_MARKS_AMONG_NUMBERS = "none nil missing unknown n.a n/d -nan . .. ... … ---"

# The cells, in lower case, that stand for a missing value in a category and among numbers.
MISSING_LEVEL = frozenset(["", *_USUAL_MARKS.split(), *_SPREADSHEET_ERRORS.split()])
MISSING_NUMBER = MISSING_LEVEL | frozenset(_MARKS_AMONG_NUMBERS.split())

# For polars. Among numbers, a cell with neither letters nor digits is missing, as is Eurostat's
# flagged ": c". Signs that stand for an amount or a grade are not: ∞, +, <, $ and ★.
MISSING_MARK = r"^(?:[\p{P} ~^=|×°●○■□]+|: ?[a-z]{1,3})$"

# The level that a category's missing cells form.
MISSING_NAME = "(missing)"

# Ordinary, no-break, ideographic and zero-width spaces, and the byte-order mark.
_PADDING = " \t\n\r\u00a0\u202f\u3000\u200b\ufeff"

# Python looks up so many cells in less time than polars takes to plan a query.
FEW_CELLS = 500
# It also numbers the cells of so many rows sooner.
FEW_ROWS = 2_000
# Writing out so many integers takes longer than planning one.
MANY_ROWS = 10_000

_WORDS = re.compile(r"[A-Za-z]\D*")
# Such as 4.0 or 4,00. Three zeros are left alone, because they may be thousands.
_NEEDLESS_DECIMALS = re.compile(r"(?P<whole>-?\d+)[.,]00?")
# Such as 1,5, which is the same level as 1.5.
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


@dataclass(frozen=True)
class Text:
    """A column as its distinct cells, trimmed, and the position of each row's cell among them."""

    distinct: pl.Series  # in order of first appearance
    codes: Integers
    untrimmed: pl.Series  # the distinct cells as they were stored

    @classmethod
    def of(cls, chunk: Chunk, name: str, *, is_key: bool = False) -> "Text":
        """A chunk's column as text, worked out once. A key is expected to have many levels."""
        key = (cls, name)
        if key not in chunk.derived:
            cells = chunk.series(name).alias("")  # polars takes a name like ^a$ for a pattern
            if (typed := chunk.typed_numbers(name)) is not None:
                # Padding keeps the number 1.125 apart from that text, which may mean 1125.
                cells = (cells + "\N{ZERO WIDTH SPACE}").zip_with(typed.is_not_null(), cells)
            is_long_key = is_key and len(cells) > MANY_ROWS and not needs_printing(cells)
            chunk.derived[key] = cls._from_many(cells) if is_long_key else cls._from_cells(cells)
        return chunk.derived[key]

    @classmethod
    def _from_cells(cls, cells: pl.Series) -> "Text":
        if cells.dtype.is_integer() and len(cells) > MANY_ROWS and not cells.has_nulls():
            return cls._from_integers(cells)
        is_coded = isinstance(cells.dtype, pl.Categorical | pl.Enum)
        if is_coded and len(cells) > MANY_ROWS and not cells.has_nulls():
            return cls._from_codes(cells)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        cells = as_text(cells)
        if len(cells) <= FEW_ROWS:
            return cls._from_few(cells.to_list())
        if cells.has_nulls():
            cells = cells.fill_null("")
        distinct = cells.unique(maintain_order=True)
        codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
        return cls(distinct=distinct.str.strip_chars(_PADDING), codes=codes, untrimmed=distinct)

    @classmethod
    def _from_few(cls, cells: list[str | None]) -> "Text":
        code_of: dict[str, int] = {}
        codes = [code_of.setdefault(cell or "", len(code_of)) for cell in cells]
        return cls(
            distinct=pl.Series([cell.strip(_PADDING) for cell in code_of], dtype=pl.String),
            codes=np.array(codes, np.uint32),
            untrimmed=pl.Series(list(code_of), dtype=pl.String),
        )

    @classmethod
    def _from_many(cls, cells: pl.Series) -> "Text":
        from leastwise.tables.cells.appearances import first_appearances

        firsts, codes = first_appearances(cells)
        distinct = cells.gather(firsts)
        if distinct.has_nulls() or distinct.dtype.is_float():  # some may be written alike
            text = cls._from_cells(distinct)
            return replace(text, codes=text.codes.take(codes))
        written = as_text(distinct)
        return cls(distinct=written.str.strip_chars(_PADDING), codes=codes, untrimmed=written)

    @classmethod
    def _from_integers(cls, cells: pl.Series) -> "Text":
        """Only the distinct numbers are written out."""
        distinct = cells.unique(maintain_order=True)
        codes = cells.replace_strict(distinct, np.arange(len(distinct), dtype=np.uint32))
        written = distinct.cast(pl.String)
        return cls(distinct=written, codes=codes.to_numpy(), untrimmed=written)

    @classmethod
    def _from_codes(cls, cells: pl.Series) -> "Text":
        """A declared category has a code for each row already, which need only be renumbered."""
        stored = cells.to_physical()
        firsts = stored.arg_unique()
        own_codes = stored.gather(firsts).to_numpy()
        places = np.empty(int(own_codes.max()) + 1, np.uint32)
        places[own_codes] = np.arange(len(own_codes))
        written = as_text(cells.gather(firsts))
        return cls(
            distinct=written.str.strip_chars(_PADDING),
            codes=places.take(stored.to_numpy()),
            untrimmed=written,
        )

    @cached_property
    def counts(self) -> Integers:
        """How many rows hold each distinct cell."""
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def lowered(self) -> pl.Series:
        return self.distinct.str.to_lowercase()

    def is_missing(self, marks: frozenset[str], own_marks: tuple[str, ...]) -> Mask:
        """Which distinct cells are among the usual marks for missing, or the user's own."""
        own_lowered = [mark.strip().lower() for mark in own_marks]
        return self.is_among(marks.union(own_lowered))

    def is_missing_number(self, own_marks: tuple[str, ...]) -> Mask:
        """Which distinct cells stand for a missing value among numbers or dates."""
        return self.is_missing(MISSING_NUMBER, own_marks) | self.matches(MISSING_MARK)

    def is_na_code(self, own_marks: tuple[str, ...]) -> Mask:
        """Which distinct cells are NA in capitals, unless the user named that as missing."""
        is_named = any(mark.strip().lower() == "na" for mark in own_marks)
        return (self.distinct == "NA").to_numpy() & (not is_named)

    def is_among(self, words: Collection[str]) -> Mask:
        """Which distinct cells, in lower case, are one of these words."""
        if len(self.distinct) > FEW_CELLS:
            return self.lowered.is_in(list(words)).to_numpy()
        return np.array([cell.lower() in words for cell in self.distinct.to_list()], bool)

    def are_words(self, chosen: Mask) -> bool:
        """Whether the cells are few, and each chosen one has a letter first and no digit."""
        if len(self.distinct) > FEW_CELLS:
            return False
        return all(map(_WORDS.fullmatch, compress(self.distinct.to_list(), chosen)))

    def matches(self, pattern: str) -> Mask:
        """Which distinct cells this regular expression is found in."""
        return self.distinct.str.contains(pattern).to_numpy()

    def count_rows(self, chosen: Mask) -> int:
        """How many rows hold one of the chosen distinct cells."""
        return int(self.counts @ chosen)

    def first(self, chosen: Mask, chunk: Chunk, name: str) -> Cell:
        """The first cell of the column that is one of the chosen distinct cells."""
        return self.first_with_code(int(chosen.argmax()), chunk, name)

    def first_with_code(self, code: int, chunk: Chunk, name: str) -> Cell:
        row = int((self.codes == code).argmax())
        return Cell(place=chunk.place(row, name), text=self.distinct[code])


def level_name(cell: str) -> str:
    """The level that a cell names. Spacing, Unicode form, and 4.0 for 4 make no new level."""
    name = " ".join(unicodedata.normalize("NFC", cell).split())
    if not name.endswith("0"):  # spares most names the regular expression
        return name
    match = _NEEDLESS_DECIMALS.fullmatch(name)
    return match["whole"] if match else name


def level_key(name: str, case_sensitive: bool) -> str:
    """What is compared to tell levels apart: names with one key are one level."""
    if _DECIMAL_COMMA.fullmatch(name):
        name = name.replace(",", ".")
    key = unicodedata.normalize("NFKC", name)
    if case_sensitive:
        return key
    without_full_stop = key.removesuffix(".") or key
    return without_full_stop.casefold()
