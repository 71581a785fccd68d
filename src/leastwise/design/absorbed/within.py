"""Taking the effects out of columns that are in memory, as those of a sample or a fold are."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.solvers.absorption.effects import solve_effects
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import take_out

ABSORBED_BELOW = 1e-9  # of a column's spread: if the effects leave less, it is their rounding


class Within(NamedTuple):
    """Some columns, each as its mean plus its levels' effects plus a remainder."""

    means: Floats
    effects: tuple[Floats, ...]  # for each factor, levels × columns
    remainders: Floats  # exactly zero in a column that the effects absorb
    converged: bool

    @classmethod
    def of(cls, columns: Floats, factors: Factors) -> "Within":
        means = np.average(columns, axis=0, weights=factors.weights)
        centred = columns - means
        effects = solve_effects(factors, factors.sums_of(centred))
        remainders = take_out(centred, factors.codes, effects.values)
        left = np.einsum("ij,ij->j", remainders, remainders)
        is_absorbed = left <= ABSORBED_BELOW**2 * np.einsum("ij,ij->j", centred, centred)
        remainders[:, is_absorbed] = 0.0
        return cls(
            means=means, effects=effects.values, remainders=remainders, converged=effects.converged
        )

    def as_block(self, weights: Floats | None) -> Block:
        """The remainders, if the last column is the target."""
        return Block(
            dense=self.remainders[:, :-1],
            targets=self.remainders[:, -1:],
            weights=weights,
            precision=np.full(len(self.means), ABSORBED_BELOW),
        )
