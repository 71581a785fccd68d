"""Which solver a problem goes to."""

from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import BLAS_FROM_COLUMNS
from leastwise.core.wide import MAX_MOMENT_COLUMNS
from leastwise.solvers.solution import Solution

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock

# A correction costs four products for each feature and target. With fewer features for each target
# than this, it would take back all that float32 saves.
SINGLE_FEATURES_PER_TARGET = 6


def can_solve_directly(
    moments: ColumnMoments, *, positive: bool = False, has_lasso: bool = False
) -> TypeGuard[DenseMoments]:
    """Whether one factorisation gives the answer. Where it does not, `paths.solve_at` does.

    It takes a cross-product matrix to factorise, and an objective that is quadratic everywhere:
    with no bound on the slopes, and no lasso term.
    """
    return isinstance(moments, DenseMoments) and not (positive or has_lasso)


def suits_single_precision(block: Block, alphas: Floats) -> bool:
    """Whether to try products in float32: for one ridge on many features that came in float32."""
    features = block.dense.shape[1]
    fewest = max(BLAS_FROM_COLUMNS, SINGLE_FEATURES_PER_TARGET * block.target_count)
    if block.dense.dtype != np.float32 or not fewest <= features < MAX_MOMENT_COLUMNS:
        return False
    return bool(alphas[0] > 0 and not np.ptp(alphas))


def solve_on_rows(
    block: "Block | DeviceBlock", alphas: Floats, *, intercept: bool, threads: int | None = None
) -> Solution:
    """Minimise RSS + alpha · |slopes|² for each target, on rows too wide for moments.

    The exact solver centres the rows, which would fill sparse ones in, and needs room for a
    rows × rows matrix. Each solver is imported on first use: one loads SciPy, the other numba.
    """
    if not block.sparse and len(block) <= MAX_MOMENT_COLUMNS:
        from leastwise.solvers.wide import solve_wide

        return solve_wide(block, alphas, intercept=intercept)

    from leastwise.solvers.iterative import RowSystem

    system = RowSystem(block if isinstance(block, Block) else block.on_host(), intercept, threads)
    return Solution.join([system.solve(target, alpha) for target, alpha in enumerate(alphas)])
