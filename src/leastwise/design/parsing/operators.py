"""How the operators of an expression are spelled, and which of them comes next."""

from leastwise.design.parsing.tokens import TokenStream
from leastwise.design.transforms import TRANSFORMS, Function, Precedence

OPERATORS: dict[str, Function] = {
    "or": "or",
    "OR": "or",
    "|": "or",
    "||": "or",
    "and": "and",
    "AND": "and",
    "&": "and",
    "&&": "and",
    "==": "equal",
    "!=": "unequal",
    "<": "less",
    "<=": "at_most",
    ">": "greater",
    ">=": "at_least",
    "in": "in",
    "IN": "in",
    "%in%": "in",
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "^": "raise",
    "**": "raise",
}
NOT = ("not", "NOT", "!")

# Each comparison, with its sides exchanged.
MIRRORED: dict[Function, Function] = {
    "equal": "equal",
    "unequal": "unequal",
    "less": "greater",
    "at_most": "at_least",
    "greater": "less",
    "at_least": "at_most",
}


def next_precedence(tokens: TokenStream) -> int:
    """Of the operator that comes next, or 0 if none does."""
    token = tokens.next
    if token.kind not in ("symbol", "name"):
        return 0
    if token.text == "%in%":
        return Precedence.PERCENT
    if token.text in NOT and tokens.after_next.text in ("in", "IN"):
        return Precedence.COMPARISON
    return TRANSFORMS[OPERATORS[token.text]].precedence if token.text in OPERATORS else 0


def negation_is_next(tokens: TokenStream) -> bool:
    """A column may be called "not", so the word negates only if something follows it."""
    token = tokens.next
    if token.kind == "quoted" or token.text not in NOT:
        return False
    following = tokens.after_next
    starts_value = following.kind != "symbol" or following.text in ("(", "-", "!")
    return token.kind == "symbol" or starts_value
