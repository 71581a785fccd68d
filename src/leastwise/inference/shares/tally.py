"""The gains of sampled orders, by variable and position, and the error of their means."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers


class Orders(NamedTuple):
    """Latin squares of orders, one below another.

    If they are whole, the second half are the first half run backwards.
    """

    positions: Integers  # orders × variables
    depth: int  # the positions that count

    @property
    def variables(self) -> Integers:
        """The variable at each position that counts."""
        return np.argsort(self.positions, axis=1, kind="stable")[:, : self.depth]  # in linear time


def draw_orders(random: np.random.Generator, count: int, depth: int, pairs: int) -> Orders:
    """So many pairs of squares, for `count` variables."""
    if depth < count:
        return Orders(_latin_squares(random, count, 2 * pairs), depth)
    forwards = _latin_squares(random, count, pairs)
    return Orders(np.vstack([forwards, count - 1 - forwards]), depth)


def _latin_squares(random: np.random.Generator, count: int, squares: int) -> Integers:
    """Cyclic squares, each with its variables and its positions shuffled."""
    unshuffled = np.tile(np.arange(count, dtype=np.int16), (squares, 1))
    offsets = random.permuted(unshuffled, axis=1)
    positions = random.permuted(unshuffled, axis=1)
    cyclic = (offsets[:, None, :] + unshuffled[:, :, None]) % count
    return np.take_along_axis(positions[:, None, :], cyclic, axis=2).reshape(-1, count)


class GainTally:
    """Running sums, as arrays of variables × positions. It starts from whole orders."""

    def __init__(self, orders: Orders, gains: Floats) -> None:
        count = orders.depth
        self.squares = np.zeros(count)  # that reach each position
        self._sums = np.zeros((count, count))
        self._sums_of_squares = np.zeros((count, count))
        self._whole = np.empty((2, 0, count, count))  # forwards and backwards, square by square
        self.add(orders, gains)

    def add(self, orders: Orders, gains: Floats) -> None:
        """`gains` has a row for each order, and a column for each position that counts."""
        count = len(self.squares)
        depth = orders.depth
        square_of_order = np.arange(len(gains))[:, None] // count
        cells = np.empty((len(gains) // count, count, depth))
        cells[square_of_order, orders.variables, np.arange(depth)] = gains
        self.squares[:depth] += len(cells)
        self._sums[:, :depth] += cells.sum(axis=0)
        self._sums_of_squares[:, :depth] += (cells**2).sum(axis=0)
        if depth == count:
            self._whole = np.hstack([self._whole, cells.reshape(2, -1, count, count)])

    def means(self) -> Floats:
        """Each variable's mean gain at each position."""
        return self._sums / self.squares

    def variances(self) -> Floats:
        """Of each variable's gain at each position."""
        return (self._sums_of_squares - self._sums * self.means()) / (self.squares - 1)

    def errors(self) -> Floats:
        """The standard error of each variable's mean over the positions."""
        scales = np.sqrt(self.squares * (self.squares - 1))
        forwards, backwards = (self._whole - self.means()) / scales
        within_pairs = (forwards * backwards[:, :, ::-1]).sum(axis=(0, 2))
        if_independent = (self.variances() / self.squares).sum(axis=1)
        return np.sqrt(np.maximum(if_independent + 2 * within_pairs, 0.0)) / len(self.squares)
