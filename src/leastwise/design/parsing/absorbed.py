"""The part of a formula that names absorbed effects, as in `y ~ x | firm + state:year`.

absorbed = "0" | key { "+" key }
key      = column { (":" | "^") column }
column   = name | function "(" arguments ")"
"""

from leastwise.design.parsing.derived_calls import as_category
from leastwise.design.parsing.expression import ExpressionParser
from leastwise.design.parsing.function_calls import parse_function
from leastwise.design.parsing.hints import function_name
from leastwise.design.terms import Key

MAX_ABSORBED = 50  # columns in all the keys, since each is read and held for every row

_REFUSALS = {
    "[": "varying slopes, as in firm[x], are not absorbed. "
    "Write them as a term, as in y ~ C(firm):x | firm",
    "*": "write a:b for an effect of each combination, which includes those of a and of b",
    "/": "write a:b for an effect of each b within a, which includes those of a",
    "-": "absorbed effects are joined with +. Remove a term before the |",
}


def parse_absorbed(expressions: ExpressionParser) -> tuple[Key, ...]:
    """The keys, without repeats, where b:a repeats a:b."""
    tokens = expressions.tokens
    if tokens.next.kind == "number" and tokens.take_sequence("0"):
        return ()
    keys: dict[frozenset[str], Key] = {}
    while not keys or tokens.take("+"):
        key = _key(expressions)
        keys.setdefault(frozenset(key), key)
        if sum(map(len, keys)) > MAX_ABSORBED:
            tokens.fail(f"this absorbs more than {MAX_ABSORBED} columns, which is the limit")
    if tokens.next.kind == "symbol" and tokens.next.text in _REFUSALS:
        tokens.fail(_REFUSALS[tokens.next.text])
    return tuple(keys.values())


def _key(expressions: ExpressionParser) -> Key:
    columns = [_column(expressions)]
    while expressions.tokens.take(":", "^"):
        columns.append(_column(expressions))
    return tuple(dict.fromkeys(columns))


def _column(expressions: ExpressionParser) -> str:
    """A column of the table, or a derived one that has a level for each value of a call."""
    tokens = expressions.tokens
    if not tokens.next.is_name:
        tokens.fail("expected a column whose effects to absorb, as in y ~ x | firm + year")
    name = tokens.advance()
    if name.kind != "name" or not tokens.take("("):
        return expressions.find(name.text)
    with expressions.brackets():
        if function_name(name.text) in ("C", "I"):
            factor = expressions.factor()
        else:
            factor = expressions.as_factor(parse_function(expressions, name))
    if factor.steps:
        factor = as_category(expressions, factor, name)
    return factor.column
