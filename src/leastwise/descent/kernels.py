"""Descent's inner loops."""

from typing import Any

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import LANES, fma, load, load_rest, prefetch, splat, store, total

CENTRE, FACTOR, DECAY = range(3)  # rows of `constants`
TARGET, ROW_WEIGHT, RESIDUAL = range(3)  # rows of `scalars`
WEIGHTS, VELOCITY, GRADIENT = range(3)  # layers of `slopes` and `intercepts`
LOOKAHEAD_CELLS = 768


@kernel
def shuffle(order: Integers, generator: Any) -> None:
    """Fisher and Yates's shuffle, from a SplitMix64 generator whose state is generator[0]."""
    state = generator[0]
    for last in range(len(order) - 1, 0, -1):
        state += np.uint64(0x9E3779B97F4A7C15)
        mixed = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        other, here = (
            ((mixed >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32),
            np.uint64(last),
        )
        order[here], order[other] = order[other], order[here]
    generator[0] = state


@kernel
def update(
    dense: Floats,
    targets: Floats,
    row_weights: Floats,
    constants: Floats,
    one: float,
    registers: Any,
    buffer: Floats,
    scalars: Floats,
    slopes: Floats,
    intercepts: Floats,
    weights: Floats,
    velocity: Floats,
    order: Integers,
    batch_size: int,
    rates: Floats,
    momentum: float,
) -> None:
    """Gather a few rows at a time into a buffer, and let every run step through them while they are in cache."""
    _exchange(weights, slopes[WEIGHTS], intercepts[WEIGHTS], True)
    _exchange(velocity, slopes[VELOCITY], intercepts[VELOCITY], True)
    chunk, in_batch = len(buffer) - 1, 0
    for start in range(0, len(order), chunk):
        count = min(chunk, len(order) - start)
        _gather(
            dense, targets, row_weights, constants, registers, order, start, count, buffer, scalars
        )
        if batch_size == 1 and momentum == 0:
            _step_row_by_row(
                buffer,
                scalars,
                count,
                constants,
                one,
                registers,
                slopes[WEIGHTS],
                intercepts,
                rates,
            )
            continue
        first = 0
        while first < count:
            end = min(count, first + batch_size - in_batch)
            in_batch += end - first
            is_complete = in_batch == batch_size or start + end == len(order)
            for run in range(len(rates)):
                _add_gradient(buffer, scalars, first, end, registers, slopes, intercepts, run)
                if is_complete:
                    _step(
                        constants,
                        one,
                        registers,
                        slopes,
                        intercepts,
                        run,
                        1 / in_batch,
                        rates[run],
                        momentum,
                    )
            first, in_batch = end, 0 if is_complete else in_batch
    _exchange(weights, slopes[WEIGHTS], intercepts[WEIGHTS], False)
    _exchange(velocity, slopes[VELOCITY], intercepts[VELOCITY], False)


@step
def _width(buffer: Floats, registers: Any) -> int:
    if registers is None:
        return buffer.shape[-1]
    return len(registers) * LANES


@step
def _exchange(packed: Floats, slopes: Floats, intercepts: Floats, unpack: bool) -> None:
    """Between the caller's layout, with the intercept first, and whole registers of slopes."""
    for run in range(len(packed)):
        if unpack:
            intercepts[run] = packed[run, 0]
        packed[run, 0] = intercepts[run]
        for j in range(packed.shape[1] - 1):
            if unpack:
                slopes[run, j] = packed[run, j + 1]
            packed[run, j + 1] = slopes[run, j]


@step
def _gather(
    dense: Floats,
    targets: Floats,
    row_weights: Floats,
    constants: Floats,
    registers: Any,
    order: Integers,
    start: int,
    count: int,
    buffer: Floats,
    scalars: Floats,
) -> None:
    width = _width(buffer, registers)
    lookahead = max(4, LOOKAHEAD_CELLS // (width + 16))
    for at in range(count):
        row, slot = order[np.uintp(start + at)], np.uintp(at)
        later = order[np.uintp(min(start + at + lookahead, len(order) - 1))]
        prefetch(targets, (later,))
        prefetch(dense, (later, dense.shape[1] - 1))
        for j in range(0, width, LANES):
            prefetch(dense, (later, j))
            store(
                buffer,
                at,
                j,
                (load_rest(dense, row, j) - load(constants, CENTRE, j))
                * load(constants, FACTOR, j),
            )
        scalars[TARGET, slot], scalars[ROW_WEIGHT, slot] = targets[row], 1.0
        if len(row_weights):
            prefetch(row_weights, (later,))
            scalars[ROW_WEIGHT, slot] = row_weights[row]


@step
def _dot(buffer: Floats, at: int, slopes: Floats, run: int, width: int) -> float:
    products = load(buffer, at, 0) * load(slopes, run, 0)
    for j in range(LANES, width, LANES):
        products = fma(load(buffer, at, j), load(slopes, run, j), products)
    return total(products)


@step
def _add_gradient(
    buffer: Floats,
    scalars: Floats,
    first: int,
    end: int,
    registers: Any,
    slopes: Floats,
    intercepts: Floats,
    run: int,
) -> None:
    width, intercept, residual_sum = _width(buffer, registers), intercepts[WEIGHTS, run], 0.0
    for at in range(first, end):
        slot = np.uintp(at)
        residual = _dot(buffer, at, slopes[WEIGHTS], run, width) + (
            intercept - scalars[TARGET, slot]
        )
        scalars[RESIDUAL, slot] = residual = residual * scalars[ROW_WEIGHT, slot]
        residual_sum += residual
    intercepts[GRADIENT, run] += residual_sum
    scalars[RESIDUAL, end] = 0.0  # rows go in pairs, so that neither sum waits on the other
    for j in range(0, width, LANES):
        even, odd = load(slopes[GRADIENT], run, j), splat(0.0)
        for at in range(first, end, 2):
            even = fma(splat(scalars[RESIDUAL, np.uintp(at)]), load(buffer, at, j), even)
            odd = fma(splat(scalars[RESIDUAL, np.uintp(at + 1)]), load(buffer, at + 1, j), odd)
        store(slopes[GRADIENT], run, j, even + odd)


@step
def _step(
    constants: Floats,
    one: float,
    registers: Any,
    slopes: Floats,
    intercepts: Floats,
    run: int,
    share: float,
    rate: float,
    momentum: float,
) -> None:
    for j in range(0, _width(constants, registers), LANES):
        weights = load(slopes[WEIGHTS], run, j)
        gradient = fma(
            load(slopes[GRADIENT], run, j), splat(share), load(constants, DECAY, j) * weights
        )
        velocity = fma(splat(momentum), load(slopes[VELOCITY], run, j), gradient)
        store(slopes[WEIGHTS], run, j, fma(splat(-rate), velocity, weights))
        store(slopes[VELOCITY], run, j, velocity)
        store(slopes[GRADIENT], run, j, splat(0.0))
    intercepts[VELOCITY, run] = (
        momentum * intercepts[VELOCITY, run] + one * share * intercepts[GRADIENT, run]
    )
    intercepts[WEIGHTS, run] -= rate * intercepts[VELOCITY, run]
    intercepts[GRADIENT, run] = 0.0


@step
def _step_row_by_row(
    buffer: Floats,
    scalars: Floats,
    count: int,
    constants: Floats,
    one: float,
    registers: Any,
    slopes: Floats,
    intercepts: Floats,
    rates: Floats,
) -> None:
    """The same update for batches of one, with no gradient or velocity to store between rows."""
    width, has_ridge = _width(buffer, registers), False
    for j in range(width):
        has_ridge |= constants[DECAY, j] > 0
    for at in range(count):
        target, row_weight = scalars[TARGET, np.uintp(at)], scalars[ROW_WEIGHT, np.uintp(at)]
        for run in range(len(rates)):
            rate, intercept = rates[np.uintp(run)], intercepts[WEIGHTS, np.uintp(run)]
            stride = (_dot(buffer, at, slopes, run, width) + (intercept - target)) * (
                -rate * row_weight
            )
            intercepts[WEIGHTS, np.uintp(run)] = fma(one, stride, intercept)
            for j in range(0, width, LANES):
                weights = load(slopes, run, j)
                if has_ridge:
                    weights = fma(splat(-rate) * load(constants, DECAY, j), weights, weights)
                store(slopes, run, j, fma(splat(stride), load(buffer, at, j), weights))


@kernel
def update_sparse(
    rows: Any,
    targets: Floats,
    row_weights: Floats,
    constants: Floats,
    one: float,
    scratch: Floats,
    weights: Floats,
    velocity: Floats,
    order: Integers,
    batch_size: int,
    rates: Floats,
    momentum: float,
) -> None:
    """Centring would fill in a sparse row, so the weights go to the rows' own units and the gradient comes back."""
    (starts, columns, values), slopes, sums, count = (
        rows,
        scratch[0],
        scratch[1],
        weights.shape[1] - 1,
    )
    for run in range(len(rates)):
        for first in range(0, len(order), batch_size):
            batch, intercept, residual_sum = order[first : first + batch_size], weights[run, 0], 0.0
            for j in range(count):
                slopes[j], sums[j] = weights[run, j + 1] * constants[FACTOR, j], 0.0
                intercept -= slopes[j] * constants[CENTRE, j]
            for row in batch:
                residual = intercept - targets[row]
                for entry in range(starts[row], starts[row + 1]):
                    residual += values[entry] * slopes[columns[entry]]
                residual *= (row_weights[row] if len(row_weights) else 1.0) / len(batch)
                residual_sum += residual
                for entry in range(starts[row], starts[row + 1]):
                    sums[columns[entry]] += residual * values[entry]
            velocity[run, 0] = momentum * velocity[run, 0] + one * residual_sum
            for j in range(count):
                gradient = (sums[j] - residual_sum * constants[CENTRE, j]) * constants[FACTOR, j]
                velocity[run, j + 1] = (
                    momentum * velocity[run, j + 1]
                    + gradient
                    + constants[DECAY, j] * weights[run, j + 1]
                )
            for j in range(count + 1):
                weights[run, j] -= rates[run] * velocity[run, j]
