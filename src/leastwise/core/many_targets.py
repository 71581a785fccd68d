"""Many targets, summed in time and memory that are linear in their number."""

import numpy as np

from leastwise.core.accumulators.targets import target_sums
from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.moments import TargetSums

# Up to so many targets, or one for every so many features, one symmetric product of all the
# columns is quicker than a second sweep of the rows.
FEW_TARGETS = 32
FEATURES_PER_TARGET = 4


def are_many(targets: int, features: int) -> bool:
    """Whether it pays to keep the targets separate."""
    return targets > max(FEW_TARGETS, features // FEATURES_PER_TARGET)


def sums_of_each_fold(
    block: Block, origin: Floats, fold_count: int, *, precise: bool
) -> list[TargetSums]:
    """The targets' sums, about this origin of the block's columns."""
    folds = (_rows_of_fold(block, fold) for fold in range(fold_count))
    return [target_sums(rows, origin, precise=precise) for rows in folds]


def _rows_of_fold(block: Block, fold: int) -> Block:
    """A view if they are consecutive, and otherwise a copy."""
    if block.folds is None:
        return block
    rows = np.flatnonzero(block.folds == fold)
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return block[rows[0] : rows[-1] + 1]
    return block.take(rows)
