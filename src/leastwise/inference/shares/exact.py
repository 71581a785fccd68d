"""Shapley values from the R² of every set of variables.

A set is a number, whose bit k says whether it has variable k.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.inference.shares.game import Game

MOST_VARIABLES = 20  # each one doubles the memory, which is then about 50 MB
SLIGHT_WORK = 1e7  # steps: exact values are worth this much, even if sampling would be quicker
STEPS_PER_SET = 30.0  # to weigh its R² into the shares


def explained_by_every_set(game: Game) -> Floats:
    """The R² of each set, in the order of their numbers."""
    return _by_elimination(game) if game.is_well_conditioned else _set_by_set(game)


def shapley_values(explained: Floats) -> Floats:
    """Σ over sets S without the variable of |S|! (k − |S| − 1)! / k! times what it adds to S."""
    count = len(explained).bit_length() - 1
    sizes = np.zeros(1, np.int8)
    for _ in range(count):
        sizes = np.concatenate([sizes, sizes + 1])
    by_size = [1 / (count * math.comb(count - 1, size)) for size in range(count)]
    weights = np.array([*by_size, 0.0])
    as_larger = explained * weights[sizes - 1]
    as_smaller = explained * weights[sizes]

    shares = np.empty(count)
    for variable in reversed(range(count)):  # its bit is the highest that is left
        half = 2**variable
        shares[variable] = as_larger[half:].sum() - as_smaller[:half].sum()
        as_larger = as_larger[:half] + as_larger[half:]
        as_smaller = as_smaller[:half] + as_smaller[half:]
    return shares


def exact_work(game: Game) -> float:
    """The steps that the Shapley values of this game take."""
    if game.count > MOST_VARIABLES:
        return math.inf
    if not game.is_well_conditioned:
        positions = np.argsort(_widest_first(game))
        return 2**game.count * game.work(positions[None], depth=game.count // 2 + 1)
    turns = _turns(game)
    work = STEPS_PER_SET * 2**game.count
    columns_left = game.widths.sum() + 1.0
    for turn, width in sorted(zip(turns, game.widths.tolist(), strict=True)):
        steps_per_cell = 5 + width / 8  # measured, for eliminating so many columns
        work += 2**turn * columns_left**2 * steps_per_cell
        columns_left -= width
    return work


def _widest_first(game: Game) -> list[int]:
    """The variables in the order that shrinks the matrices soonest."""
    widths = [0] * game.count
    for block in game.blocks:
        for variable in block.variables:
            widths[variable] += block.columns.shape[1]
    return sorted(range(game.count), key=lambda variable: -widths[variable])


def _turns(game: Game) -> list[int]:
    """For each block, the place of the last of its variables, widest first."""
    order = _widest_first(game)
    return [max(map(order.index, block.variables)) for block in game.blocks]


def _by_elimination(game: Game) -> Floats:
    """Each variable doubles a stack of cross-products: one half skips it, and one takes it."""
    order = _widest_first(game)
    turns = _turns(game)
    columns = np.argsort(np.append(np.repeat(turns, game.widths), game.count), kind="stable")
    stack = game.cross_products[np.ix_(columns, columns)][None]
    stack[0, -1, -1] = 0.0  # so that it ends as minus R²
    sets = np.zeros(1, np.intp)
    for turn, variable in enumerate(order):
        taken = stack
        larger_sets = sets + 2**variable
        for block in (block for block, at in zip(game.blocks, turns, strict=True) if at == turn):
            width = block.columns.shape[1]
            removed = _removed_by_first(taken, width)
            if len(block.variables) > 1:
                needed = sum(2**member for member in block.variables)
                removed[larger_sets & needed != needed] = 0.0
            taken = taken[:, width:, width:] - removed
            stack = stack[:, width:, width:]
        stack = np.concatenate([stack, taken])
        sets = np.concatenate([sets, larger_sets])
    explained = np.empty(len(sets))
    explained[sets] = -stack[:, 0, 0]
    return explained


def _removed_by_first(stack: Floats, width: int) -> Floats:
    """What projecting out the first columns takes from the cross-products of the others."""
    own = stack[:, :width, :width]
    mixed = stack[:, :width, width:]
    if width == 1:
        return mixed.transpose(0, 2, 1) * (mixed / own)
    return mixed.transpose(0, 2, 1) @ np.linalg.solve(own, mixed)


def _set_by_set(game: Game) -> Floats:
    """Slower, but without cross-products: each set is an order with all its variables first."""
    sets = np.arange(2**game.count)[:, None]
    is_member = (sets >> np.arange(game.count)) & 1
    return game.gains(positions=1 - is_member, depth=1)[:, 0]
