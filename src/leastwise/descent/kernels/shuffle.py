"""A shuffle that depends on its seed alone, whatever the version of NumPy."""

import numpy as np
from numpy.typing import NDArray

from leastwise.core.arrays import Integers
from leastwise.core.kernels.compiling import kernel

# The constants of the SplitMix64 generator.
INCREMENT = np.uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@kernel
def shuffle(order: Integers, generator: NDArray[np.uint64]) -> None:
    """Fisher and Yates's shuffle, from a SplitMix64 generator whose state is `generator[0]`."""
    state = generator[0]
    for last in range(len(order) - 1, 0, -1):
        state += INCREMENT
        mixed = (state ^ (state >> np.uint64(30))) * FIRST_MULTIPLIER
        mixed = (mixed ^ (mixed >> np.uint64(27))) * SECOND_MULTIPLIER

        # 32 random bits, taken as a fraction of the range, pick a place without a division.
        random_bits = mixed >> np.uint64(32)
        other = (random_bits * np.uint64(last + 1)) >> np.uint64(32)
        here = np.uint64(last)
        order[here], order[other] = order[other], order[here]
    generator[0] = state
