"""Predictions for held-out rows of a panel, in which no row helps to estimate its own effects."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.design.absorbed.panel_rows import PanelRows, columns_with_target
from leastwise.design.absorbed.within import Within
from leastwise.design.terms import Factor
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import take_out
from leastwise.solvers.absorption.linkage import Linkage

# From training rows with their effects taken out to their slopes, if they give any.
Refit = Callable[[Block], Floats | None]


class Predictions(NamedTuple):
    """The errors of the held-out rows that have a prediction."""

    rows: Integers  # their places in the panel
    # In the target's own units:
    of_model: Floats
    of_effects: Floats  # of a model with the effects alone
    of_mean: Floats
    # On the fitted scale:
    fitted_of_model: Floats
    fitted_of_effects: Floats

    @classmethod
    def join(cls, pieces: Sequence["Predictions"]) -> "Predictions":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def take(self, chosen: Mask | Integers) -> "Predictions":
        return Predictions(*(values[chosen] for values in self))


class Outcome(NamedTuple):
    """Of one round."""

    predictions: Predictions
    unscored_rows: int  # held-out rows for whose levels there is no effect
    new_factor: int | None  # the one whose held-out levels are all new
    converged: bool  # the effects of its training rows


def predict_round(
    panel: PanelRows, training: Integers, held_out: Integers, refit: Refit, target: Factor
) -> Outcome | None:
    """From slopes and effects that the training rows alone give. None if they give none.

    Folds of whole units, or of whole periods, leave one factor with only new levels. A row's
    effect of that factor then comes from the other held-out rows of its level.
    """
    trained = panel.factors.take(training)
    training_block = panel.sample.block.take(training)
    within = Within.of(columns_with_target(training_block), trained)
    slopes = refit(within.as_block(trained.weights))
    if slopes is None:
        return None

    new_factor = _new_factor(trained, panel.factors.take(held_out))
    rows = held_out[_have_effects(trained, panel.factors.take(held_out), new_factor)]
    scored = panel.factors.take(rows)
    if new_factor is not None:
        levels = scored.codes[new_factor]
        rows = rows[np.bincount(levels)[levels] > 1]
        scored = panel.factors.take(rows)

    block = panel.sample.block.take(rows)
    columns = take_out(columns_with_target(block) - within.means, scored.codes, within.effects)
    of_model = columns[:, -1] - columns[:, :-1] @ slopes
    of_effects = columns[:, -1].copy()
    if new_factor is not None:
        of_model -= _mean_of_the_others(of_model, scored, new_factor)
        of_effects -= _mean_of_the_others(of_effects, scored, new_factor)
    targets = block.targets[:, 0]

    def in_own_units(errors: Floats) -> Floats:
        if not target.is_transformed:
            return errors
        with np.errstate(over="ignore", invalid="ignore"):
            return target.restore(targets) - target.restore(targets - errors)

    predictions = Predictions(
        rows=rows,
        of_model=in_own_units(of_model),
        of_effects=in_own_units(of_effects),
        of_mean=target.restore(targets) - _mean_outcome(training_block, target),
        fitted_of_model=of_model,
        fitted_of_effects=of_effects,
    )
    return Outcome(
        predictions=predictions,
        unscored_rows=len(held_out) - len(rows),
        new_factor=new_factor,
        converged=within.converged,
    )


def _mean_outcome(block: Block, target: Factor) -> float:
    return float(np.average(target.restore(block.targets[:, 0]), weights=block.weights))


def _new_factor(trained: Factors, held_out: Factors) -> int | None:
    """The first factor of which no held-out row has a level that trained."""
    for factor, codes in enumerate(held_out.codes):
        if not trained.totals[factor][codes].any():
            return factor
    return None


def _have_effects(trained: Factors, held_out: Factors, but_for: int | None) -> Mask:
    """The held-out rows whose levels trained, and were linked by the training rows."""
    others = [factor for factor in range(len(trained.codes)) if factor != but_for]
    if not others:
        return np.ones(held_out.row_count, bool)
    known = Factors(
        codes=tuple(trained.codes[factor] for factor in others),
        level_counts=tuple(trained.level_counts[factor] for factor in others),
        weights=trained.weights,
    )
    return Linkage.of(known).is_estimable([held_out.codes[factor] for factor in others])


def _mean_of_the_others(errors: Floats, factors: Factors, factor: int) -> Floats:
    """For each row, the weighted mean error of the other rows in its level."""
    codes = factors.codes[factor]
    weights = 1.0 if factors.weights is None else factors.weights
    own = errors * weights
    return (np.bincount(codes, own)[codes] - own) / (factors.totals[factor][codes] - weights)
