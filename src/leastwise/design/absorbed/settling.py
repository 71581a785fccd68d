"""Absorbed effects as they are shown, looked up and saved. A fit leaves this until it is needed.

The effects get fixest's normalisation, and each level learns what decides whether a new row's
prediction can be estimated: whom it is linked to, and what its columns were tied to.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.absorbed.fixed_effects import LINKED, FixedEffects
from leastwise.inference.estimability import Estimability
from leastwise.solvers.absorption.effects import normalised, solve_effects
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import take_out
from leastwise.solvers.absorption.linkage import Linkage

# What the solver may leave of a relation, as a share of the effects of the columns in it.
SOLVED_TO = 1e-8


class Settled(NamedTuple):
    effects: FixedEffects
    estimability: Estimability | None  # with room for the error in the effects


def settle(effects: FixedEffects, estimability: Estimability | None) -> Settled:
    """Every row keeps its total of effects."""
    training = effects.training
    linkage = Linkage.of(training) if training and len(effects.factors) > 1 else None
    values = _normalised([factor.effects for factor in effects], linkage)
    factors = [replace(factor, effects=own) for factor, own in zip(effects, values, strict=True)]
    if training and linkage and (links := _links(training, linkage)):
        factors = [replace(one, links=own) for one, own in zip(factors, links, strict=True)]
    for name in factors[0].held:
        held = _normalised([factor.held[name] for factor in factors], linkage)
        pairs = zip(factors, held, strict=True)
        factors = [replace(one, held=one.held | {name: own}) for one, own in pairs]
    if estimability:
        offsets = _normalised(_offsets(effects, estimability), linkage)
        factors = [replace(one, offsets=own) for one, own in zip(factors, offsets, strict=True)]
        estimability = _with_room(estimability, effects)
    return Settled(replace(effects, factors=tuple(factors), is_settled=True), estimability)


def _normalised(values: Sequence[Floats], linkage: Linkage | None) -> Sequence[Floats]:
    return normalised(values, linkage) if linkage else values


def _links(training: Factors, linkage: Linkage) -> Sequence[Floats] | None:
    """Effects that add up to zero in every training row, and in no row that cannot be estimated.

    None if every combination of levels can be.
    """
    links = _random_null_effects(training) if len(training.codes) > 2 else None
    if links is None:
        links = _component_links(training, linkage)
    return links if any(np.ptp(own) > LINKED for own in links) else None


def _component_links(training: Factors, linkage: Linkage) -> list[Floats]:
    """Each level's component, with opposite signs in the two factors of a pair.

    Each pair after the first has a random scale, so that no two pairs' gaps can cancel.
    """
    scales = [1.0, *np.random.default_rng(0).normal(size=len(linkage.pairs) - 1)]
    links = [np.zeros(count) for count in training.level_counts]
    for pair, scale in zip(linkage.pairs, scales, strict=True):
        links[pair.first] += scale * pair.of_first
        links[pair.second] -= scale * pair.of_second
    return links


def _random_null_effects(training: Factors) -> list[Floats] | None:
    """Random effects, less the solver's own way to give each row the same total.

    Components would miss a tie among three factors at once, such as age = year − cohort. None if
    the solver falls short, since its error would make even the training rows seem unlinked.
    """
    random = np.random.default_rng(0)
    drawn = [random.normal(size=(count, 1)) for count in training.level_counts]
    totals = -take_out(np.zeros((training.row_count, 1)), training.codes, drawn)
    solved = solve_effects(training, training.sums_of(totals))
    if not solved.converged:
        return None
    return [(own - found)[:, 0] for own, found in zip(drawn, solved.values, strict=True)]


def _offsets(effects: FixedEffects, estimability: Estimability) -> list[Floats]:
    """The relations held once the effects were taken out, so here the effects are put back."""
    offsets = [columns @ estimability.relations.T for columns in _column_effects(effects)]
    offsets[0] += estimability.constants
    return offsets


def _with_room(estimability: Estimability, effects: FixedEffects) -> Estimability:
    sizes = sum(np.abs(columns).max(axis=0) for columns in _column_effects(effects))
    room = SOLVED_TO * np.abs(estimability.relations) @ sizes
    return replace(estimability, slacks=estimability.slacks + room)


def _column_effects(effects: FixedEffects) -> list[Floats]:
    return [one.column_effects for one in effects if one.column_effects is not None]
