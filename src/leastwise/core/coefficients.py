"""A fitted linear function."""

from typing import NamedTuple

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block


class Coefficients(NamedTuple):
    """A fitted model over all of a block's columns."""

    slopes: Floats
    intercept: float
    unseen: Mask  # columns that were empty in its training rows

    def predict(self, block: Block) -> Floats:
        return block.times(self.slopes) + self.intercept
