"""That saved absorbed effects have keys that can be read, and arrays of the right lengths."""

from leastwise.saving.schemas import model as schema
from leastwise.saving.schemas.absorbed import AbsorbedFactor
from leastwise.saving.validation.rules import (
    require,
    require_distinct,
    require_length,
    require_not_negative,
)
from leastwise.support.wording import quoted

FLOAT_BYTES = 8


def validate_absorbed(model: schema.Model) -> None:
    factors = model.absorbed
    require(model.design.intercept, "there are absorbed effects, but no intercept")
    require_distinct("absorbed", [frozenset(factor.key) for factor in factors])
    require_not_negative("absorbed_allowance", [model.absorbed_allowance])
    have_links = {factor.links is not None for factor in factors}
    require(len(have_links) == 1, "only some absorbed factors have `links`")
    held_names = {frozenset(factor.held) for factor in factors}
    require(len(held_names) == 1, "the absorbed factors differ in what `held` names")
    relation_count = len(model.estimability.relations) if model.estimability else 0
    for factor in factors:
        require(factor.key, "an absorbed factor has no columns")
        require_distinct("absorbed.key", factor.key)
        for column in factor.key:
            require(column in model.design.readings, f"`readings` lacks {quoted(column)}")
        _validate_lengths(factor, relation_count)


def _validate_lengths(factor: AbsorbedFactor, relation_count: int) -> None:
    require_length("absorbed.levels", factor.levels, len(factor.key))
    level_count = factor.rows.count("\n") + 1
    for names in factor.levels:
        has_every_line = names.count("\n") + 1 == level_count
        require(has_every_line, "`absorbed.levels` and `absorbed.rows` differ in length")
    size = FLOAT_BYTES * level_count
    require_length("absorbed.effects", factor.effects, size)
    for held in factor.held.values():
        require_length("absorbed.held", held, size)
    if factor.links is not None:
        require_length("absorbed.links", factor.links, size)
    if relation_count or factor.offsets is not None:
        require(relation_count, "there are `absorbed.offsets`, but no relations")
        require_length("absorbed.offsets", factor.offsets or b"", size * relation_count)
