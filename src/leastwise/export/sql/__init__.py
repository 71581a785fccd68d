"""One SQL expression on the raw columns.

It gives NULL where `predict` gives no prediction: for a missing number, a level that is new, or a
row that breaks a relation among the training rows' columns. A cell that it cannot read as `predict`
does stops the query.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.export.sql.absorbed import AbsorbedSums
from leastwise.export.sql.dialects import find_dialect, first_that_applies, number
from leastwise.export.sql.terms import Terms
from leastwise.inference.estimability import Estimability
from leastwise.postfit.fitted_statistic import predicted_statistic
from leastwise.results import Result

# Engines limit the depth of an expression, so longer sums are bracketed in groups.
LONGEST_SUM = 100

OPERATIONS = {
    "add": "({0} + {1})",
    "multiply": "({0} * {1})",
    # The operand is always zero, and the engines have different names for this function.
    "maximum": "((ABS({0}) + {0}) / 2)",
    "power": "POWER({0}, {1})",
    "exp": "EXP({0})",
    "log": "LN(NULLIF({0}, 0))",
}

# MySQL would take names in double quotes for strings, and a backslash for an escape. It has no cast
# to TEXT, so this is a syntax error there, which comes before any name and quotes the advice.
UNLESS_MYSQL = "CASE WHEN CAST('' AS TEXT) <> 'For MySQL, export with --dialect mysql' THEN\n{} END"


def build(result: Result, dialect: str | None = None) -> str:
    """The intercept plus each term, inside the inverse of the target's transform."""
    result = result.settled
    design = result.design
    encoding = design.encoding
    engine = find_dialect(dialect)
    terms = Terms(design, engine)
    absorbed = AbsorbedSums(result.fixed_effects, terms.tests_for) if result.fixed_effects else None
    # PostgreSQL would add up bare literals as decimals.
    addends = [engine.double(number(result.intercept))]
    slopes = result.coefficients.slopes
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        coefficients = [None if design.is_unseen[at] else slopes[at] for at in columns]
        addends.append(terms.addend(term, coefficients))
    if absorbed:
        addends.append(absorbed.effects())
    expression = _sum(addends)
    for operation in encoding.target.portable_inverse():
        expression = engine.write(OPERATIONS[operation.name], expression, number(operation.operand))
    if result.estimability:
        expression = _null_where(
            _broken_relations(terms, result.estimability, absorbed), expression
        )
    if absorbed:
        expression = _null_where(absorbed.unlinked(), expression)
        expression = _null_where(absorbed.changes(terms), expression)
    if not engine.name and (encoding.terms or absorbed):
        expression = UNLESS_MYSQL.format(expression)
    if statistic := predicted_statistic(result):  # not the target's name, which could end a comment
        return f"/* Predicts the {statistic}, not the mean. */\n{expression}"
    return expression


def write(expression: str, path: Path) -> None:
    path.write_bytes(f"{expression}\n".encode())


def _sum(addends: list[str]) -> str:
    while len(addends) > 1:
        groups = [addends[at : at + LONGEST_SUM] for at in range(0, len(addends), LONGEST_SUM)]
        addends = ["(" + "\n  + ".join(group) + ")" for group in groups]
    return addends[0]


def _null_where(conditions: Iterable[str], expression: str) -> str:
    """NULL if any of the conditions holds, and otherwise the expression."""
    branches = [(condition, "NULL") for condition in conditions]
    return first_that_applies(branches, otherwise=expression) if branches else expression


def _broken_relations(
    terms: Terms, estimability: Estimability, absorbed: AbsorbedSums | None
) -> Iterator[str]:
    """A condition for each relation: that the row breaks it, as in `Estimability.breaking_rows`."""
    for at, relation in enumerate(estimability.relations):
        addends = _relation_addends(np.nan_to_num(relation), terms)
        if not addends:  # the whole relation is withheld
            continue
        less_constant = (
            f"(-{absorbed.constant(at)})" if absorbed else number(-estimability.constants[at])
        )
        gap = _sum([*addends, less_constant])
        size = _sum([f"ABS({addend})" for addend in addends])
        allowed = f"{number(estimability.slacks[at])} + {number(estimability.tolerance)} * {size}"
        withheld = _relation_addends(np.isnan(relation).astype(float), terms)
        conditions = [f"ABS({gap}) > {allowed}", *(f"{addend} = 0" for addend in withheld)]
        yield " AND ".join(conditions)


def _relation_addends(relation: Floats, terms: Terms) -> list[str]:
    """One for each term in the relation. It is zero for the levels that take no part."""
    design = terms.design
    encoding = design.encoding
    multiples = np.zeros(encoding.width)
    multiples[list(design.matrix_columns)] = relation
    addends = []
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        coefficients = [multiples[at] or None for at in columns]
        if any(coefficients):
            addends.append(f"COALESCE({terms.addend(term, coefficients)}, 0)")
    return addends
