"""What a block's weights mean: precisions or frequencies."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block


def precisions_of(block: Block, by_frequency: bool) -> Floats:
    """One over each row's relative variance."""
    if by_frequency or block.weights is None:
        return np.ones(len(block))
    return block.weights


def frequencies_of(block: Block, by_frequency: bool) -> Floats:
    """How many observations each row stands for."""
    if by_frequency and block.weights is not None:
        return block.weights
    return np.ones(len(block))
