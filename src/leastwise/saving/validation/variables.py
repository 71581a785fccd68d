"""That a saved model's table of variables fits its design, so that every sentence can be made."""

from leastwise.design.encoder import Encoding
from leastwise.design.variable_uses import common_transform
from leastwise.saving.encoding import restore_encoding
from leastwise.saving.schemas import model as schema
from leastwise.saving.validation.rules import (
    require,
    require_between,
    require_counts,
    require_not_negative,
    require_positive,
)
from leastwise.support.wording import quoted


def validate_variables(summary: schema.Summary, design: schema.Design) -> None:
    rows = summary.variables
    names = [row.variable for row in rows]
    require(set(names) == set(summary.shapes), "`shapes` and `variables` name different variables")
    if not rows:  # format 1 has none
        return
    encoding = restore_encoding(design.encoding)
    require(names == list(encoding.variables), "`variables` are not the design's variables")
    require_counts("variables.degrees_of_freedom", [row.degrees_of_freedom for row in rows])
    require_not_negative("variables.f_value", [row.f_value for row in rows])
    require_between("variables.p_value", [row.p_value for row in rows], 0, 1)
    require_not_negative("effect_std_error", [row.effect_std_error for row in rows])
    require_not_negative("unique_share", [row.unique_share for row in rows])

    for row in rows:
        if row.variable not in encoding.levels:
            require(row.variable in design.limits, f"`limits` lacks {quoted(row.variable)}")
    for row in rows:
        if row.level is not None or row.compared_with is not None:
            _require_values(row.variable, [row.level, row.compared_with], design)
        _validate_shape(row.variable, summary.shapes[row.variable], design, encoding)


def _validate_shape(
    variable: str, shape: schema.Shape, design: schema.Design, encoding: Encoding
) -> None:
    most_steps = len(common_transform(encoding, variable).steps)
    require_between("shapes.steps", [shape.steps], 0, most_steps)
    require_positive("step_size", shape.step_size)
    require_not_negative("shapes.size", [shape.size])
    _require_values(variable, [turn.at for turn in shape.turns], design)
    _require_values(variable, [jump.at for jump in shape.jumps if jump.at is not None], design)
    for amount in filter(None, [shape.amount, *(jump.amount for jump in shape.jumps)]):
        require((amount.low is None) == (amount.high is None), "an `amount` has only one limit")
    if shape.level_gap:
        _require_values(variable, [shape.level_gap.highest, shape.level_gap.lowest], design)
    modifiers = [*shape.modifiers, *(one for jump in shape.jumps for one in jump.modifiers)]
    for other in [*shape.tied_to, *shape.joint_modifiers, *(one.variable for one in modifiers)]:
        require(other in encoding.variables, f"`shapes` names {quoted(other)}, which no term uses")
    for modifier in modifiers:
        _require_values(modifier.variable, list(modifier.values), design)


def _require_values(variable: str, values: list[float | str | None], design: schema.Design) -> None:
    """That each is one of the variable's levels, or a number within its limits."""
    levels = design.encoding.levels.get(variable)
    for value in values:
        if levels:
            is_possible = value in levels
        else:
            low, high = design.limits[variable]
            is_possible = isinstance(value, float) and low <= value <= high
        require(is_possible, f"{value!r} is not a value of {quoted(variable)}")
