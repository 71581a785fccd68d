"""An expression given as `by`, such as "I(year >= 1984)"."""

import re
from typing import NamedTuple

from leastwise.design.derived.definitions import Definitions, Derivation, stored_columns
from leastwise.design.parsing.expression import parse_condition
from leastwise.design.terms import Factor
from leastwise.errors import OptionError
from leastwise.postfit.effects.groups import Divider
from leastwise.tables.scan import Scan
from leastwise.tables.table import Table

# A call, an operator or a word for one. Text with none is a column's name, however misspelt.
_SIGN_OF_EXPRESSION = re.compile(r"\w\(|[-+*/^<>=!&|%`]|\b(?:in|not|and|or)\b", re.IGNORECASE)


def looks_like_expression(text: str) -> bool:
    return bool(_SIGN_OF_EXPRESSION.search(text))


class GroupExpression(NamedTuple):
    factor: Factor
    derived: Definitions

    @classmethod
    def parse(cls, text: str, table: Table) -> "GroupExpression":
        derived: dict[str, Derivation] = {}
        factor = parse_condition(text, table.find, "by", derived)
        if factor.is_learned:
            raise OptionError(
                "by cannot use a function that learns from the rows. Write its numbers in."
            )
        return cls(factor=factor, derived=derived)

    @property
    def columns(self) -> list[str]:
        """Those of the table that it reads."""
        return list(stored_columns(self.factor.columns, self.derived))

    def divider(self, scan: Scan) -> Divider:
        from leastwise.design.where.condition import expression_reader

        return Divider(self.factor, expression_reader(scan, self.factor, self.derived))
