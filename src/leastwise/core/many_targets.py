"""A pass whose time and memory are linear in the number of targets."""

from dataclasses import replace

import numpy as np

from leastwise.core.accumulators.targets import target_sums
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import Pass, check_magnitudes, provisional_centre

# Up to so many targets, or one for every so many features, one symmetric product of all the
# columns is quicker than a second sweep of the rows.
FEW_TARGETS = 32
FEATURES_PER_TARGET = 4


def are_many(targets: int, features: int) -> bool:
    """Whether it pays to keep the targets separate."""
    return targets > max(FEW_TARGETS, features // FEATURES_PER_TARGET)


def with_separate_targets(block: Block, plan: Pass) -> list[DenseMoments]:
    """The moments of each fold: the features' by this plan, and the targets' beside them."""
    count = block.width - block.target_count
    precision = block.column_precision()
    features_plan = replace(plan, precise=plan.precise[:count], separate_targets=False)
    features = replace(block, targets=block.targets[:, :0], precision=None)
    feature_folds = features_plan(features)

    block, _ = block.with_full_columns_shifted()
    origin = provisional_centre(block)
    origin[block.sparse_width : count] = feature_folds[0].origin[block.sparse_width :]
    with np.errstate(all="ignore"):  # overflow and NaN are found from the result
        sums = [
            target_sums(_rows_of_fold(block, fold), origin, precise=any(plan.precise))
            for fold in range(plan.fold_count)
        ]
        squares = np.sum([rounded(fold_sums.squares) for fold_sums in sums], axis=0)
    targets = Block(dense=block.dense[:, :0], targets=block.targets)
    check_magnitudes(targets, origin[count:], squares)
    return [
        moments.with_targets(origin[count:], fold_sums, precision[count:])
        for moments, fold_sums in zip(feature_folds, sums, strict=True)
    ]


def _rows_of_fold(block: Block, fold: int) -> Block:
    """A view if they are consecutive, and otherwise a copy."""
    if block.folds is None:
        return block
    rows = np.flatnonzero(block.folds == fold)
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return block[rows[0] : rows[-1] + 1]
    return block.take(rows)
