"""Each variable's Shapley value of R², also known as LMG (Lindeman, Merenda and Gold, 1980)."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.inference.shares.exact import (
    MOST_VARIABLES,
    SLIGHT_WORK,
    exact_work,
    explained_by_every_set,
    shapley_values,
)
from leastwise.inference.shares.game import Game
from leastwise.inference.shares.sampled import least_work, sampled_shares

MOST_WORK = 5e8  # steps: about half a second
PREPARATION = 0.3  # the steps to make a game, for each cube of the model's rank


class Shares(NamedTuple):
    values: Floats
    is_exact: bool  # if not, they are from sampled orders


def may_be_affordable(variables: int, rank: int) -> bool:
    """Whether a model of this size is worth making a game of."""
    if PREPARATION * rank**3 > MOST_WORK:
        return False
    return variables <= MOST_VARIABLES or least_work(variables, rank) <= MOST_WORK


def shapley_shares(game: Game) -> Shares | None:
    """Exact or sampled, whichever takes less work. None if stable shares would take too much."""
    work_if_exact = exact_work(game)
    if work_if_exact > SLIGHT_WORK:
        sampled = sampled_shares(game, min(work_if_exact, MOST_WORK))
        if sampled is not None:
            return Shares(_summing_to_r_squared(sampled, game), is_exact=False)
    if work_if_exact > MOST_WORK:
        return None
    exact = shapley_values(explained_by_every_set(game))
    return Shares(_summing_to_r_squared(exact, game), is_exact=True)


def _summing_to_r_squared(shares: Floats, game: Game) -> Floats:
    """Orders that were cut short leave a slight gap, and so does rounding."""
    shares = np.maximum(shares, 0.0)
    total = shares.sum()
    return shares * (game.target @ game.target / total) if total else shares
