"""Rows of text, as a file or a sheet holds them, and quick guesses at what their cells are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from leastwise.tables.cells.text import MISSING_NUMBER

Row = Sequence[str]

# So many rows are enough to tell whether a column holds numbers.
NUMERIC_SAMPLE_ROWS = 30

# No number is this long, and the pattern below would be slow to find that out.
_TOO_LONG_FOR_A_NUMBER = 64

# Only enough to tell data from headings. The real parsers are in `tables.cells`.
_NUMBER_OR_DATE = re.compile(
    r"[^\w\[]{0,3}"  # a sign or a currency, but not the bracket of a unit such as [1/s]
    r"\d[\d.,'/:\s-]*"  # digits, and the marks that numbers and dates have among them
    r"([eE][-+]?\d+|T[\d:.Z+-]+)?"  # an exponent, or a time of day
    r"([^\w(\[]*|\s+\S{1,6})"  # symbols such as %, or a short unit after a space
)


class QuotedCell(str):
    """A cell that the file has in quotes, where that matters: its "#" starts no comment."""

    __slots__ = ()


def trimmed(row: Row) -> tuple[str, ...]:
    """A row without the spaces around its cells, or the blank cells at its end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def count_filled(row: Row) -> int:
    """How many of the cells are not blank."""
    return len([cell for cell in row if cell.strip()])


def usual_width(lengths: Iterable[int]) -> int:
    """The commonest of some rows' lengths, and the earliest of any that tie."""
    ((width, _),) = Counter(lengths).most_common(1)
    return width


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return len(cell) < _TOO_LONG_FOR_A_NUMBER and _NUMBER_OR_DATE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, nor a date, nor missing."""
    return cell.casefold() not in MISSING_NUMBER and not is_number(cell)


def are_numbers(cells: Row) -> bool:
    """Whether some of the cells are numbers, and the others are missing."""
    return any(map(is_number, cells)) and not any(map(is_word, cells))


def numeric_columns(body: Sequence[Row]) -> list[int]:
    """The positions of the columns that have more numbers than words."""
    sample = body[:NUMERIC_SAMPLE_ROWS]
    numeric = []
    for column in range(max(map(len, sample), default=0)):
        cells = [row[column] for row in sample if column < len(row)]
        numbers = [cell for cell in cells if is_number(cell)]
        words = [cell for cell in cells if is_word(cell)]
        if len(numbers) > len(words):
            numeric.append(column)
    return numeric
