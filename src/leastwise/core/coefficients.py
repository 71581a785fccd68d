"""A fitted linear function."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.core.blocks import Block

ON_THE_FIT = 256 * EPSILON  # of the sizes of a prediction's parts: a smaller residual is rounding


class Coefficients(NamedTuple):
    """A slope for each of a block's features, and an intercept."""

    slopes: Floats
    intercept: float
    unseen: Mask  # the columns that were empty in the rows that trained these coefficients

    def predict(self, block: Block, *, compiled: bool = False) -> Floats:
        """The fitted value of each row."""
        return block.times(self.slopes, compiled=compiled) + self.intercept

    def passes_through(self, block: Block, residuals: Floats) -> Mask:
        """The rows whose residuals are no more than rounding."""
        sizes = block.absolute().times(np.abs(self.slopes)) + abs(self.intercept)
        return np.abs(residuals) <= ON_THE_FIT * sizes
