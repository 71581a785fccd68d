"""One SQL expression on the raw columns, in the standard SQL that DuckDB and SQLite share.

It gives NULL where `predict` gives no prediction: for a missing number, or a level that is new.
"""

import math
import re
import unicodedata
from pathlib import Path

from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, Step
from leastwise.errors import OptionError
from leastwise.export.inverse import inverse_operations
from leastwise.results import Result
from leastwise.support.wording import quoted
from leastwise.tables.cells.text import MISSING_LEVEL, MISSING_NAME

LONGEST_SUM = (
    100  # engines limit the depth of an expression, so longer sums are bracketed in groups
)
INVERSES = {
    "add": "({0} + {1})",
    "multiply": "({0} * {1})",
    "maximum": "((ABS({0}) + {0}) / 2)",  # with zero; the engines name that function differently
    "power": "POWER({0}, {1})",
    "exp": "EXP({0})",
}


def build(result: Result) -> str:
    design, slopes = result.design, result.coefficients.slopes
    addends = [_number(result.intercept)]
    for term, matrix_columns in zip(
        design.encoding.terms, design.encoding.term_columns, strict=True
    ):
        effects = [
            None if design.is_unseen[matrix_column] else _number(slopes[matrix_column])
            for matrix_column in matrix_columns
        ]
        numeric = [
            _factor(factor, design)
            for factor in term
            if factor.column not in design.encoding.levels
        ]
        addends.append(
            " * ".join(
                [_by_level(design.encoding.categories(term), effects, design) or "NULL", *numeric]
            )
        )
    while len(addends) > 1:
        addends = [
            "(" + "\n  + ".join(addends[at : at + LONGEST_SUM]) + ")"
            for at in range(0, len(addends), LONGEST_SUM)
        ]
    expression = addends[0]
    for name, number in inverse_operations(design.encoding.target):
        expression = INVERSES[name].format(expression, _number(number))
    return expression


def write(expression: str, path: Path) -> None:
    path.write_bytes(f"{expression}\n".encode())


def _number(value: float) -> str:
    """With an exponent, or some engines would read a decimal of limited precision."""
    text = repr(float(value))
    return ("({})" if text[0] == "-" else "{}").format(text if "e" in text else text + "e0")


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise OptionError(
            f"SQL cannot express {quoted(text)}, which holds a NUL character. Rename it."
        )
    return mark + text.replace(mark, mark * 2) + mark


def _as_text(column: str) -> str:
    return "CAST({} AS TEXT)".format(_quote(column, '"'))


def _by_level(columns: list[str], effects: list[str | None], design: Design) -> str | None:
    """A CASE on each category in turn, down to the effect of that combination of levels."""
    if not columns:
        return effects[0]
    levels, fold = (
        design.encoding.levels[columns[0]],
        "{}" if design.encoding.case_sensitive else "LOWER({})",
    )
    cell, size, branches = (
        fold.format(f"TRIM(COALESCE({_as_text(columns[0])}, ''))"),
        len(effects) // (len(levels) + 1),
        [],
    )
    for code, level in enumerate(levels):
        if effect := _by_level(columns[1:], effects[code * size : (code + 1) * size], design):
            subject = f"LOWER({cell})" if level == MISSING_NAME else cell
            spellings = ", ".join(
                fold.format(_quote(spelling, "'")) for spelling in _spellings(level, levels)
            )
            branches.append(f"\n    WHEN {subject} IN ({spellings}) THEN {effect}")
    return f"CASE{''.join(branches)} END" if branches else None


def _spellings(level: str, levels: tuple[str, ...]) -> list[str]:
    """How an engine may hold a level: 4 may be 4.0, true may be 1, and accents may be decomposed."""
    if level == MISSING_NAME:
        return sorted(MISSING_LEVEL)
    others = [
        unicodedata.normalize("NFD", level),
        {"true": "1", "false": "0"}.get(level.lower(), level),
    ]
    others += [f"{level}.0"] if re.fullmatch(r"-?\d+", level) else []
    return [level, *sorted(set(others) - set(levels))]


def _factor(factor: Factor, design: Design) -> str:
    column = factor.column
    value = (
        _days(column)
        if design.column_types[column].kind == "date"
        else "CAST({} AS DOUBLE PRECISION)".format(_quote(column, '"'))
    )
    if column in design.encoding.fills:
        value = f"COALESCE({value}, {_number(design.encoding.fills[column])})"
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
        case "boxcox" if step.argument:
            return f"((POWER({value}, {argument}) - 1) / {argument})"
        case "log2" | "log10":
            return f"(LN({value}) / {_number(math.log(int(step.function[3:])))})"
    return f"LN({value})"


def _days(column: str) -> str:
    """Days since 1970, by arithmetic on the ISO text of a date: the engines have no date function in common."""
    text = _as_text(column)

    def field(start: int, length: int = 2) -> str:
        return f"CAST(SUBSTR({text}, {start}, {length}) AS DOUBLE PRECISION)"

    early = f"(CASE WHEN {field(6)} < 3 THEN 1 ELSE 0 END)"  # years start in March, which puts leap days last
    year, month = f"({field(1, 4)} - {early})", f"({field(6)} - 3 + 12 * {early})"
    days = f"FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400) + FLOOR((153 * {month} + 2) / 5)"
    clock = f"CASE WHEN LENGTH({text}) < 19 THEN 0 ELSE (3600 * {field(12)} + 60 * {field(15)} + {field(18)}) / 86400 END"
    return f"CASE WHEN {text} LIKE '____-__-__%' THEN\n    {days}\n    + {field(9)} - 719469 + {clock} END"
