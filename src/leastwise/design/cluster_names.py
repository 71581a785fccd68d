"""Finds the column that --cluster names, and explains the spellings of other programs."""

import re
import shlex

from leastwise.errors import LeastwiseError, OptionError
from leastwise.support.wording import quoted
from leastwise.tables.table import Table

SUM_SIGNS = r"[+,]"
PRODUCT_SIGNS = r"[:^*#]"  # as R, fixest and Stata write one


def find_cluster(table: Table, name: str) -> str:
    """A column of that name comes first, whatever signs the name has."""
    try:
        return table.find(name)
    except LeastwiseError:
        advice = _advice(table, str(name))
        if advice is None:
            raise
    raise OptionError(f"{table.label} has no column {quoted(name)}. {advice}")


def columns_within(table: Table, name: str) -> list[str]:
    """Those of the table's columns that the name is a sum, a list or a product of, if it is one."""
    text = name.strip().removeprefix("~")
    parts = [part.strip(" `") for part in re.split(f"{SUM_SIGNS}|{PRODUCT_SIGNS}", text)]
    if parts == [name]:
        return []
    try:
        return [table.find(part) for part in parts]
    except LeastwiseError:
        return []


def _advice(table: Table, name: str) -> str | None:
    """What to write, if the name is made of the table's columns."""
    columns = columns_within(table, name)
    if not columns:
        return None
    repeated = " ".join(f"--cluster {shlex.quote(column)}" for column in columns)
    if len(columns) == 1:
        return f"Give the name alone: {repeated}."
    if re.search(PRODUCT_SIGNS, name):
        return (
            "To cluster by each combination, add a column that joins their values, and give "
            f"--cluster its name. {repeated} is different: it allows for noise that is shared "
            "within any one of them."
        )
    return f"To cluster in several ways, repeat the option: {repeated}. In Python, give a list."
