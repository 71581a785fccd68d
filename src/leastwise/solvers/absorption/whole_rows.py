"""A block's group sums, and what effects leave of it, each in one compiled pass. It loads numba."""

from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import read_only
from leastwise.solvers.absorption.groups import kernel_codes, kernel_weights
from leastwise.solvers.kernels.whole_rows import add_shifted_rows, write_remainders


def shifted_sums(
    block: Block, origin: Floats, codes: Sequence[Integers], level_counts: Sequence[int]
) -> tuple[tuple[Floats, ...], Floats]:
    """About the origin: each factor's weighted group sums, and each column's sum of squares."""
    sums = tuple(np.zeros((count, block.width)) for count in level_counts)
    squares = np.zeros(block.width)
    checked = tuple(map(kernel_codes, codes, level_counts))
    weights = kernel_weights(block.weights)
    add_shifted_rows(sums, squares, *_columns(block), origin, checked, weights)
    return sums, squares


def without_effects(
    block: Block,
    origin: Floats,
    codes: Sequence[Integers],
    effects: Sequence[Floats],
    means: Floats,
) -> Floats:
    """x − origin − Σ effects[code] + mean, for the block's columns and its target."""
    remainders = np.empty((block.width, len(block)))
    checked = tuple(map(kernel_codes, codes, map(len, effects)))
    of_levels = tuple(read_only(of_factor, np.float64) for of_factor in effects)
    write_remainders(remainders, *_columns(block), origin, checked, of_levels, means)
    return remainders.T


def _columns(block: Block) -> tuple[Floats, Floats]:
    return read_only(block.features()), read_only(block.targets[:, 0], np.float64)
