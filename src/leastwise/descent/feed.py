"""The training rows, served to a back end in a fresh order each epoch."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import ArrayRows, Block
from leastwise.descent.backends import Backend, Objective, State

STRETCH_CELLS = 1 << 20  # at a time: few enough to stay in cache once gathered, and for Ctrl-C to be heard


class RowOrder:
    """Each epoch's order of the rows. It depends on the seed alone."""

    def __init__(self, seed: int | None) -> None:
        self.generator = None if seed is None else np.array([seed], np.uint64)
        self.order: Integers = np.arange(0, dtype=np.uint32)

    def next(self, count: int, matters: bool = True) -> Integers:
        if len(self.order) != count:
            self.order = np.arange(count, dtype=np.uint32)
        if self.generator is not None and matters:
            from leastwise.descent.kernels import shuffle

            shuffle(self.order, self.generator)
        return self.order


class Feed:
    """Rows in memory."""

    def __init__(self, block: Block, objective: Objective, make_backend: Callable[[Block, Objective], Backend]) -> None:
        self.rows, self.objective, self.count = ArrayRows(block), objective, len(block)
        self.backend, self.row_cells = make_backend(block, objective), block.width + 16

    @cached_property
    def largest_square(self) -> float:
        return self.rows.reduce(self.objective.scaling.largest_square, max) / self.objective.mean_weight

    def epoch(
        self,
        state: State,
        order: RowOrder,
        batch_size: int,
        rates: Floats,
        momentum: float,
        advance: Callable[[float], None],
    ) -> None:
        """Use every row once. `advance` hears of each share of the epoch that is done."""
        rows = order.next(self.count, matters=batch_size < self.count)
        stride = max(1, STRETCH_CELLS // (self.row_cells * batch_size)) * batch_size
        for start in range(0, self.count, stride):
            some = rows[start : start + stride]
            self.backend.update(state, some, min(batch_size, self.count), rates, momentum)
            advance(len(some) / self.count)
