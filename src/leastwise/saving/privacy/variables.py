"""The table of variables and the forms of their effects, without any trace of a rare row.

A figure that follows from the coefficients alone stays exact. An average over the rows is rounded
in the table. It is left out of the sentences, which would quote more digits than it has left.
"""

import math
from dataclasses import replace

from leastwise.core.arrays import Mask
from leastwise.design.model_matrix import Design
from leastwise.design.terms import columns_of
from leastwise.results import Result, Summary, VariableRow
from leastwise.saving.privacy.rounding import (
    decimals_for,
    rounded,
    rounded_if_known,
    rounded_p_value,
    rounded_share,
)
from leastwise.shapes import Amount, Shape, Turn


def blurred_variables(result: Result, lacks_interval: Mask, is_rare: Mask) -> Summary:
    """The summary with its variables made safe. Both masks have an entry for each slope."""
    design = result.design
    summary = result.summary

    def having(mask: Mask) -> set[str]:
        terms = zip(design.encoding.terms, design.members, strict=True)
        return {name for term, slopes in terms if mask[slopes].any() for name in columns_of(term)}

    without_intervals = having(lacks_interval)
    with_rare_rows = having(is_rare)
    rows = []
    shapes = {}
    for saved in summary.variables:
        row = _blurred_scores(saved, summary)
        shape = _blurred_shape(summary.shapes[row.variable], row.variable, design, with_rare_rows)
        if row.variable in without_intervals:
            row = replace(row, effect_std_error=None, effect_low=None, effect_high=None)
            jumps = tuple(replace(jump, amount=_bare(jump.amount)) for jump in shape.jumps)
            shape = replace(shape, amount=_bare(shape.amount), jumps=jumps)
        rows.append(row if design.encoding.is_plain(row.variable) else _blurred_effect(row))
        shapes[row.variable] = shape
    return replace(summary, variables=rows, shapes=shapes)


def _bare(amount: Amount | None) -> Amount | None:
    """Without its interval."""
    return amount and Amount(amount.value)


def blurred_share(share: float | None, summary: Summary) -> float | None:
    """Rounded as a part of R², since that is how the sentences give it."""
    r_squared = summary.explained_share
    if share is None or not r_squared:
        return rounded_if_known(share)
    product = rounded_share(share / r_squared) * rounded_share(r_squared)
    return round(product, 15)  # so that it is written without a tail of rounding error


def _blurred_scores(row: VariableRow, summary: Summary) -> VariableRow:
    return replace(
        row,
        f_value=rounded_if_known(row.f_value),
        p_value=rounded_p_value(row.p_value, summary.confidence),
        share=blurred_share(row.share, summary),
        unique_share=rounded_if_known(row.unique_share),
        standardised=None,
    )


def _blurred_effect(row: VariableRow) -> VariableRow:
    """To one decimal place for all three figures, with the interval rounded outwards."""
    if row.effect is None:
        return row
    if row.effect_low is None or row.effect_high is None or row.effect_low == row.effect_high:
        return replace(
            row,
            effect=rounded(row.effect),
            effect_low=rounded_if_known(row.effect_low),
            effect_high=rounded_if_known(row.effect_high),
        )
    decimals = decimals_for(max(abs(row.effect_low), abs(row.effect_high)))
    unit = 10.0**-decimals
    return replace(
        row,
        effect=round(row.effect, decimals),
        effect_std_error=rounded_if_known(row.effect_std_error),
        effect_low=round(math.floor(row.effect_low / unit) * unit, decimals),
        effect_high=round(math.ceil(row.effect_high / unit) * unit, decimals),
    )


def _blurred_shape(shape: Shape, variable: str, design: Design, with_rare_rows: set[str]) -> Shape:
    # The values at which a mostly-zero number modifies an effect are its few rows' own.
    are_values_safe = all(
        one.variable in design.encoding.levels or one.variable not in with_rare_rows
        for one in shape.modifiers
    )
    keeps_modifiers = are_values_safe and _has_one_modifier(shape, variable, design)
    return replace(
        shape,
        amount=shape.amount if shape.is_even else None,
        size=rounded_if_known(shape.size),
        turns=tuple(_blurred_turn(turn, design.limits[variable]) for turn in shape.turns),
        modifiers=shape.modifiers if keeps_modifiers else (),
        jumps=tuple(
            jump if jump.is_even else replace(jump, amount=None, modifiers=())
            for jump in shape.jumps
        ),
        level_gap=shape.level_gap if shape.is_even else None,
    )


def _has_one_modifier(shape: Shape, variable: str, design: Design) -> bool:
    """Whether a partner's value alone settles the effect, so that no rows are averaged over."""
    encoding = design.encoding
    factors = encoding.factors_using(variable)
    is_straight = [len(factor.steps) for factor in factors] == [shape.steps]
    return is_straight and len(encoding.partners(variable)) == 1


def _blurred_turn(turn: Turn, limits: tuple[float, float]) -> Turn:
    """To about a hundredth of the variable's range."""
    low, high = limits
    return replace(turn, at=round(turn.at, 1 + decimals_for(high - low or 1.0)))
