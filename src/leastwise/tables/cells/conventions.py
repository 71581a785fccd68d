"""Which decimal mark and which order of dates a column uses.

The column's own cells decide if they can. Failing that, the rest of the table and the model's
training data have a say. What is still ambiguous is refused, with the cell and the fix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from leastwise.errors import DataError
from leastwise.options import DateOrder, DecimalMark, ReadingOptions
from leastwise.support.wording import quoted
from leastwise.tables.cells.dates import ORDERS
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.gathering import gather
from leastwise.tables.cells.labels import may_be_choices
from leastwise.tables.cells.numbers import DECIMAL_MARKS
from leastwise.tables.cells.parsing import is_text
from leastwise.tables.table import Cell, Chunk

# Empty where no cell depended on the order.
ChosenOrder = Literal["", DateOrder]

_FIRST_FIELDS = {"dmy": "day", "mdy": "month", "ymd": "year"}


@dataclass(frozen=True, slots=True)
class Conventions:
    """What the user and the rest of the table say about a column that could be read two ways."""

    options: ReadingOptions
    agreed_decimal_mark: Callable[[], DecimalMark | None]  # costs a read, and is seldom needed
    separator: str
    assume: Callable[[str], None]  # adds to the note on how the table was read


def agreed_decimal_mark(sample: Chunk, na: tuple[str, ...]) -> DecimalMark | None:
    """The mark that a table's unambiguous columns use, if they agree."""
    marks: set[DecimalMark] = set()
    for name, column in sample.columns.items():
        if not is_text(column):
            continue
        evidence = gather(sample, name, na)
        possible = [mark for mark in DECIMAL_MARKS if evidence.all_fit(mark)]
        if len(possible) == 1 and not may_be_choices(evidence):
            marks.add(possible[0])
    return marks.pop() if len(marks) == 1 else None


def choose_decimal_mark(
    evidence: Evidence, conventions: Conventions, trained: DecimalMark | None
) -> DecimalMark:
    """The decimal mark of a column of numbers. `trained` is that of the model's own data."""
    given = conventions.options.decimal
    allowed = [mark for mark in DECIMAL_MARKS if not given or mark == given]
    possible = [mark for mark in allowed if evidence.all_fit(mark)]
    if not possible:
        usual = max(allowed, key=lambda mark: evidence.fits[mark])
        source = "by --decimal" if given else "elsewhere in the column"
        raise DataError(
            f"{evidence.misfits[usual]} is not a number when the decimal mark is {quoted(usual)}, "
            f"as it is {source}. Write the column one way."
        )
    mark = possible[0]
    ambiguous = evidence.ambiguous.get("number")
    if len(possible) > 1 and ambiguous:
        mark = _settle_decimal_mark(ambiguous, conventions, trained)
        if mark not in ambiguous.text:
            others = "commas" if mark == "." else "points"
            conventions.assume(f"{others} in numbers mark thousands")
    if mark == "," and not given:
        conventions.assume("decimal commas")
    return mark


def refuse_possible_choices(name: str, evidence: Evidence, conventions: Conventions) -> None:
    """Refuse 1,2 among 1 and 2, unless something else shows that the table has decimal commas."""
    if conventions.options.decimal == "," or not may_be_choices(evidence):
        return
    agreed = conventions.agreed_decimal_mark()
    if agreed == "," or (agreed is None and conventions.separator == ";"):
        return
    raise DataError(
        f"{evidence.traits.cells['choices']} could be a list of choices or have a decimal comma, "
        f'and no other cell shows which. Say so with --categorical {quoted(name)} or --decimal ",".'
    )


def _settle_decimal_mark(
    cell: Cell, conventions: Conventions, trained: DecimalMark | None
) -> DecimalMark:
    """The mark of a column whose every cell, like 1,234, can be read both ways."""
    if agreed := conventions.agreed_decimal_mark():
        return agreed
    if trained == ",":
        return ","
    if conventions.separator == ",":  # those who write decimal commas seldom separate by commas
        return "."
    # Semicolons stand where commas may be decimal marks, so they leave both marks in doubt.
    if "." in cell.text and conventions.separator != ";":
        return "."
    raise DataError(
        f"{cell} could hold a decimal mark or a thousands mark, and no other cell shows which. "
        'Say so with --decimal "." or --decimal ",".'
    )


def choose_date_order(
    name: str, evidence: Evidence, conventions: Conventions, trained: ChosenOrder
) -> ChosenOrder:
    """The order of the fields in a column of dates. `trained` is that of the model's own data."""
    if short := evidence.ambiguous.get("short year"):
        conventions.assume(f"two-digit years, as in {quoted(short.text)}, are 1950 to 2049")
    given = conventions.options.date_order
    allowed = [order for order in ORDERS if not given or order == given]
    possible = [order for order in allowed if evidence.all_fit(order)]
    if not possible:
        commoner = "mdy" if evidence.fits["mdy"] > evidence.fits["dmy"] else "dmy"
        usual = given or commoner
        raise DataError(
            f"{evidence.misfits[usual]} is not a date if the {_FIRST_FIELDS[usual]} "
            "comes first. Write the dates one way."
        )
    order = possible[0]
    if "dmy" in possible and "mdy" in possible:
        ambiguous = evidence.ambiguous.get("date")
        if ambiguous is None:
            return ""
        order = _settle_date_order(ambiguous, possible, trained)
    if not given:
        conventions.assume(f"{quoted(name)} has the {_FIRST_FIELDS[order]} first")
    return order


def _settle_date_order(cell: Cell, possible: list[DateOrder], trained: ChosenOrder) -> DateOrder:
    """The order of a column whose every cell, like 01/02/2024, can be read both ways."""
    is_written_with_points = "." in cell.text[:3]
    if is_written_with_points and trained != "mdy":
        return "dmy"  # those who write dates with points put the day first
    if trained and trained in possible:
        return trained
    raise DataError(
        f"{cell} could have the day or the month first, and no other cell shows "
        "which. Say so with --date-order dmy or --date-order mdy."
    )
