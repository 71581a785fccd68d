"""That the terms, the levels and the columns' types agree, in a model or in moments."""

from collections.abc import Iterable

from leastwise.design.constants import implied_kinds
from leastwise.design.parsing.limits import MAX_TERMS
from leastwise.design.terms import columns_of, numeric_width
from leastwise.saving.encoding import restore_factor
from leastwise.saving.schemas.reading import Reading
from leastwise.saving.schemas.terms import Encoding
from leastwise.saving.validation.factors import validate_factor
from leastwise.saving.validation.rules import require, require_distinct
from leastwise.support.wording import quoted


def validate_encoding(encoding: Encoding, readings: dict[str, Reading]) -> None:
    kinds = {column: reading.kind for column, reading in readings.items()}
    target = restore_factor(encoding.target)
    validate_factor(target, implied_kinds(target) | kinds)
    require(target.width == 1, "the target has several columns")
    require(all(encoding.terms), "a term has no factors")
    factors = [restore_factor(factor) for term in encoding.terms for factor in term]
    for factor in factors:
        validate_factor(factor, kinds)
    widths = (numeric_width(tuple(map(restore_factor, term))) for term in encoding.terms)
    require(max(widths, default=0) <= MAX_TERMS, "a term has more columns than a model may")

    used = columns_of(factors)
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


def require_categories(field: str, columns: Iterable[str], encoding: Encoding) -> None:
    for column in columns:
        require(column in encoding.levels, f"`{field}` names {quoted(column)}, which has no levels")
