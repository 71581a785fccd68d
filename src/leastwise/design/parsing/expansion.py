"""Multiplying out a formula's terms as R does, within limits on their number and on the work."""

from collections.abc import Iterable

from leastwise.design.parsing.limits import MAX_TERMS
from leastwise.design.parsing.tokens import TokenStream
from leastwise.design.terms import Factor, Term, factors_of

MAX_WORK = 3_000_000  # factors handled in one formula; every product of 12 columns takes fewer
REPEATS_ALLOWED_FOR = 4  # products to a distinct term, when they are counted before any is made


class Expansion:
    """The products of one formula. A refusal points at the place that its `tokens` have reached."""

    def __init__(self, tokens: TokenStream) -> None:
        self._tokens = tokens
        self._work = 0

    def multiplied(self, left: list[Term], right: list[Term]) -> list[Term]:
        """left:right is each term on the left times each on the right, where a:a is a."""
        self.check_size(len(left) * len(right) // REPEATS_ALLOWED_FOR)
        self.count_work(len(right) * sum(map(len, left)) + len(left) * sum(map(len, right)))
        products = (tuple(dict.fromkeys(first + second)) for first in left for second in right)
        return self._checked(_distinct(products))

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        """a * b is a + b + a:b."""
        return self._checked(_distinct([*left, *right, *self.multiplied(left, right)]))

    def nested(self, outer: list[Term], inner: list[Term]) -> list[Term]:
        """(a + b) / x is a + b + a:b:x."""
        every_factor = tuple(factors_of(outer))
        return self._checked(_distinct([*outer, *self.multiplied([every_factor], inner)]))

    def up_to_order(self, base: list[Term], order: int) -> list[Term]:
        """(a + b + c)^2 is the terms, and every interaction of two of them."""
        terms = base
        for _ in range(order - 1):
            terms = _distinct([*terms, *self.multiplied(terms, base)])
        return terms

    def count_work(self, factors: int) -> None:
        """Repeats keep the terms few, but each still takes time."""
        self._work += factors
        if self._work > MAX_WORK:
            self._tokens.fail(
                f"expanding this takes more than {MAX_WORK:,} factors, which is the limit. "
                "Use fewer products"
            )

    def check_size(self, term_count: int) -> None:
        if term_count > MAX_TERMS:
            self._tokens.fail(
                f"this makes more than {MAX_TERMS:,} terms, which is the limit. Use fewer products"
            )

    def _checked(self, terms: list[Term]) -> list[Term]:
        self.check_size(len(terms))
        return terms


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """The terms without repeats, where b:a repeats a:b."""
    first: dict[frozenset[Factor], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
