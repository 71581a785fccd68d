"""Coordinate descent on a correlation matrix, with Newton steps on the nonzero coefficients.

Coordinate descent finds which coefficients are nonzero, but crawls when columns are correlated. Once their
signs are known the objective is quadratic, so one solve with a Cholesky factor finishes the job. The factor
is updated as coefficients come and go.
"""

from typing import Any

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import LANES, fma, load, splat, store, total

COEFFICIENT, GRADIENT, L1, L2, DIAGONAL, STEP, COSINE, SINE = range(8)  # rows of `work`
MEMBER, PLACE = range(
    2
)  # rows of `index`: the factor's columns, and one more than each column's place there
GAP_TOLERANCE = 1e-13  # as a share of the target's variance
JITTER = 1e-12  # lets the factor hold dependent columns; the long step that follows drives one of them to zero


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
    """Solve at each strength, from the last solution. `work` starts with coefficients and their correlations left."""
    count, size, has_ridge = len(l1), 0, False
    for j in range(count):
        has_ridge |= l2[j] > 0
    for at in range(len(strengths)):
        for j in range(count):
            work[L1, j], work[L2, j] = strengths[at] * l1[j], strengths[at] * l2[j]
        while has_ridge and size:  # the diagonal has changed
            size = _remove(factor, work, index, size, size - 1)
        effort, gaps[at] = 0.0, _gap(work, count, positive)
        while gaps[at] > GAP_TOLERANCE and sweeps[at] < most_sweeps:
            sweeps[at] += 1
            nonzero = _sweep(gram, work, count, positive)
            effort += (nonzero + 4.0) * (count + 32)
            if not has_ridge or at == len(strengths) - 1 or effort > (nonzero**3 - size**3) / 4:
                size = _newton(gram, work, factor, index, size, count, positive)
            gaps[at] = _gap(work, count, positive)
        for j in range(count):
            solutions[at, j] = work[COEFFICIENT, j]


@step
def _add_row(
    source: Floats, row: int, multiple: float, work: Floats, target: int, length: int
) -> None:
    for j in range(0, length, LANES):
        store(work, target, j, fma(splat(multiple), load(source, row, j), load(work, target, j)))


@step
def _move(gram: Floats, work: Floats, j: int, value: float, count: int) -> None:
    if value != work[COEFFICIENT, j]:
        _add_row(gram, j, work[COEFFICIENT, j] - value, work, GRADIENT, count)
        work[COEFFICIENT, j] = value


@step
def _best_value(work: Floats, j: int, length: float, positive: bool) -> float:
    """Of one coefficient, with the others held still. `length` is its column's, squared."""
    free = work[GRADIENT, j] + length * work[COEFFICIENT, j]
    size = (free if positive else abs(free)) - work[L1, j]
    return np.copysign(size, free) / (length + work[L2, j]) if size > 1e-15 and length > 0 else 0.0


@step
def _sweep(gram: Floats, work: Floats, count: int, positive: bool) -> int:
    """A coefficient that stays at zero costs one comparison. Returns how many are nonzero."""
    nonzero = 0
    for j in range(count):
        value = _best_value(work, j, gram[j, j], positive)
        _move(gram, work, j, value, count)
        nonzero += value != 0
    return nonzero


@step
def _gap(work: Floats, count: int, positive: bool) -> float:
    """The duality gap at the residual, coordinate by coordinate, less what rounding alone would leave."""
    length = 1.0
    for j in range(count):
        length += abs(work[COEFFICIENT, j])
    gap, rounding = 0.0, 2e-15 * length
    for j in range(count):
        value, gradient, l1, l2 = work[COEFFICIENT, j], work[GRADIENT, j], work[L1, j], work[L2, j]
        excess = max(0.0, (gradient if positive else abs(gradient)) - l1 - rounding)
        conjugate = (
            1e3 * length * excess
        )  # over a generous box, since without a ridge it has no bound
        if l2 > 0 and excess > 0:
            conjugate = min(conjugate, excess * excess / (2 * l2))
        gap += l1 * abs(value) + l2 * value * value / 2 - value * gradient + conjugate
    return max(0.0, gap - rounding * length)


@step
def _newton(
    gram: Floats,
    work: Floats,
    factor: Floats,
    index: Integers,
    size: int,
    count: int,
    positive: bool,
) -> int:
    """Go to the optimum for the present signs. Any coefficient that reaches zero on the way is dropped."""
    while True:
        for place in range(size - 1, -1, -1):
            if work[COEFFICIENT, index[MEMBER, place]] == 0:
                size = _remove(factor, work, index, size, place)
        for j in range(count):
            if work[COEFFICIENT, j] != 0 and not index[PLACE, j]:
                size = _append(gram, factor, work, index, size, j)
        for place in range(size):
            j = index[MEMBER, place]
            value = work[COEFFICIENT, j]
            work[STEP, place] = (
                work[GRADIENT, j] - np.copysign(work[L1, j], value) - work[L2, j] * value
            )
        _solve_lower(factor, work, size)
        for place in range(size - 1, -1, -1):
            work[STEP, place] /= work[DIAGONAL, place]
            _add_row(factor, place, -work[STEP, place], work, STEP, place)
        share, blocker = 1.0, -1
        for place in range(size):
            j = index[MEMBER, place]
            value, change = work[COEFFICIENT, j], work[STEP, place]
            if (positive or work[L1, j] > 0) and value * (value + share * change) < 0:
                share, blocker = -value / change, j
        for place in range(size):
            j = index[MEMBER, place]
            value = 0.0 if j == blocker else work[COEFFICIENT, j] + share * work[STEP, place]
            _move(gram, work, j, value, count)
        if blocker < 0:
            return size


@step
def _solve_lower(factor: Floats, work: Floats, size: int) -> None:
    """In place. The factor's diagonal is kept apart and the rest is zero, so whole registers can be read."""
    for place in range(size):
        products = splat(0.0)
        for j in range(0, place, LANES):
            products = fma(load(factor, place, j), load(work, STEP, j), products)
        work[STEP, place] = (work[STEP, place] - total(products)) / work[DIAGONAL, place]


@step
def _append(gram: Floats, factor: Floats, work: Floats, index: Integers, size: int, j: int) -> int:
    for place in range(size):
        work[STEP, place] = gram[j, index[MEMBER, place]]
    _solve_lower(factor, work, size)
    remainder = gram[j, j] + work[L2, j]
    for place in range(size):
        factor[size, place] = work[STEP, place]
        remainder -= work[STEP, place] ** 2
    work[DIAGONAL, size] = np.sqrt(max(remainder + JITTER, JITTER))
    index[MEMBER, size], index[PLACE, j] = j, size + 1
    return size + 1


@step
def _remove(factor: Floats, work: Floats, index: Integers, size: int, gone: int) -> int:
    """Close the gap, folding the lost column into the later ones by Givens rotations."""
    index[PLACE, index[MEMBER, gone]] = 0
    for place in range(gone + 1, size):
        for j in range(gone):
            factor[place - 1, j] = factor[place, j]
        lost = factor[place, gone]
        for j in range(gone + 1, place):
            cosine, sine, entry = work[COSINE, j], work[SINE, j], factor[place, j]
            factor[place - 1, j - 1], lost = (
                cosine * entry + sine * lost,
                cosine * lost - sine * entry,
            )
        length = np.sqrt(work[DIAGONAL, place] ** 2 + lost**2)
        work[COSINE, place], work[SINE, place] = work[DIAGONAL, place] / length, lost / length
        work[DIAGONAL, place - 1], index[MEMBER, place - 1] = length, index[MEMBER, place]
        index[PLACE, index[MEMBER, place]] = place
    for j in range(size):
        factor[size - 1, j] = 0.0
    return size - 1


@kernel
def descend_sparse(
    table: Any,
    scales: Floats,
    offsets: Floats,
    weights: Floats,
    residuals: Floats,
    work: Floats,
    positive: bool,
    most_sweeps: int,
) -> tuple[float, int]:
    """The same descent on sparse columns themselves, for when too many coefficients are nonzero for a matrix.

    A column is (entries − offset) · scale. Its offset would touch every residual, so that part is kept apart,
    as `shift`. Returns the gap and the sweeps made.
    """
    (starts, rows, values), count, shift, gap = table, len(scales), 0.0, np.inf
    for sweep in range(most_sweeps + 1):
        is_check = (
            sweep % 5 == 0 or sweep == most_sweeps
        )  # which moves nothing, and looks at the zeros too
        for j in range(count):
            if not (is_check or work[COEFFICIENT, j] != 0 or abs(work[GRADIENT, j]) > work[L1, j]):
                continue
            product, entries = 0.0, range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
            for entry in entries:
                row = np.uintp(rows[entry])
                product += values[entry] * weights[row] * (residuals[row] + shift)
            work[GRADIENT, j] = product * scales[j]
            change = (
                0.0
                if is_check
                else _best_value(work, j, 1.0 * (scales[j] > 0), positive) - work[COEFFICIENT, j]
            )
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
