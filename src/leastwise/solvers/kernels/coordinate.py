"""Coordinate descent, with Newton steps on the nonzero coefficients.

Coordinate descent finds which coefficients are nonzero, but crawls when columns are correlated.
Once their signs are known the objective is quadratic, so one solve with a Cholesky factor finishes
the job. The factor is updated as coefficients come and go.

Throughout, `count` is the number of features, and `size` the number in the factor.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import inlined, kernel
from leastwise.solvers.kernels.cholesky import append, remove, solve_lower, solve_upper
from leastwise.solvers.kernels.workspace import (
    COEFFICIENT,
    GRADIENT,
    L1,
    L2,
    MEMBER,
    PLACE,
    STEP,
    add_row,
)

GAP_TOLERANCE = 1e-13  # as a share of the target's variance
# For each unit of the coefficients' total size: a little above what a Newton step leaves.
PULL_TOLERANCE = 1e-12
# A pull that passes the lasso penalty by less than this is rounding, and moves nothing off zero.
SMALLEST_EXCESS = 1e-15
# The rounding in a gradient, for each unit of the coefficients' total size.
GRADIENT_ROUNDING = 2e-15
# Without a ridge the penalty's conjugate has no bound, so it is taken over a generous box: this
# many times the coefficients' total size.
BOX_WIDTH = 1e3
# The cost of a sweep, in multiplications, is about (nonzero + SCAN_COST) · (count + MOVE_COST).
SCAN_COST = 4.0
MOVE_COST = 32
# On sparse columns, one sweep in this many only measures the gap.
SWEEPS_PER_CHECK = 5
NO_FEATURE = -1


@kernel
def descend_path(
    gram: Floats,
    l1: Floats,
    l2: Floats,
    strengths: Floats,
    positive: bool,
    most_sweeps: int,
    work: Floats,
    factor: Floats,
    index: Integers,
    solutions: Floats,
    gaps: Floats,
    sweeps: Integers,
) -> None:
    """Solve at each strength from the last solution, and fill the last three arguments.

    `work` arrives with the coefficients to start from, and their gradient.
    """
    count = len(l1)
    size = np.intp(0)  # given a plain 0, numba would compile `remove` for that value too
    has_ridge = False
    for j in range(count):
        has_ridge |= l2[j] > 0

    for at in range(len(strengths)):
        for j in range(count):
            work[L1, j] = strengths[at] * l1[j]
            work[L2, j] = strengths[at] * l2[j]
        while has_ridge and size:  # the diagonal has changed, so the factor starts again
            size = remove(factor, work, index, size, size - 1)

        # A factor that serves only one strength is built once the sweeps have cost as much.
        always_factorise = not has_ridge or at == len(strengths) - 1
        sweeping_cost = 0.0
        gaps[at] = _gap(work, count, positive)
        while sweeps[at] < most_sweeps:
            # With a ridge the gap goes with the square of a pull, and so overlooks a slight one.
            is_pulled = has_ridge and always_factorise and _is_any_pulled(work, count, positive)
            if not (gaps[at] > GAP_TOLERANCE or is_pulled):
                break
            sweeps[at] += 1
            nonzero = _sweep(gram, work, count, positive)
            sweeping_cost += (nonzero + SCAN_COST) * (count + MOVE_COST)
            factorising_cost = (nonzero**3 - size**3) / 4
            if always_factorise or sweeping_cost > factorising_cost:
                size = _newton(gram, work, factor, index, size, count, positive)
            gaps[at] = _gap(work, count, positive)

        for j in range(count):
            solutions[at, j] = work[COEFFICIENT, j]


@kernel
def descend_sparse(
    columns: tuple[Integers, Integers, Floats],
    scales: Floats,
    offsets: Floats,
    weights: Floats,
    residuals: Floats,
    work: Floats,
    positive: bool,
    most_sweeps: int,
) -> tuple[float, int]:
    """Descend on compressed sparse columns, when too many coefficients are nonzero for a matrix.

    A feature is (entries − offset) · scale. Its offset would touch every residual, so that part is
    kept apart, as `shift`. Returns the duality gap, and the sweeps made.
    """
    starts, rows, values = columns
    count = len(scales)
    shift = 0.0
    gap = np.inf
    for sweep in range(most_sweeps + 1):
        # A check moves nothing, and looks at the zeros too.
        is_check = sweep % SWEEPS_PER_CHECK == 0 or sweep == most_sweeps
        for j in range(count):
            is_active = work[COEFFICIENT, j] != 0 or abs(work[GRADIENT, j]) > work[L1, j]
            if not (is_check or is_active):
                continue
            entries = range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
            product = 0.0
            for entry in entries:
                row = np.uintp(rows[entry])
                product += values[entry] * weights[row] * (residuals[row] + shift)
            work[GRADIENT, j] = product * scales[j]
            if is_check:
                continue

            squared_length = 1.0 if scales[j] > 0 else 0.0
            change = _best_value(work, j, squared_length, positive) - work[COEFFICIENT, j]
            if change != 0:
                work[COEFFICIENT, j] += change
                shift += change * scales[j] * offsets[j]
                for entry in entries:
                    residuals[np.uintp(rows[entry])] -= change * scales[j] * values[entry]
        if is_check:
            gap = _gap(work, count, positive)
            if gap <= GAP_TOLERANCE:
                break
    return gap, sweep


@inlined
def _sweep(gram: Floats, work: Floats, count: int, positive: bool) -> int:
    """Move each coefficient in turn to its best value. Returns how many are nonzero.

    A coefficient that stays at zero costs one comparison.
    """
    nonzero = 0
    for j in range(count):
        value = _best_value(work, j, gram[j, j], positive)
        _move(gram, work, j, value, count)
        if value != 0:
            nonzero += 1
    return nonzero


@inlined
def _best_value(work: Floats, j: int, squared_length: float, positive: bool) -> float:
    """The optimum of one coefficient with the others held still, by soft thresholding."""
    unpenalised = work[GRADIENT, j] + squared_length * work[COEFFICIENT, j]
    pull = unpenalised if positive else abs(unpenalised)
    excess = pull - work[L1, j]
    if excess > SMALLEST_EXCESS and squared_length > 0:
        return np.copysign(excess, unpenalised) / (squared_length + work[L2, j])
    return 0.0


@inlined
def _move(gram: Floats, work: Floats, j: int, value: float, count: int) -> None:
    """Set one coefficient, and bring the gradient up to date."""
    if value != work[COEFFICIENT, j]:
        add_row(gram, j, work[COEFFICIENT, j] - value, work, GRADIENT, count)
        work[COEFFICIENT, j] = value


@inlined
def _is_any_pulled(work: Floats, count: int, positive: bool) -> bool:
    """Whether any coefficient is further from its optimality condition than rounding explains."""
    total_size = 1.0  # the target's coefficient
    largest = 0.0
    for j in range(count):
        value = work[COEFFICIENT, j]
        gradient = work[GRADIENT, j]
        total_size += abs(value)
        if value != 0:
            excess = abs(gradient - np.copysign(work[L1, j], value) - work[L2, j] * value)
        else:
            excess = (gradient if positive else abs(gradient)) - work[L1, j]
        largest = max(largest, excess)
    return largest > PULL_TOLERANCE * total_size


@inlined
def _gap(work: Floats, count: int, positive: bool) -> float:
    """The duality gap at the residuals, less what rounding alone would leave.

    Each coefficient b, with gradient g, adds penalty(b) − b · g + conjugate(g).
    """
    total_size = 1.0  # the target's coefficient
    for j in range(count):
        total_size += abs(work[COEFFICIENT, j])
    rounding = GRADIENT_ROUNDING * total_size

    gap = 0.0
    for j in range(count):
        value = work[COEFFICIENT, j]
        gradient = work[GRADIENT, j]
        l1 = work[L1, j]
        l2 = work[L2, j]
        pull = gradient if positive else abs(gradient)
        excess = max(0.0, pull - l1 - rounding)
        conjugate = BOX_WIDTH * total_size * excess
        if l2 > 0 and excess > 0:
            conjugate = min(conjugate, excess * excess / (2 * l2))
        penalty = l1 * abs(value) + l2 * value * value / 2
        gap += penalty - value * gradient + conjugate
    return max(0.0, gap - rounding * total_size)


@inlined
def _newton(
    gram: Floats,
    work: Floats,
    factor: Floats,
    index: Integers,
    size: int,
    count: int,
    positive: bool,
) -> int:
    """Go to the optimum for the present signs. Returns the factor's new size.

    Any coefficient that reaches zero on the way is dropped, and the step is taken again.
    """
    while True:
        size = _factorise_nonzero(gram, work, factor, index, size, count)
        for place in range(size):
            j = index[MEMBER, place]
            value = work[COEFFICIENT, j]
            lasso_slope = np.copysign(work[L1, j], value)
            work[STEP, place] = work[GRADIENT, j] - lasso_slope - work[L2, j] * value
        solve_lower(factor, work, size)
        solve_upper(factor, work, size)
        if _step_within_signs(gram, work, index, size, count, positive):
            return size


@inlined
def _factorise_nonzero(
    gram: Floats, work: Floats, factor: Floats, index: Integers, size: int, count: int
) -> int:
    """Make the factor's members the features with nonzero coefficients. Returns its new size."""
    for place in range(size - 1, -1, -1):
        if work[COEFFICIENT, index[MEMBER, place]] == 0:
            size = remove(factor, work, index, size, place)
    for j in range(count):
        if work[COEFFICIENT, j] != 0 and not index[PLACE, j]:
            size = append(gram, factor, work, index, size, j)
    return size


@inlined
def _step_within_signs(
    gram: Floats, work: Floats, index: Integers, size: int, count: int, positive: bool
) -> bool:
    """Take the step until a coefficient whose sign matters is zero. True if it was taken whole."""
    share = 1.0
    blocker = NO_FEATURE
    for place in range(size):
        j = index[MEMBER, place]
        value = work[COEFFICIENT, j]
        change = work[STEP, place]
        sign_matters = positive or work[L1, j] > 0
        if sign_matters and value * (value + share * change) < 0:
            share = -value / change
            blocker = j
    for place in range(size):
        j = index[MEMBER, place]
        value = 0.0 if j == blocker else work[COEFFICIENT, j] + share * work[STEP, place]
        _move(gram, work, j, value, count)
    return blocker == NO_FEATURE
