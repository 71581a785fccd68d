"""A formula's text cut into tokens, for the parser to take one at a time."""

import re
from typing import NamedTuple, NoReturn

from leastwise.design.parsing.hints import token_hint
from leastwise.design.writing import BARE_NAME, ISO_DATE
from leastwise.errors import OptionError
from leastwise.support.wording import quoted

MAX_LENGTH = 1_000_000  # characters; it bounds the work that a formula can ask of the parser

# A date without quotes is a text, since nobody means the arithmetic. Other orders and slashes count
# only just after a comparison, where they are then refused as they were written.
_BARE_DATE = (
    rf"{ISO_DATE}|(?:(?<=[<>=])|(?<=[<>=] ))"
    r"(?:(?:19|20)\d\d(?:[-/.]\d\d?){2}|(?:\d\d?[-/.]){2}(?:19|20)\d\d)"
)

# The name of the group that matches is the token's kind.
_TOKEN = re.compile(
    r"\s*(?:"
    r"`(?P<quoted>(?:[^`]|``)+)`"
    rf"|(?P<date>{_BARE_DATE})(?![\w.])"
    rf"|(?P<name>{BARE_NAME})"
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"""|(?P<text>"(?:[^"]|"")*"|'(?:[^']|'')*')"""
    r"|(?P<symbol>\*\*|[<>=!]=|<>|&&|\|\||%(?:in|/)?%|\S)"
    r")"
)


class Token(NamedTuple):
    kind: str  # "quoted", "name", "number", "text", "symbol" or "end"
    text: str
    position: int  # in the formula, from 0

    @property
    def is_name(self) -> bool:
        """Whether it is a name, in backticks or not."""
        return self.kind in ("name", "quoted")

    @property
    def unquoted(self) -> str:
        """What a text holds between its quotes, where a doubled quote is one."""
        quote = self.text[0]
        return self.text[1:-1].replace(2 * quote, quote)


def tokenise(formula: str) -> list[Token]:
    if not isinstance(formula, str):
        raise OptionError(
            f'The formula must be text, such as "y ~ a + b", not a {type(formula).__name__}.'
        )
    if len(formula) > MAX_LENGTH:
        raise OptionError(
            f"The formula has {len(formula):,} characters; the limit is {MAX_LENGTH:,}. Try y ~ ."
        )
    tokens = []
    for match in _TOKEN.finditer(formula.rstrip()):
        kind = match.lastgroup or ""
        text = match[kind].replace("``", "`") if kind == "quoted" else match[kind]
        token = Token(kind=kind, text=text, position=match.start(kind))
        tokens.append(token._replace(kind="text", text=f"'{text}'") if kind == "date" else token)
    return tokens


def mentioned_names(formula: str) -> list[str]:
    """The names in a formula, of columns and functions alike."""
    return [token.text for token in tokenise(formula) if token.is_name]


def has_instruments(formula: str | None) -> bool:
    """Whether a formula has a second ~ after a bar, as can be told before any table is open."""
    if not isinstance(formula, str) or formula.count("~") < 2:
        return False
    symbols = [token.text for token in tokenise(formula) if token.kind == "symbol"]
    return "|" in symbols and "~" in symbols[symbols.index("|") :]


class TokenStream:
    """The tokens that the parser has yet to read. The last is always of the kind "end"."""

    def __init__(self, formula: str, subject: str = "the formula") -> None:
        self._subject = subject  # what the text is, for messages
        self._tokens = tokenise(formula)
        self._tokens.append(Token(kind="end", text="", position=len(formula)))
        self._at = 0

    @property
    def next(self) -> Token:
        return self._tokens[self._at]

    @property
    def after_next(self) -> Token:
        return self._tokens[min(self._at + 1, len(self._tokens) - 1)]

    def has_symbol(self, symbol: str) -> bool:
        """Whether the symbol occurs anywhere in the formula."""
        return any(token.kind == "symbol" and token.text == symbol for token in self._tokens)

    def comes_before(self, symbol: str, other: str, skipping: int) -> bool:
        """Whether, so many tokens on, the symbol comes before the other, outside brackets."""
        depth = 0
        for token in self._tokens[self._at + skipping :]:
            if token.kind != "symbol":
                continue
            depth += {"(": 1, ")": -1}.get(token.text, 0)
            if depth == 0 and token.text in (symbol, other):
                return token.text == symbol
        return False

    def advance(self) -> Token:
        """Take the next token, whatever it is."""
        token = self.next
        if token.kind != "end":
            self._at += 1
        return token

    def take(self, *symbols: str) -> str:
        """Take the next token if it is one of these symbols, and return it. Otherwise ""."""
        token = self.next
        if token.kind == "symbol" and token.text in symbols:
            return self.advance().text
        return ""

    def take_sequence(self, *texts: str) -> bool:
        """Take the next tokens if these are their texts, and say whether they were."""
        upcoming = self._tokens[self._at : self._at + len(texts)]
        if tuple(token.text for token in upcoming) != texts:
            return False
        self._at += len(texts)
        return True

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            self.fail_expecting(f'"{symbol}"')

    def fail_expecting(self, wanted: str) -> NoReturn:
        """Refuse the next token, with the hint that fits it."""
        token = self.next
        self.fail(f"expected {wanted}. {token_hint(token.kind, token.text)}".removesuffix(". "))

    def fail(self, problem: str, at: Token | None = None) -> NoReturn:
        raise self.error(problem, at)

    def error(self, problem: str, at: Token | None = None) -> OptionError:
        """A refusal that points at a token: by default, the next."""
        token = at or self.next
        if token.kind == "end":
            place = "at its end"
        else:
            place = f"at {quoted(token.text)} (character {token.position + 1})"
        return OptionError(f"In {self._subject}, {place}: {problem}.")
