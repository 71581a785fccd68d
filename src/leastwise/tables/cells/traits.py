"""What a column's text shows beyond the styles that it fits.

1 stop, 01001 and 1,2 all read as numbers. It takes the whole column to show that they are labels.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from leastwise.core.arrays import Mask
from leastwise.tables.cells.name_hints import names_code, names_number
from leastwise.tables.cells.text import Text
from leastwise.tables.table import Cell

Trait = Literal[
    "mark",  # a missing value, written with neither letters nor digits: ":"
    "footnote",  # 22*
    "spaced unit",  # 3 b
    "padded",  # 01001
    "named code",  # 01, under a name such as state_code
    "choices",  # 1,2 or 2;1;3
    "choices in order",  # 1,2
    "no choice",  # 250 or 1.5
    "compound duration",  # 1:20:00, 59:30 or 2h 50m
    "two fields",  # 59:30
    "minutes first",  # two fields that cannot be a time of day: 59:30 or 1:23.4
    "NA",
    "capitals",  # APAC or ZA
    "two capitals",  # ZA
]

# A column with more distinct cells than this is no short list of labels.
LABELS_AT_MOST = 20
# Ages and bearings are padded to two or three digits. Longer padded numbers are codes.
SHORT_WIDTH = 3

# The patterns below are for polars, so they are in the syntax of Rust's regex crate.
_PADDED = r"^0[0-9]+$"
_CHOICE = r"(?:1?[1-9]|10|20)"  # a question seldom offers more
_CHOICES = rf"^{_CHOICE}(?:[,;] ?{_CHOICE})+$"
_ANY_CHOICES = rf"^(?:0|{_CHOICE}(?:[,;] ?{_CHOICE})*)$"
_CAPITALS = r"^[A-Z]{2,5}$"
_TWO_CAPITALS = r"^[A-Z]{2}$"


@dataclass(frozen=True, slots=True)
class Traits:
    """How many cells have each trait, and the first that does."""

    counts: Counter[Trait] = field(default_factory=Counter)
    cells: dict[Trait, Cell] = field(default_factory=dict)
    spellings: frozenset[str] = frozenset()  # the distinct cells; stops growing past the limit
    widths: frozenset[int] = frozenset()  # of the cells, in characters
    short_values: frozenset[int] = frozenset()  # of the cells that are short whole numbers

    def merge(self, later: "Traits") -> "Traits":
        has_too_many = len(self.spellings) > LABELS_AT_MOST
        return Traits(
            counts=self.counts + later.counts,
            cells=later.cells | self.cells,
            spellings=self.spellings if has_too_many else self.spellings | later.spellings,
            widths=self.widths | later.widths,
            short_values=self.short_values | later.short_values,
        )


def traits_of_digits(text: Text, filled: Mask, name: str) -> dict[Trait, Mask]:
    """Which distinct cells have the traits of codes, and of answers to a multiple choice."""
    traits: dict[Trait, Mask] = {"no choice": filled & ~text.matches(_ANY_CHOICES)}
    is_padded = text.matches(_PADDED)
    if is_padded.any() and not names_number(name):
        traits["padded"] = is_padded
        traits["named code"] = is_padded & names_code(name)
    is_list = text.matches(_CHOICES)
    if is_list.any():
        lists = [
            [int(choice) for choice in re.split("[,;]", cell)]
            for cell in text.distinct.filter(is_list)
        ]
        traits["choices"] = _among(is_list, [len(set(one)) == len(one) for one in lists])
        traits["choices in order"] = _among(is_list, [sorted(set(one)) == one for one in lists])
    return traits


def short_values(cells: pl.Series) -> frozenset[int]:
    """The values of the cells that are whole numbers of a few digits."""
    short = cells.filter(cells.str.len_chars() <= SHORT_WIDTH)
    return frozenset(short.cast(pl.Int64, strict=False).drop_nulls())


def traits_of_capitals(text: Text, filled: Mask, na: tuple[str, ...]) -> dict[Trait, Mask]:
    """Which distinct cells are codes in capitals, and which are NA unless the user named it."""
    if filled.any() and not text.distinct[int(filled.argmax())].isupper():
        return {}  # spares most columns the patterns
    return {
        "NA": text.is_na_code(na),
        "capitals": filled & text.matches(_CAPITALS),
        "two capitals": filled & text.matches(_TWO_CAPITALS),
    }


def _among(chosen: Mask, answers: list[bool]) -> Mask:
    """A mask of all the cells, from an answer for each of the chosen ones."""
    mask = np.zeros_like(chosen)
    mask[chosen] = answers
    return mask
