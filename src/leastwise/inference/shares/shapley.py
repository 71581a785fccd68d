"""Each variable's Shapley value of R², also known as LMG (Lindeman, Merenda and Gold, 1980)."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.inference.shares.exact import MOST_VARIABLES, exact_shares, exact_work
from leastwise.inference.shares.game import Game
from leastwise.inference.shares.sampled import TOLERATED_ERROR, least_work, sampled_shares

MOST_WORK = 5e8  # steps: about half a second
SLIGHT_WORK = 2e7  # exact shares are worth this much, even if sampling would be quicker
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
        if sampled and sampled.largest_error <= TOLERATED_ERROR:
            return Shares(_summing_to_r_squared(sampled.shares, game), is_exact=False)
    if work_if_exact > MOST_WORK:
        return None
    return Shares(_summing_to_r_squared(exact_shares(game), game), is_exact=True)


def _summing_to_r_squared(shares: Floats, game: Game) -> Floats:
    """Orders that were cut short leave a slight gap, and so does rounding."""
    shares = np.maximum(shares, 0.0)
    total = shares.sum()
    return shares * (game.target @ game.target / total) if total else shares
