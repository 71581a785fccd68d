"""A model's terms in SQL: a coefficient that depends on the levels, times the numeric factors."""

from collections.abc import Sequence

from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Term
from leastwise.export.sql.bases import combination
from leastwise.export.sql.dialects import Dialect, number
from leastwise.export.sql.expressions import Expressions, refuse_too_long
from leastwise.export.sql.variables import Variables

# One for each of some columns of the model matrix, or None where training did not fill it.
Coefficients = Sequence[float | None]


class Terms:
    """Writes any of a design's terms."""

    def __init__(self, design: Design, dialect: Dialect) -> None:
        self.design = design
        self._variables = Variables(design, dialect, evaluate=self._unimputed)
        self._expressions = Expressions(self._variables, dialect)
        self._dialect = dialect
        self.tests_for = self._variables.tests_for

    def addend(self, term: Term, coefficients: Coefficients) -> str:
        """The coefficient for the row's levels, or else NULL, times the term's numeric factors."""
        encoding = self.design.encoding
        single = [factor for factor in encoding.numeric_factors(term) if factor.width == 1]
        coefficient = self._by_level(term, encoding.categories(term), coefficients)
        return " * ".join([coefficient, *map(self._expressions.value, single)])

    def _unimputed(self, factor: Factor) -> str:
        """A derived column is made before any gap is filled."""
        return Expressions(self._variables, self._dialect, is_imputed=False).value(factor)

    def _by_level(self, term: Term, categories: list[str], coefficients: Coefficients) -> str:
        """A CASE on each category in turn, down to that combination of levels."""
        if all(coefficient is None for coefficient in coefficients):
            return "NULL"
        if not categories:
            curves = [factor for factor in term if factor.width > 1]
            return self._curves(curves, [coefficient or 0.0 for coefficient in coefficients])
        column, *inner_categories = categories
        encoding = self.design.encoding
        per_level = len(coefficients) // encoding.code_count(column)
        outcomes = []
        length = 0
        for code in range(len(encoding.levels[column])):
            of_level = coefficients[code * per_level : (code + 1) * per_level]
            outcomes.append(self._by_level(term, inner_categories, of_level))
            length += len(outcomes[-1])
            refuse_too_long(length, term)
        return self._variables.tests(column).case(outcomes)

    def _curves(self, curves: list[Factor], coefficients: list[float]) -> str:
        """The columns of a product of polys and splines, each times its coefficient, added up."""
        if not curves:
            return number(coefficients[0])
        curve, *others = curves
        assert curve.basis
        value = self._expressions.value(curve.inner)
        refuse_too_long(len(value) * curve.width, (curve,))
        if not others:
            return combination(curve.basis, coefficients, value)
        per_column = len(coefficients) // curve.width
        products = []
        for at in range(curve.width):
            alone = [float(column == at) for column in range(curve.width)]
            rest = self._curves(others, coefficients[at * per_column : (at + 1) * per_column])
            products.append(f"{combination(curve.basis, alone, value)} * {rest}")
            refuse_too_long(sum(map(len, products)), tuple(curves))
        return f"({' + '.join(products)})"
