"""That the terms, the levels and the columns' types agree, in a model or in moments."""

from collections.abc import Iterable

from leastwise.saving.schemas.encoding import Encoding, Factor
from leastwise.saving.schemas.reading import Reading
from leastwise.saving.validation.rules import require, require_distinct
from leastwise.support.wording import quoted

FUNCTIONS_WITH_ARGUMENT = ("boxcox", "power", "shift")


def validate_encoding(encoding: Encoding, readings: dict[str, Reading]) -> None:
    _validate_steps(encoding.target)
    for term in encoding.terms:
        require(term, "a term has no factors")
        for factor in term:
            _validate_steps(factor)
            has_type = factor.column in readings
            require(has_type, f"a term uses {quoted(factor.column)}, which `readings` lacks")

    used = {factor.column for term in encoding.terms for factor in term}
    categories = {column for column in used if readings[column].kind == "category"}
    for column in sorted(categories):
        require(encoding.levels.get(column), f"the category {quoted(column)} has no levels")
    for column, levels in encoding.levels.items():
        require(column in categories, f"{quoted(column)} has levels, but is no term's category")
        require_distinct(f"levels.{column}", levels)
    require_numeric("fills", encoding.fills, readings)


def require_numeric(field: str, columns: Iterable[str], readings: dict[str, Reading]) -> None:
    """That each column is read as a number, as a date is too."""
    for column in columns:
        is_numeric = column in readings and readings[column].kind != "category"
        require(is_numeric, f"`{field}` names {quoted(column)}, which is not a numeric column")


def _validate_steps(factor: Factor) -> None:
    for step in factor.steps:
        if step.function in FUNCTIONS_WITH_ARGUMENT:
            complaint = f"the {step.function} of {quoted(factor.column)} has no argument"
            require(step.argument is not None, complaint)


def require_categories(field: str, columns: Iterable[str], encoding: Encoding) -> None:
    for column in columns:
        require(column in encoding.levels, f"`{field}` names {quoted(column)}, which has no levels")
