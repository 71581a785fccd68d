"""A term in a hypothesis, read as a formula would read it: `lag(x, 1)` is `lag(x)`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from leastwise.design.parsing.formula import parse_term
from leastwise.design.parsing.term_calls import Categories
from leastwise.design.terms import Term
from leastwise.design.writing import BARE_NAME
from leastwise.errors import LeastwiseError, OptionError
from leastwise.postfit.effects.choices import matching_name

_NAME = re.compile(rf"(?:{BARE_NAME}|`(?:[^`]|``)+`)(?P<opening>\s*\()?")
_BRACKET_OR_QUOTED = re.compile(r"""[()]|"[^"]*"|'[^']*'|`[^`]*`""")
_POWER = re.compile(r"\s*(?:\^|\*\*)\s*(?:\([^()]*\)|[-+]?[\d.]+(?:[eE][-+]?\d+)?)")


class WrittenTerm(NamedTuple):
    term: Term
    categories: Categories
    end: int  # in the text


def written_term(text: str, start: int, columns: Collection[str]) -> WrittenTerm | None:
    """The call or the power that starts here, if it is one term made of these columns."""
    end = _end_of_term(text, start)
    if end is None:
        return None

    def find(name: str) -> str:
        if column := matching_name(name, columns):
            return column
        raise OptionError(f"The model has no column {name}.")

    try:
        parsed = parse_term(text[start:end], find)
    except LeastwiseError:  # the hypothesis's own error says more, with the names to choose from
        return None
    return WrittenTerm(*parsed, end=end) if parsed else None


def _end_of_term(text: str, start: int) -> int | None:
    name = _NAME.match(text, start)
    if name is None:
        return None
    end = _end_of_call(text, name.end()) if name["opening"] else name.end()
    if end is not None and (power := _POWER.match(text, end)):
        return power.end()
    return end if name["opening"] else None


def _end_of_call(text: str, inside: int) -> int | None:
    depth = 1
    for match in _BRACKET_OR_QUOTED.finditer(text, inside):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if not depth:
            return match.end()
    return None
