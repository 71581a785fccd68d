"""A fitted linear function."""

from typing import NamedTuple

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block


class Coefficients(NamedTuple):
    """A slope for each of a block's features, and an intercept."""

    slopes: Floats
    intercept: float
    unseen: Mask  # the columns that were empty in the rows that trained these coefficients

    def predict(self, block: Block) -> Floats:
        """The fitted value of each row."""
        return block.times(self.slopes) + self.intercept
