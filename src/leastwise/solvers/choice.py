"""Which solver a problem goes to."""

from typing import TypeGuard

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.moments import ColumnMoments, DenseMoments
from leastwise.core.wide import MAX_MOMENT_COLUMNS
from leastwise.solvers.solution import Solution


def can_solve_directly(
    moments: ColumnMoments, *, positive: bool = False, has_lasso: bool = False
) -> TypeGuard[DenseMoments]:
    """Whether one factorisation gives the answer. Where it does not, `paths.solve_at` does.

    It takes a cross-product matrix to factorise, and an objective that is quadratic everywhere:
    with no bound on the slopes, and no lasso term.
    """
    return isinstance(moments, DenseMoments) and not (positive or has_lasso)


def solve_on_rows(
    block: Block, alphas: Floats, *, intercept: bool, threads: int | None = None
) -> Solution:
    """Minimise RSS + alpha · |slopes|² for each target, on rows too wide for moments.

    The exact solver centres the rows, which would fill sparse ones in, and needs room for a
    rows × rows matrix. Each solver is imported on first use: one loads SciPy, the other numba.
    """
    if not block.sparse and len(block) <= MAX_MOMENT_COLUMNS:
        from leastwise.solvers.wide import solve_wide

        return solve_wide(block, alphas, intercept=intercept)

    from leastwise.solvers.iterative import RowSystem

    system = RowSystem(block, intercept, threads)
    return Solution.join([system.solve(target, alpha) for target, alpha in enumerate(alphas)])
