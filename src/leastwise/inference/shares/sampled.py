"""Shapley values from sampled orders, stratified by position.

Orders come in Latin squares, which put each variable once in each position. Whole orders are also
run backwards, which cancels what any two variables have in common. Gains vary most in the first
positions, which need the smallest matrices, so most further orders are cut short.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.inference.shares.game import Game, order_work

SEED = 0  # fixed, since the user's seed must not move a share
WANTED_ERROR = 0.001  # sampling stops once no share has a larger standard error
TOLERATED_ERROR = 0.0016  # when the work runs out: three of these are still under 0.005
FEWEST_PAIRS = 128  # of whole orders, and two squares at least, to estimate those errors
GROWTH = 0.5  # each round adds this share of the squares that its last position has


class Sampled(NamedTuple):
    shares: Floats
    largest_error: float  # of their standard errors


def least_work(variables: int, columns: int) -> float:
    """The steps that the first round takes, or more if the columns are nearly collinear."""
    orders = 2 * _first_squares(variables) * variables
    return orders * float(order_work(np.array(float(columns))))


def sampled_shares(game: Game, most_work: float) -> Sampled | None:
    """None if even the first round would take too many steps."""
    sample = _Sample(game)
    depth = game.count
    squares = 2 * _first_squares(game.count)
    sampled = None
    while (most_work := most_work - squares * sample.work_of_square[depth]) >= 0:
        sample.extend(depth, squares)
        variances = sample.variances()
        sampled = Sampled(sample.means().mean(axis=1), float(variances.max()) ** 0.5)
        if sampled.largest_error <= WANTED_ERROR:
            break
        depth, squares = sample.best_extension(variances > WANTED_ERROR**2)
    return sampled


def _first_squares(variables: int) -> int:
    return max(2, -(-FEWEST_PAIRS // variables))


class _Sample:
    """The gains so far, as arrays of squares × variables × positions."""

    def __init__(self, game: Game) -> None:
        count = game.count
        self._game = game
        self._random = np.random.default_rng(SEED)
        self._forwards = np.empty((0, count, count))
        self._backwards = np.empty((0, count, count))
        self._squares = np.zeros(count)  # that reach each position
        self._sums = np.zeros((count, count))
        self._sums_of_squares = np.zeros((count, count))
        typical = self._latin_squares(1)
        depths = {max(2, count >> halvings) for halvings in range(count.bit_length())}
        self.work_of_square = {depth: game.work(typical, depth) for depth in sorted(depths)}

    def extend(self, depth: int, squares: int) -> None:
        """Add so many squares of orders, each cut short at this depth."""
        if depth < self._game.count:
            self._record(self._latin_squares(squares), depth)
            return
        positions = self._latin_squares(squares // 2)
        forwards = self._record(positions, depth)
        backwards = self._record(depth - 1 - positions, depth)
        self._forwards = np.concatenate([self._forwards, forwards])
        self._backwards = np.concatenate([self._backwards, backwards])

    def means(self) -> Floats:
        """Each variable's mean gain at each position."""
        return self._sums / self._squares

    def variances(self) -> Floats:
        """Of each share: that of independent gains, and the covariance within pairs of orders."""
        means = self.means()
        scales = np.sqrt(self._squares * (self._squares - 1))
        forwards = (self._forwards - means) / scales
        backwards = (self._backwards - means) / scales
        covariances = (forwards * backwards[:, :, ::-1]).sum(axis=(0, 2))
        independent = (self._spreads() / self._squares).sum(axis=1)
        return np.maximum(independent + 2 * covariances, 0.0) / self._game.count**2

    def best_extension(self, variables: Mask) -> tuple[int, int]:
        """The depth and squares that remove the most of these variables' variance for the work."""
        spreads = self._spreads()[variables].sum(axis=0)
        removed_by_square = np.cumsum(spreads / self._squares**2)
        work = self.work_of_square
        depth = max(work, key=lambda depth: removed_by_square[depth - 1] / work[depth])
        pairs = max(1, int(GROWTH * self._squares[depth - 1] / 2))
        return depth, 2 * pairs

    def _spreads(self) -> Floats:
        """The variance of each variable's gain at each position."""
        return (self._sums_of_squares - self._sums * self.means()) / (self._squares - 1)

    def _record(self, positions: Integers, depth: int) -> Floats:
        count = self._game.count
        by_order = self._game.gains(positions, depth)
        variables = np.argsort(positions, axis=1)[:, :depth]
        squares = np.arange(len(positions))[:, None] // count
        gains = np.empty((len(positions) // count, count, depth))
        gains[squares, variables, np.arange(depth)] = by_order
        self._squares[:depth] += len(gains)
        self._sums[:, :depth] += gains.sum(axis=0)
        self._sums_of_squares[:, :depth] += (gains**2).sum(axis=0)
        return gains

    def _latin_squares(self, squares: int) -> Integers:
        """Each variable's position in each order: cyclic squares, with both of those shuffled."""
        count = self._game.count
        unshuffled = np.tile(np.arange(count, dtype=np.int16), (squares, 1))
        offsets = self._random.permuted(unshuffled, axis=1)
        positions = self._random.permuted(unshuffled, axis=1)
        cyclic = (offsets[:, None, :] + unshuffled[:, :, None]) % count
        return np.take_along_axis(positions[:, None, :], cyclic, axis=2).reshape(-1, count)
