"""What a saved model hides of the absorbed levels that have few rows.

Such a level keeps its effect, as a category's rare level keeps its coefficient. Its features must
not be readable: neither from what a relation comes to in it, nor by taking the other levels' values
from a mean of all the rows.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.compact_rows import as_matrix
from leastwise.design.rare_columns import FEWEST_ROWS
from leastwise.inference.covariance import Covariance
from leastwise.results import Result


def has_rare_absorbed_level(result: Result) -> bool:
    return any(factor.rows.min() < FEWEST_ROWS for factor in result.fixed_effects or ())


def without_rare_offsets(result: Result, *, holds_means: bool) -> Result:
    """With NaN for a rare level's offsets, and for all those of a relation that is withheld.

    If the model `holds_means` of its columns, the other levels' offsets must go too.
    """
    result = _without_rare_signatures(result, holds_means=holds_means)
    effects = result.fixed_effects
    estimability = result.estimability
    if effects is None or estimability is None:
        return result
    is_withheld = np.isnan(estimability.relations).any(axis=1) | holds_means
    factors = []
    for factor in effects:
        assert factor.offsets is not None
        is_hidden = (factor.rows < FEWEST_ROWS)[:, None] | is_withheld
        factors.append(replace(factor, offsets=np.where(is_hidden, np.nan, factor.offsets)))
    return replace(
        result,
        fixed_effects=replace(effects, factors=tuple(factors)),
        estimability=replace(estimability, constants=np.zeros_like(estimability.constants)),
    )


def _without_rare_signatures(result: Result, *, holds_means: bool) -> Result:
    """What a level holds of a product's absorbed factor is hidden as its offsets are."""
    effects = result.fixed_effects
    if effects is None:
        return result
    factors = []
    for factor in effects:
        is_hidden = (factor.rows < FEWEST_ROWS) | holds_means
        held = {name: np.where(is_hidden, np.nan, own) for name, own in factor.held.items()}
        factors.append(replace(factor, held=held))
    return replace(result, fixed_effects=replace(effects, factors=tuple(factors)))


def covariance_to_keep(result: Result) -> Covariance:
    """With absorbed effects only the slopes' part has a use, and its centre must stay as it is."""
    covariance = result.covariance
    assert covariance
    if result.fixed_effects is None:
        return covariance
    root = as_matrix(covariance.root).copy()
    root[0] = 0.0
    return replace(covariance, root=root)


def with_allowance(result: Result) -> Result:
    """With one rounded figure in place of the effects' errors, which would tell their features."""
    effects = result.fixed_effects
    if effects is None or not effects.has_column_effects:
        return result
    from leastwise.postfit.absorbed.allowance import allowance_for

    return replace(result, fixed_effects=replace(effects, allowance=allowance_for(result)))
