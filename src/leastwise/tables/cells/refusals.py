"""The refusal of a column with cells that are not of its kind, and the ways out."""

import re

from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.evidence import Evidence

_INFINITIES = ("inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞")

# Such as 50+, <5 or "65 and over". To call these missing would drop just the extreme rows.
_BOUND = re.compile(
    r"([<>≤≥]|(under|over|below|above|less than|more than) )\D{0,3}\d.*"
    r"|.*\d ?(\+|plus\b|(or|and|&) (more|less|fewer|over|under|above|below|older|up)).*",
    re.IGNORECASE,
)


def ways_without_numbers(name: str) -> str:
    """The options that settle a whole column of a feature, whatever its cells hold."""
    return (
        f"To use its cells as labels, pass --categorical {quoted(name)}; "
        f"to leave it out, --drop {quoted(name)}."
    )


def stray_cell_error(
    noun: str, style: str, name: str, evidence: Evidence, *, is_training: bool
) -> DataError:
    """The refusal of a column in which some cell does not fit this style, and so is no `noun`."""
    cell = evidence.misfits.get(style)
    if cell is None:
        return DataError(
            f"Column {quoted(name)} must hold {noun}s, but has another type. Convert it first."
        )
    fitting = evidence.fits[style]
    strays = evidence.filled - fitting
    other_ways = f" {ways_without_numbers(name)}" if is_training else ""
    if noun == "number" and _BOUND.fullmatch(cell.text):
        return DataError(
            f"{cell} is a bound, not a number.\n"
            f"Replace each bound in the column with the number to use for it.{other_ways}"
        )
    if cell.text.lower() in _INFINITIES:
        problem = "is infinite"
    elif fitting > 1:
        problem = f"is not a {noun}, though {fitting:,} other cells are"
    elif fitting == 1:
        problem = f"is not a {noun}, though another cell is"
    else:
        return DataError(
            f"{cell} is not a {noun}, nor is any other cell there. "
            f"Use a column of {noun}s, or recode this one."
        )
    advice = f"Correct the cell, or treat it as missing with --na {quoted(cell.text)}."
    if strays > 1:
        advice += f" The column has {strays:,} cells that are not {noun}s.{other_ways}"
    return DataError(f"{cell} {problem}.\n{advice}")
