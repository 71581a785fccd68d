"""The arguments of the functions that make terms: C, I, poly, spline and powers."""

from collections.abc import Mapping

from leastwise.design.bases.columns import Polynomials
from leastwise.design.parsing.expression import ExpressionParser
from leastwise.design.parsing.function_calls import parse_function
from leastwise.design.parsing.hints import function_name
from leastwise.design.parsing.tokens import Token
from leastwise.design.terms import Factor, Step, Term
from leastwise.support.wording import quoted

Categories = dict[str, str | None]  # the columns in C(), each with any baseline that was asked for


class TermCalls:
    """Parses one formula's calls, and keeps the categories that they declare."""

    def __init__(self, expressions: ExpressionParser, becomes_category: Mapping[str, bool]) -> None:
        self.expressions = expressions
        self.tokens = expressions.tokens
        # C(x) makes x itself a category, and factor(x) a derived one, unless this says otherwise.
        self.becomes_category = becomes_category
        self.categories: Categories = {}

    def parse(self, name: Token) -> list[Term]:
        """From what follows the opening bracket. Any other function makes one factor."""
        match function_name(name.text):
            case "C":
                return [(self._category(name),)]
            case "I":
                return [self.expressions.term()]
            case "poly":
                return [(self._poly(),)]
            case "spline":
                return [(self._spline(),)]
            case "powers":
                factor = self.expressions.factor()
                self.tokens.expect(",")
                exponents = range(1, self.expressions.degree() + 1)
                return [(self.expressions.raised(factor, exponent),) for exponent in exponents]
        return [(self.expressions.as_factor(parse_function(self.expressions, name)),)]

    def _poly(self) -> Factor:
        """The inside of poly(x, 3), poly(x, degree=3) or poly(x, 3, raw=TRUE)."""
        factor = self.expressions.numeric(self.expressions.factor())
        degree = self._column_count("degree", "expected a degree, as in poly(x, 3)")
        if self.tokens.take_sequence(",", "raw", "=") and self._truth():
            return factor.then(Step("raw_poly", float(degree), basis=Polynomials.raw(degree)))
        return factor.then(Step("poly", float(degree)))

    def _spline(self) -> Factor:
        """The inside of spline(x, 4) or ns(x, df=4)."""
        factor = self.expressions.numeric(self.expressions.factor())
        problem = "expected degrees of freedom, as in spline(x, 4). The knots are at quantiles"
        return factor.then(Step("spline", float(self._column_count("df", problem))))

    def _column_count(self, keyword: str, problem: str) -> int:
        """The second argument of a poly or a spline."""
        has_comma = self.tokens.take(",")
        self.tokens.take_sequence(keyword, "=")
        if not has_comma or self.tokens.next.is_name:
            self.tokens.fail(problem)
        return self.expressions.degree()

    def _truth(self) -> bool:
        word = self.tokens.next.text.lower()
        if word not in ("true", "t", "false", "f"):
            self.tokens.fail("expected TRUE or FALSE")
        self.tokens.advance()
        return word.startswith("t")

    def _category(self, name: Token) -> Factor:
        """The inside of C(column) or C(column, base=LEVEL). An expression is a derived column."""
        factor = self.expressions.factor()
        is_stored = not factor.steps and factor.column not in self.expressions.derived
        is_own_category = is_stored and self.becomes_category.get(factor.column, name.text == "C")
        if not is_own_category:
            from leastwise.design.parsing.derived_calls import as_category

            factor = as_category(self.expressions, factor, name)
        if self.tokens.take(","):
            baseline = self._baseline()
            if self.categories.get(factor.column) not in (None, baseline):
                self.tokens.fail(f"{quoted(factor.column)} already has another baseline. Keep one")
            self.categories[factor.column] = baseline
        elif is_own_category:
            self.categories.setdefault(factor.column, None)
        return factor

    def _baseline(self) -> str:
        if not self.tokens.take_sequence("base"):
            self.tokens.fail("expected base=LEVEL")
        self.tokens.expect("=")
        if self.tokens.next.kind in ("symbol", "end"):
            self.tokens.fail("expected a level, in quotes if it has spaces or symbols")
        level = self.tokens.advance()
        return level.unquoted if level.kind == "text" else level.text
