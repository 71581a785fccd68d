"""A fit's training rows beside their residuals, to be summed over in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.rows import BLOCK_CELLS, CACHE_CELLS, Rows, stretches
from leastwise.inference.covariance import Covariance
from leastwise.inference.sandwich.heteroscedastic import CACHED_UP_TO_COLUMNS

T = TypeVar("T")


class Noise(NamedTuple):
    """Some rows, each as if it had been multiplied through by the root of its precision."""

    block: Block
    residuals: Floats  # so multiplied
    precisions: Floats | None
    frequencies: Floats | None

    def counted(self, values: Floats) -> Floats:
        """Each row's value times the observations that the row stands for."""
        return values if self.frequencies is None else values * self.frequencies

    def whitened(self, bread: Covariance, matrix_columns: list[int]) -> Floats:
        """The features, so multiplied. A row's squared length is one observation's leverage."""
        whitened = bread.whiten(self.block, matrix_columns, order="F")
        if self.precisions is not None:
            whitened *= np.sqrt(self.precisions)[:, None]
        return whitened


class Weighing(NamedTuple):
    """What the rows' weights mean."""

    by_frequency: bool
    power: float = 1  # a precision is the weight to this power

    def __call__(self, block: Block, residuals: Floats) -> Noise:
        if self.by_frequency or block.weights is None:
            return Noise(block, residuals, precisions=None, frequencies=block.weights)
        precisions = block.weights**self.power
        return Noise(block, residuals * np.sqrt(precisions), precisions, frequencies=None)


@dataclass(frozen=True)
class FittedRows:
    rows: Rows  # with every column of the model matrix
    training_folds: int  # rows in later folds are held out
    coefficients: Coefficients
    weighing: Weighing

    def noise(self, block: Block) -> Noise:
        return self.weighing(block, block.targets[:, 0] - self.coefficients.predict(block))

    def reduce(self, measure: Callable[[Noise], T], merge: Callable[[T, T], T]) -> T:
        """Measure each block's training rows, of which there may be none."""
        return self.rows.reduce(lambda block: measure(self.noise(self._training(block))), merge)

    def total(self, measure: Callable[[Noise], T], merge: Callable[[T, T], T]) -> T:
        """As `reduce`, in stretches that are short enough to be whitened in cache."""

        def of_block(block: Block) -> T:
            block = self._training(block)
            cells = BLOCK_CELLS if block.width >= CACHED_UP_TO_COLUMNS else CACHE_CELLS
            cuts = stretches(len(block), block.width, cells)
            return reduce(merge, (measure(self.noise(block[cut])) for cut in cuts))

        return self.rows.reduce(of_block, merge)

    def _training(self, block: Block) -> Block:
        if block.folds is None or block.folds.max(initial=0) < self.training_folds:
            return block
        return block.take(np.flatnonzero(block.folds < self.training_folds))


def cross_products(whitened: Floats, weights: Floats) -> Floats:
    """Σ w zzᵀ over the rows z."""
    return (whitened.T * weights) @ whitened
