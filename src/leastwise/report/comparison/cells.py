"""The cells of a table of models, and how many digits their numbers get."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from leastwise.support.wording import UNDEFINED

STARS = {"*": 0.05, "**": 0.01, "***": 0.001}  # the p-value that each is below, as in R

USUAL_DECIMALS = 3
MOST_DECIMALS = 7  # past these, or past the largest plain number, an exponent is easier to read
LARGEST_PLAIN = 1e10
ENOUGH_DIGITS = 3  # a large figure gives up the usual decimals once it has these


class Cell(NamedTuple):
    """A word, or a number in two parts that meet where the cells of a column are aligned."""

    whole: str = ""  # up to the decimal point
    fraction: str = ""  # from it on
    stars: str = ""
    is_number: bool = False

    @property
    def text(self) -> str:
        return self.whole + self.fraction + self.stars


class Row(NamedTuple):
    label: str  # empty for the standard errors, which go under their estimates
    cells: list[Cell]  # one for each model


def number_cell(text: str, stars: str = "") -> Cell:
    """From a number's text, which may be in brackets."""
    point = re.search(r"[.)]|$", text)
    assert point
    return Cell(text[: point.start()], text[point.start() :], stars, is_number=True)


def figure_cell(value: float | None, style: str, stars: str = "") -> Cell:
    """The value in this format, or a dash if there is none."""
    return Cell(UNDEFINED) if value is None else number_cell(format(value, style), stars)


def count_cell(count: int | None) -> Cell:
    """A count has no decimal point to go by, so it is centred as a word is."""
    return Cell("" if count is None else f"{count:,}")


def stars_for(p_value: float | None) -> str:
    earned = [stars for stars, level in STARS.items() if p_value is not None and p_value < level]
    return earned[-1] if earned else ""


def shared_style(
    values: Sequence[float | None], finest: Sequence[float | None], digits: int
) -> str:
    """One format for some values, which shows so many digits of the least of the `finest`."""
    largest = max((abs(value) for value in values if value), default=1.0)
    least = min((abs(value) for value in finest if value), default=largest)
    usual = min(USUAL_DECIMALS, ENOUGH_DIGITS - 1 - _magnitude(least))
    decimals = max(0, usual, digits - 1 - _magnitude(least))
    if largest >= LARGEST_PLAIN or -_magnitude(largest) >= MOST_DECIMALS - 1:
        return f"z.{max(digits, ENOUGH_DIGITS) - 1}e"
    return f"z,.{min(decimals, MOST_DECIMALS)}f"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value))


def aligned(cells: list[Cell]) -> list[str]:
    """A column's texts, with the decimal points in line and the words centred over them."""
    numbers = [cell for cell in cells if cell.is_number]
    before = max((len(cell.whole) for cell in numbers), default=0)
    after = max((len(cell.fraction + cell.stars) for cell in numbers), default=0)
    texts = [
        cell.whole.rjust(before) + (cell.fraction + cell.stars).ljust(after)
        if cell.is_number
        else cell.text
        for cell in cells
    ]
    width = max(map(cell_len, texts))
    gaps = [width - cell_len(text) for text in texts]
    return [
        " " * (gap // 2) + text + " " * (gap - gap // 2)
        for text, gap in zip(texts, gaps, strict=True)
    ]
