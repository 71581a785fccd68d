"""One SQL expression on the raw columns, in the standard SQL that DuckDB and SQLite share.

It gives NULL where `predict` gives no prediction: for a missing number, a level that is new, or a
row that breaks a relation among the training rows' columns.
"""

import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.encoder import Encoding
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Step, Term
from leastwise.errors import OptionError
from leastwise.inference.estimability import Estimability
from leastwise.results import Result
from leastwise.support.wording import quoted
from leastwise.tables.cells.text import MISSING_LEVEL, MISSING_NAME

# Engines limit the depth of an expression, so longer sums are bracketed in groups.
LONGEST_SUM = 100

OPERATIONS = {
    "add": "({value} + {operand})",
    "multiply": "({value} * {operand})",
    # The operand is always zero, and the engines have different names for this function.
    "maximum": "((ABS({value}) + {value}) / 2)",
    "power": "POWER({value}, {operand})",
    "exp": "EXP({value})",
}
BOOLEAN_DIGITS = {"true": "1", "false": "0"}

UNIX_EPOCH = 719469  # the day count in `_days_since_1970` that 1 January 1970 has
TIMESTAMP_LENGTH = len("1970-01-01 00:00:00")


def build(result: Result) -> str:
    """The intercept plus each term, inside the inverse of the target's transform."""
    design = result.design
    encoding = design.encoding
    addends = [_number(result.intercept)]
    slopes = result.coefficients.slopes
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        coefficients = [None if design.is_unseen[at] else _number(slopes[at]) for at in columns]
        addends.append(_term(term, coefficients, design))
    expression = _sum(addends)
    for operation in encoding.target.portable_inverse():
        template = OPERATIONS[operation.name]
        expression = template.format(value=expression, operand=_number(operation.operand))
    if result.estimability:
        return _null_unless_estimable(expression, design, result.estimability)
    return expression


def write(expression: str, path: Path) -> None:
    path.write_bytes(f"{expression}\n".encode())


def _sum(addends: list[str]) -> str:
    while len(addends) > 1:
        groups = [addends[at : at + LONGEST_SUM] for at in range(0, len(addends), LONGEST_SUM)]
        addends = ["(" + "\n  + ".join(group) + ")" for group in groups]
    return addends[0]


def _term(term: Term, coefficients: list[str | None], design: Design) -> str:
    """The coefficient for the row's levels, or else NULL, times the term's numeric factors."""
    encoding = design.encoding
    factors = [_factor(factor, design) for factor in encoding.numeric_factors(term)]
    coefficient = _by_level(encoding.categories(term), coefficients, encoding)
    return " * ".join([coefficient or "NULL", *factors])


# Relations


def _null_unless_estimable(expression: str, design: Design, estimability: Estimability) -> str:
    """The test of `Estimability.breaking_rows`, for each relation in turn."""
    branches = []
    for relation, constant, slack in zip(
        estimability.relations, estimability.constants, estimability.slacks, strict=True
    ):
        addends = _relation_addends(np.nan_to_num(relation), design)
        if not addends:  # the whole relation is withheld
            continue
        gap = _sum([*addends, _number(-constant)])
        size = _sum([f"ABS({addend})" for addend in addends])
        allowed = f"{_number(slack)} + {_number(estimability.tolerance)} * {size}"
        withheld = _relation_addends(np.isnan(relation).astype(float), design)
        conditions = [f"ABS({gap}) > {allowed}", *(f"{addend} = 0" for addend in withheld)]
        branches.append(f"\n  WHEN {' AND '.join(conditions)} THEN NULL")
    if not branches:
        return expression
    return f"CASE{''.join(branches)}\n  ELSE {expression} END"


def _relation_addends(relation: Floats, design: Design) -> list[str]:
    """One for each term in the relation. It is zero for the levels that take no part."""
    encoding = design.encoding
    multiples = np.zeros(encoding.width)
    multiples[list(design.matrix_columns)] = relation
    addends = []
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        coefficients = [_number(multiples[at]) if multiples[at] else None for at in columns]
        if any(coefficients):
            addends.append(f"COALESCE({_term(term, coefficients, design)}, 0)")
    return addends


# Categories


def _by_level(
    categories: list[str], coefficients: list[str | None], encoding: Encoding
) -> str | None:
    """A CASE on each category in turn, down to the coefficient of that combination of levels.

    `coefficients` has one for each combination, or None where training did not see it. The result
    is None if training saw none of them.
    """
    if not categories:
        return coefficients[0]
    column, *inner_categories = categories
    levels = encoding.levels[column]
    per_level = len(coefficients) // encoding.code_count(column)

    def folded(text: str) -> str:
        return text if encoding.case_sensitive else f"LOWER({text})"

    cell = folded(f"TRIM(COALESCE({_as_text(column)}, ''))")
    branches = []
    for code, level in enumerate(levels):
        of_level = coefficients[code * per_level : (code + 1) * per_level]
        coefficient = _by_level(inner_categories, of_level, encoding)
        if coefficient is None:
            continue
        # The marks for a missing level match in any case, even if the other levels do not.
        subject = f"LOWER({cell})" if level == MISSING_NAME else cell
        spellings = ", ".join(folded(_string(spelling)) for spelling in _spellings(level, levels))
        branches.append(f"\n    WHEN {subject} IN ({spellings}) THEN {coefficient}")
    return f"CASE{''.join(branches)} END" if branches else None


def _spellings(level: str, levels: tuple[str, ...]) -> list[str]:
    """How an engine may hold a level: 4 as 4.0, true as 1, and accents decomposed."""
    if level == MISSING_NAME:
        return sorted(MISSING_LEVEL)
    others = {unicodedata.normalize("NFD", level)}
    if level.lower() in BOOLEAN_DIGITS:
        others.add(BOOLEAN_DIGITS[level.lower()])
    if re.fullmatch(r"-?\d+", level):
        others.add(f"{level}.0")
    return [level, *sorted(others - set(levels))]


# Numbers and dates


def _factor(factor: Factor, design: Design) -> str:
    column = factor.column
    if design.column_types[column].kind == "date":
        value = _days_since_1970(column)
    else:
        value = _as_double(_identifier(column))
    fills = design.encoding.fills
    if column in fills:
        value = f"COALESCE({value}, {_number(fills[column])})"
    for step in factor.steps:
        value = _step(step, value)
    return value


def _step(step: Step, value: str) -> str:
    argument = _number(step.argument or 0.0)
    match step.function:
        case "shift":
            return f"({value} + {argument})"
        case "power":
            return f"POWER({value}, {argument})"
        case "sqrt":
            return f"SQRT({value})"
        case "log2":
            return f"(LN({value}) / {_number(math.log(2))})"
        case "log10":
            return f"(LN({value}) / {_number(math.log(10))})"
        case "boxcox" if step.argument:
            return f"((POWER({value}, {argument}) - 1) / {argument})"
        case "log" | "boxcox":
            return f"LN({value})"


def _days_since_1970(column: str) -> str:
    """Arithmetic on a date's ISO text, since the engines have no date function in common."""
    text = _as_text(column)

    def digits(start: int, length: int = 2) -> str:
        return _as_double(f"SUBSTR({text}, {start}, {length})")

    calendar_year = digits(start=1, length=4)
    calendar_month = digits(start=6)
    day = digits(start=9)
    hour = digits(start=12)
    minute = digits(start=15)
    second = digits(start=18)

    # Years start in March, which puts leap days last. Then every five months have 153 days.
    before_march = f"(CASE WHEN {calendar_month} < 3 THEN 1 ELSE 0 END)"
    year = f"({calendar_year} - {before_march})"
    month = f"({calendar_month} - 3 + 12 * {before_march})"
    days_before_year = f"FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    days_before_month = f"FLOOR((153 * {month} + 2) / 5)"
    seconds = f"(3600 * {hour} + 60 * {minute} + {second})"
    clock = f"CASE WHEN LENGTH({text}) < {TIMESTAMP_LENGTH} THEN 0 ELSE {seconds} / 86400 END"
    return (
        f"CASE WHEN {text} LIKE '____-__-__%' THEN\n"
        f"    {days_before_year} + {days_before_month}\n"
        f"    + {day} - {UNIX_EPOCH} + {clock} END"
    )


# Literals, names and casts


def _number(value: float) -> str:
    """A literal with an exponent. Without one, some engines read a decimal of limited precision."""
    text = repr(float(value))
    if "e" not in text:
        text += "e0"
    return f"({text})" if text.startswith("-") else text


def _string(text: str) -> str:
    return _quote(text, mark="'")


def _identifier(column: str) -> str:
    return _quote(column, mark='"')


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise OptionError(
            f"SQL cannot express {quoted(text)}, which holds a NUL character. Rename it."
        )
    return mark + text.replace(mark, mark * 2) + mark


def _as_text(column: str) -> str:
    return f"CAST({_identifier(column)} AS TEXT)"


def _as_double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"
