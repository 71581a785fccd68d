"""A control variate: the game among a few leading variables alone, which is solved exactly.

Shapley values are linear, so only the difference between the two games need be sampled. That is
small where a few correlated variables explain most of R², which is when sampling does worst.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.inference.shares.exact import (
    SLIGHT_WORK,
    exact_work,
    explained_by_every_set,
    shapley_values,
)
from leastwise.inference.shares.game import Game
from leastwise.inference.shares.tally import Orders

MOST_LEADING = 14  # variables, whose sets take about a millisecond


class Control(NamedTuple):
    bits: Integers  # each variable's bit in a set, or zero if it is not a leading one
    explained: Floats  # by each set
    shares: Floats  # of every variable, in the leading ones' game

    def gains(self, orders: Orders) -> Floats:
        """What is added, in the leading variables' game, at each position of each order."""
        sets = np.cumsum(self.bits[orders.variables], axis=1)
        return np.diff(self.explained[sets], axis=1, prepend=0.0)


def no_control(count: int) -> Control:
    """The game among no variables."""
    return Control(bits=np.zeros(count, np.intp), explained=np.zeros(1), shares=np.zeros(count))


def leading_control(game: Game, candidates: list[int]) -> Control:
    """Among as many of the first candidates as take slight work."""
    control = no_control(game.count)
    for size in range(min(len(candidates), MOST_LEADING), 1, -1):
        leading = candidates[:size]
        smaller = game.among(leading)
        if smaller.blocks and exact_work(smaller) <= SLIGHT_WORK:
            explained = explained_by_every_set(smaller)
            control.bits[leading] = 2 ** np.arange(size)
            control.shares[leading] = shapley_values(explained)
            return control._replace(explained=explained)
    return control
