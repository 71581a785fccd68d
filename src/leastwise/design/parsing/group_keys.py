"""What --by names: columns of the table, or calls such as year(d)."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from leastwise.design.cluster_names import columns_within
from leastwise.design.derived.definitions import Definitions, looks_back
from leastwise.design.parsing.derived_calls import as_category
from leastwise.design.parsing.expression import ExpressionParser
from leastwise.design.parsing.tokens import TokenStream
from leastwise.errors import DataError, OptionError
from leastwise.support.wording import quoted
from leastwise.tables.table import Table


class GroupKeys(NamedTuple):
    columns: tuple[str, ...]
    derived: Definitions  # of those that the table does not store


def parse_group_keys(given: Sequence[str], table: Table) -> GroupKeys:
    keys = [_parse_key(text, table) for text in given]
    columns = tuple(column for key in keys for column in key.columns)
    for column in columns:
        if columns.count(column) > 1:
            raise OptionError(f"--by names {quoted(column)} twice. Give each column once.")
    derived = {name: one for key in keys for name, one in key.derived.items()}
    return GroupKeys(columns=columns, derived=derived)


def _parse_key(text: str, table: Table) -> GroupKeys:
    """A column's name comes first, since it may have brackets too."""
    try:
        return GroupKeys(columns=(table.find(text),), derived={})
    except DataError:
        if columns := columns_within(table, text):
            repeated = " ".join(f"--by {shlex.quote(column)}" for column in columns)
            raise OptionError(
                f"{table.label} has no column {quoted(text)}. Repeat the option for each key: "
                f"{repeated}. In Python, give a list."
            ) from None
        if "(" not in text:
            raise
    tokens = TokenStream(text, "--by")
    start = tokens.next
    parser = ExpressionParser(tokens, table.find)
    factor = parser.factor()
    if tokens.next.kind != "end":
        tokens.fail("expected the end. Give each key a --by of its own")
    if factor.steps:
        factor = as_category(parser, factor, start)
    if looks_back(parser.derived):
        raise OptionError(
            f"--by cannot use {quoted(text)}, since lags are taken within the groups. "
            "Add it to the table as a column."
        )
    return GroupKeys(columns=(factor.column,), derived=parser.derived)
