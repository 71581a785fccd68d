"""The absorbed effects that a fit keeps: a few arrays for each factor, with an entry per level.

A row's prediction is the result's intercept, plus its slopes times the row's own columns, plus the
effect of each of the row's levels. As they are fitted, each factor's effects average zero over the
training rows, so the intercept is that of the rows with the effects taken out and the means put
back. `settling` makes them ready to be shown, looked up and saved.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.terms import Key

if TYPE_CHECKING:
    from leastwise.solvers.absorption.factors import Factors
    from leastwise.tables.keys.levels import KeyLevels

# Links add up to less than this if they add up to zero. Otherwise their sum is a whole number, or
# a normal one that is this small once in a million times.
LINKED = 1e-6
SAME_SIGNATURE = 1e-6  # of the largest: more than float32's rounding, and the solver's error


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class AbsorbedFactor:
    """One absorbed key, with only the levels that trained the model. Codes index every array."""

    key: Key
    levels: "KeyLevels"
    rows: Integers  # of training
    weights: Floats | None  # the sum of those rows' weights. A saved model has none
    effects: Floats  # the target's, less the slopes times the columns'
    column_effects: Floats | None  # a column for each slope. A saved model has none
    # Once settled. Both are summed over a row's levels: the links to zero if the data link those
    # levels, and the offsets to what each relation among the columns comes to. NaN is withheld.
    links: Floats | None = None
    offsets: Floats | None = None
    # By name, for each factor that `absorbed/held.py` describes. Summed and withheld likewise.
    held: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        *,
        key: Key,
        levels: "KeyLevels",
        rows: Integers,
        weights: Floats,
        solved: Floats,
        slopes: Floats,
        held: dict[str, Floats],
    ) -> "AbsorbedFactor":
        """`solved` has the levels' effects on each slope's column, and last on the target.

        Any solution will do, since each column is centred here.
        """
        centred = solved - weights @ solved / weights.sum()
        column_effects = centred[:, :-1]
        return cls(
            key=key,
            levels=levels,
            rows=rows,
            weights=weights,
            effects=centred[:, -1] - column_effects @ slopes,
            column_effects=column_effects,
            held=held,
        )

    def __len__(self) -> int:
        return len(self.effects)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class FixedEffects:
    factors: tuple[AbsorbedFactor, ...]  # in the formula's order
    # The training rows' codes and weights, if there are several factors. They say which levels
    # are linked, and how precise the effects are. A saved model has none.
    training: "Factors | None" = None
    is_settled: bool = False
    allowance: float | None = None  # in a saved model's intervals, for the errors that it lacks

    def __iter__(self) -> Iterator[AbsorbedFactor]:
        return iter(self.factors)

    @property
    def largest(self) -> int:
        """The position of the factor with the most levels."""
        return int(np.argmax([len(factor) for factor in self.factors]))

    @property
    def has_column_effects(self) -> bool:
        return self.factors[0].column_effects is not None

    def held_tolerance(self, name: str) -> float:
        """How far a row's signature may lie from what its levels hold."""
        size = sum(np.nan_to_num(np.abs(factor.held[name])).max() for factor in self.factors)
        return SAME_SIGNATURE * float(size or 1.0)
