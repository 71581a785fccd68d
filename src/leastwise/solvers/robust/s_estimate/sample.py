"""A sample that stands for all the rows, and in which no level is missing."""

from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.rows import stretches
from leastwise.core.sampling import lots
from leastwise.core.weights import frequencies_of, precisions_of
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.s_estimate.points import Balance
from leastwise.solvers.robust.scales import median_of
from leastwise.solvers.robust.stretches import StreamedRows, Stretch


class Sample(NamedTuple):
    block: Block
    roots: Floats  # of each row's precision
    counts: Floats  # of the observations that each row stands for
    is_whole: bool

    def take(self, rows: Integers, counts: Floats) -> "Sample":
        return self._replace(block=self.block.take(rows), roots=self.roots[rows], counts=counts)

    def dense(self, basis: Basis) -> Floats:
        """Those of the basis' columns that are dense."""
        places = basis.columns - self.block.sparse_width
        return self.block.dense[:, places[places >= 0]]

    def recentred(self, basis: Basis) -> Basis:
        """The basis about these rows' medians, since far rows may have drawn its origin away.

        Levels and flags keep their zeros.
        """
        origin = np.zeros(len(basis.columns))
        target_origin = 0.0
        if basis.intercept:
            dense = self.dense(basis)
            medians = [median_of(column, self.counts) for column in dense.T]
            origin[len(origin) - len(medians) :] = np.where(are_flags(dense), 0.0, medians)
            target_origin = median_of(self.block.targets[:, 0], self.counts)
        root = basis.root
        if root is not None:
            root = Balance.of(self.block.features(basis.columns) - origin).to_slopes
        return replace(basis, origin=origin, target_origin=target_origin, root=root)

    def in_order(self) -> "Sample":
        """Sorted by value, with copies merged.

        So neither the order of the rows matters, nor whether they are repeated or counted.
        """
        targets = self.block.targets[:, 0]
        order = np.argsort(targets)
        if np.diff(targets[order]).all():
            return self.take(order, self.counts[order])
        cells = np.column_stack([self.roots, self.block.features(), targets])
        order = np.lexsort(cells.T)
        differs_from_next = np.diff(cells[order], axis=0).any(axis=1)
        firsts = np.append(0, 1 + np.flatnonzero(differs_from_next))
        return self.take(order[firsts], np.add.reduceat(self.counts[order], firsts))


def draw_sample(rows: StreamedRows, size: int, per_column: int, seed: int) -> Sample:
    """About `size` rows by chance, and `per_column` more for each column by their leverage.

    A level's leverages sum to one or more. So each level gets that many rows, or all that it has.
    """
    is_whole = rows.basis.rows <= size + per_column * rows.basis.size
    if not is_whole:
        products = rows.reduce(lambda stretch: stretch.cross_products(np.ones(len(stretch))), add)
        inverse = _inverse(products)
        observations = rows.basis.observations(rows.by_frequency)

    def of_block(block: Block) -> list[tuple[Block, Floats]]:
        block = Block(block.dense, block.targets, weights=block.weights, sparse=block.sparse)
        if block.weights is not None and not block.weights.all():
            block = block.take(np.flatnonzero(block.weights))
        counts = frequencies_of(block, rows.by_frequency)
        if is_whole or not len(block):
            return [(block, counts)]
        cuts = stretches(len(block), block.width)
        leverages = np.concatenate([_leverages(rows.stretch_of(block[at]), inverse) for at in cuts])
        chances = counts * (size / observations + per_column * leverages)
        chosen, counts = thinned(counts, chances, seed)
        return [(block.take(chosen), counts)]

    blocks, counts = zip(*rows.rows.reduce(of_block, add), strict=True)
    block = Block.join(blocks)
    return Sample(
        block=replace(block, dense=np.asarray(block.dense, np.float64)),
        roots=np.sqrt(precisions_of(block, rows.by_frequency)),
        counts=np.concatenate(counts),
        is_whole=is_whole,
    )


def are_flags(columns: Floats) -> Mask:
    return ((columns == 0) | (columns == 1)).all(axis=0)


def thinned(counts: Floats, chances: Floats, seed: int) -> tuple[Integers, Floats]:
    """Rows drawn with these chances, and counts by which they stand for the others too."""
    draws = lots(np.arange(len(counts)), seed + len(counts))
    chosen = np.flatnonzero(draws < chances)
    return chosen, counts[chosen] / np.minimum(chances[chosen], 1.0)


def _inverse(products: Floats) -> Floats:
    lifted = products + np.diag(products.diagonal() * EPSILON * len(products))
    return np.linalg.inv(lifted)


def _leverages(stretch: Stretch, inverse: Floats) -> Floats:
    """Of one observation in each row."""
    return np.abs((stretch.design * (stretch.design @ inverse)).sum(axis=1))
