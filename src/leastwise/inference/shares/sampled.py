"""Shapley values from sampled orders, stratified by position.

Orders come in Latin squares, which put each variable once in each position. Whole orders are also
run backwards, which cancels what any two variables have in common. Gains vary most in the first
positions, which need the smallest matrices, so most further orders are cut short.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.inference.shares.control import Control, leading_control, no_control
from leastwise.inference.shares.game import Game, order_work
from leastwise.inference.shares.tally import GainTally, Orders, draw_orders

SEED = 0  # fixed, since the user's seed must not move a share
WANTED_ERROR = 0.001  # sampling stops once no share has a larger standard error
TOLERATED_ERROR = 0.0015  # when the work runs out: three of these are still under 0.005
NEGLIGIBLE_ERROR = 1e-6  # it may be mere rounding, so it must not rank a variable
FEWEST_ORDERS = 160  # whole ones, and two pairs of squares at least, to estimate those errors
GROWTH = 0.5  # each round adds this share of the squares that its last position has
CONTROL_GAIN = 2  # a control must divide the largest error by this, since it blunts short orders


def least_work(variables: int, columns: int) -> float:
    """The steps that the first round takes, unless nearly collinear columns slow it."""
    orders = 2 * _first_pairs(variables) * variables
    return orders * float(order_work(np.array(float(columns))))


def sampled_shares(game: Game, most_work: float) -> Floats | None:
    """None if they are not stable within so many steps."""
    count = game.count
    random = np.random.default_rng(SEED)
    work_of_pair = _work_by_depth(game, random)
    pairs = _first_pairs(count)
    work = pairs * work_of_pair[count]
    if work > most_work:
        return None
    control, tally = _first_round(game, draw_orders(random, count, count, pairs))

    while tally.errors().max() > WANTED_ERROR:
        depth = _best_depth(tally, work_of_pair)
        wanted = math.ceil(GROWTH * tally.squares[depth - 1] / 2)
        pairs = min(wanted, int((most_work - work) / work_of_pair[depth]))
        if not pairs:
            break
        work += pairs * work_of_pair[depth]
        orders = draw_orders(random, count, depth, pairs)
        tally.add(orders, game.gains(orders.positions, depth) - control.gains(orders))
    if tally.errors().max() > TOLERATED_ERROR:
        return None
    return control.shares + tally.means().mean(axis=1)


def _first_pairs(variables: int) -> int:
    return max(2, math.ceil(FEWEST_ORDERS / (2 * variables)))


def _work_by_depth(game: Game, random: np.random.Generator) -> dict[int, float]:
    """The steps for a pair of squares: whole, cut in half, cut in half again, and so on."""
    count = game.count
    typical = draw_orders(random, count, count, pairs=1)
    depths = [count >> halvings for halvings in range(count.bit_length() - 1)]
    return {depth: game.work(typical.positions, depth) for depth in depths}


def _first_round(game: Game, orders: Orders) -> tuple[Control, GainTally]:
    """The control that these orders call for, and the tally of their gains beyond its own."""
    gains = game.gains(orders.positions, orders.depth)
    plain = GainTally(orders, gains)
    errors = plain.errors()
    if errors.max() > WANTED_ERROR:
        least_stable_first = np.argsort(-errors)[: np.count_nonzero(errors > NEGLIGIBLE_ERROR)]
        control = leading_control(game, least_stable_first.tolist())
        controlled = GainTally(orders, gains - control.gains(orders))
        if CONTROL_GAIN * controlled.errors().max() < errors.max():
            return control, controlled
    return no_control(game.count), plain


def _best_depth(tally: GainTally, work_of_pair: dict[int, float]) -> int:
    """That of the orders which take the most variance from unstable shares, for their work."""
    variances = tally.variances()[tally.errors() > WANTED_ERROR].sum(axis=0)
    removed = np.cumsum(variances / tally.squares**2)
    return max(work_of_pair, key=lambda depth: removed[depth - 1] / work_of_pair[depth])
