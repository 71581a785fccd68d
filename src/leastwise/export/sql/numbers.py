"""A column of numbers in SQL, whether they are stored as numbers, as Booleans or as text.

SQLite and MySQL cast any text to a number without complaint, so a cell is cast only once its text
is known to be one.
"""

import math
from contextlib import suppress

from leastwise.export.sql.column import Column
from leastwise.export.sql.dialects import Dialect, first_that_applies, number
from leastwise.tables.cells.numbers import SCALES
from leastwise.tables.cells.parsing import BOOLEANS

DIGITS = "0123456789"


def numeric_value(column: Column) -> str:
    """The cell's number, NULL if it is missing, and an error if it is anything else."""
    column.refuse_rare_spellings("numbers", "Write them like -1234.5, and fit again.")
    stored = stored_double(column)
    is_number = column.dialect.is_number.format(column.identifier)
    branches = [(is_number, stored)] if is_number else []
    branches += column.own_marks()
    branches.append((_is_stored_plainly(column), stored))
    branches.append(column.usual_marks())
    branches += [(f"{column.lowered} = '{word}'", number(bit)) for word, bit in BOOLEANS.items()]
    if _may_be_formatted(column):
        branches.append(_formatted_number(column))
    value = first_that_applies(branches, otherwise=column.failure("holds no plain number"))
    for sentinel in _sentinels(column.design.na):
        value = f"NULLIF({value}, {number(sentinel)})"
    return value


def is_plain_number(text: str, dialect: Dialect) -> str:
    """Whether text is like -1.5e3, and not like --, e1 or 5-."""
    rest = dialect.skip(text, f"{DIGITS}.eE+-")
    first = dialect.substring(dialect.skip(text, ".+-"), 1, 1)
    return f"COALESCE({rest}, '') = '' AND {first} BETWEEN '0' AND '9' AND {text} NOT LIKE '%-'"


def stored_double(column: Column) -> str:
    """A plain number as a double. Going by way of its text would round it."""
    dialect = column.dialect
    if dialect.any_as_double:
        return dialect.any_as_double.format(column.identifier)
    if column.storage.is_boolean:  # which PostgreSQL refuses to cast, even where no row gets there
        return dialect.double(column.text)
    return dialect.double(column.identifier)


def _is_stored_plainly(column: Column) -> str:
    dialect = column.dialect
    is_plain = is_plain_number(column.text, dialect)
    if column.type.decimal == ".":
        return is_plain
    # With decimal commas, the text 1.234 is a thousand times the number 1.234.
    if not dialect.is_text:
        raise column.refusal(
            "numbers with decimal commas",
            f"For {dialect.name}, fit the model on a table with decimal points.",
        )
    return f"{is_plain} AND NOT ({dialect.is_text.format(column.identifier)})"


def _may_be_formatted(column: Column) -> bool:
    reading = column.type
    has_affix = bool(reading.currency or reading.unit or reading.scaled)
    return has_affix or reading.decimal == "," or column.storage.is_formatted


def _formatted_number(column: Column) -> tuple[str, str]:
    """Whether the cell is a number written as in training, such as $1,200, and that number."""
    dialect = column.dialect
    reading = column.type

    def replaced(text: str, old: str, new: str = "") -> str:
        return dialect.write("REPLACE({0}, {1}, {2})", text, *map(dialect.string, (old, new)))

    grouped = replaced(column.text, "−", "-")
    for affix in filter(None, (reading.currency, reading.unit, " ")):
        grouped = replaced(grouped, affix)
    grouped = dialect.write("LOWER({0})", grouped)
    if reading.scaled:
        scales = {letters.lower(): scale for letters, scale in SCALES.items()}
        for letters in sorted(scales, key=len, reverse=True):
            grouped = replaced(grouped, letters, f"e{math.log10(scales[letters]):.0f}")

    group_mark = "," if reading.decimal == "." else "."
    plain = replaced(grouped, group_mark)
    if reading.decimal == ",":
        plain = replaced(plain, ",", ".")
    # Three digits follow a mark of thousands. In 1,5 it is a decimal mark.
    ended = dialect.write("{0} || {1}", grouped, dialect.string(reading.decimal))
    is_grouped = f"{ended} LIKE '%{group_mark}___{reading.decimal}%'"
    is_grouped += f" OR {grouped} LIKE '%{group_mark}___e%'"
    has_no_groups = f"{grouped} NOT LIKE '%{group_mark}%'"
    is_number = is_plain_number(plain, dialect)
    return f"{is_number} AND ({has_no_groups} OR {is_grouped})", dialect.double(plain)


def _sentinels(marks: tuple[str, ...]) -> list[float]:
    """The user's marks that are numbers, such as −999, which also stands for −999.0."""
    sentinels = []
    for mark in marks:
        with suppress(ValueError):  # the mark is not a number
            sentinels.append(float(mark))
    return [sentinel for sentinel in sentinels if math.isfinite(sentinel)]
