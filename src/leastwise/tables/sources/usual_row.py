"""What a row of data looks like in one table, and so which lines are comments."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from leastwise.tables.cells.text import MISSING_NUMBER
from leastwise.tables.sources.rows import (
    QuotedCell,
    Row,
    are_numbers,
    count_filled,
    is_number,
    numeric_columns,
)

_DIGITS = re.compile(r"\d+")
# A "#" that is joined to a label, as in #12 or #tag, and not followed by a space or a rule.
_JOINED_HASH = re.compile(r"#\w")


class UsualRow(NamedTuple):
    """What the first rows of data have in common."""

    width: int
    numeric_columns: list[int]
    label_forms: frozenset[str]  # of the cells in the first column
    starts_with_hash: bool  # whether most rows do, as with ids such as #12

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "UsualRow":
        plain = [row for row in rows if not row[0].startswith("#")]
        hashed = [row for row in rows if _is_hashed_label(row[0])]
        starts_with_hash = len(hashed) > len(plain) and not _are_commented_out(hashed, plain)
        data = [row[:width] for row in (plain + hashed if starts_with_hash else plain)]
        numeric = numeric_columns(data[len(data) // 4 :])  # a few headings may come first
        return cls(
            width=width,
            numeric_columns=numeric,
            label_forms=frozenset(_form(row[0]) for row in data),
            starts_with_hash=starts_with_hash,
        )

    def over_numbers(self, row: Row) -> list[str]:
        """A row's cells in the columns that hold numbers."""
        return [row[column].strip() for column in self.numeric_columns if column < len(row)]

    def fits(self, row: Row) -> bool:
        """Whether a row has numbers, and no words, where the data have numbers."""
        if not self.numeric_columns:
            return count_filled(row) == self.width
        return are_numbers(self.over_numbers(row))

    def has_label(self, cell: str) -> bool:
        """Whether the first column has cells like this one."""
        return _form(cell) in self.label_forms

    def is_comment(self, row: Row) -> bool:
        """Whether a row is a comment, or was commented out. Data may start with "#" too."""
        first = row[0].strip()
        if not first.startswith("#") or first.casefold() in MISSING_NUMBER:
            return False
        if self.has_label(first):
            return False
        if isinstance(row[0], QuotedCell) or first.startswith("# of "):
            return not self.fits(row)
        if not _JOINED_HASH.match(first):
            return True
        if self.starts_with_hash:
            return _is_prose(row) and not any(map(is_number, self.over_numbers(row)))
        was_a_label = self.has_label(first[1:])
        return was_a_label or 0 in self.numeric_columns or not self.fits(row)


def _form(label: str) -> str:
    """A label with its numbers made alike, so that r499 and r500 have one form."""
    return _DIGITS.sub("0", label)


def _is_hashed_label(cell: str) -> bool:
    return _JOINED_HASH.match(cell) is not None or _form(cell) == "# 0"


def _are_commented_out(hashed: Sequence[Row], plain: Sequence[Row]) -> bool:
    """Whether most rows would look like the plain ones, but for their "#"."""
    plain_forms = {_form(row[0]) for row in plain}
    alike = [row for row in hashed if _form(row[0][1:].lstrip()) in plain_forms]
    return 2 * len(alike) > len(hashed)


def _is_prose(row: Row) -> bool:
    return " " in row[0].strip()
