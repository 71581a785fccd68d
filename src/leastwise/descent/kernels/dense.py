"""Updates from dense rows, in whole vector registers.

These loops are tuned to the instruction. An index is cast to `np.uintp` to spare numba's test for
a negative one. The arguments that they share are:

    buffer            a few scaled rows, padded with zeros to whole registers, and one spare row
    scalars           the target, weight and residual of each row of the buffer
    slopes            layer × run × feature, padded like the buffer
    intercepts        layer × run
    intercept_column  1 if the model has an intercept, else 0
    registers         a tuple as long as a padded row has registers, or None for a wide row
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.instructions import LANES
from leastwise.core.kernels.lanes import fma, load, load_rest, prefetch, splat, store, total
from leastwise.descent.kernels import CENTRE, DECAY, FACTOR, ROW_OVERHEAD_CELLS

# A tuple's length is known when compiling, which lets narrow rows do without loops.
Registers = tuple[int, ...] | None

# The rows of `scalars`.
TARGET = 0
ROW_WEIGHT = 1
RESIDUAL = 2

# The layers of `slopes` and `intercepts`.
WEIGHTS = 0
VELOCITY = 1
GRADIENT = 2

# Shuffled rows miss the cache, so each is asked for about this many cells before it is needed.
LOOKAHEAD_CELLS = 768
MIN_LOOKAHEAD_ROWS = 4


@kernel
def update_dense(
    dense: Floats,
    targets: Floats,
    row_weights: Floats,
    constants: Floats,
    intercept_column: float,
    registers: Registers,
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
    """Step each run through the rows listed in `order`, a batch at a time.

    A few rows at a time are gathered into the buffer, and every run uses them while they are in
    cache. A batch may span several fillings of the buffer.
    """
    _exchange(weights, slopes[WEIGHTS], intercepts[WEIGHTS], unpack=True)
    _exchange(velocity, slopes[VELOCITY], intercepts[VELOCITY], unpack=True)
    capacity = len(buffer) - 1
    in_batch = 0
    for start in range(0, len(order), capacity):
        count = min(capacity, len(order) - start)
        _gather(
            dense, targets, row_weights, constants, registers, order, start, count, buffer, scalars
        )
        if batch_size == 1 and momentum == 0:
            _step_row_by_row(
                buffer,
                scalars,
                count,
                constants,
                intercept_column,
                registers,
                slopes[WEIGHTS],
                intercepts,
                rates,
            )
            continue
        first = int(np.intp(0))  # given a plain 0, numba would compile for that value too
        while first < count:
            end = min(count, first + batch_size - in_batch)
            in_batch += end - first
            is_complete = in_batch == batch_size or start + end == len(order)
            for run in range(len(rates)):
                _add_gradient(buffer, scalars, first, end, registers, slopes, intercepts, run)
                if is_complete:
                    _step(
                        constants,
                        intercept_column,
                        registers,
                        slopes,
                        intercepts,
                        run,
                        share=1 / in_batch,
                        rate=rates[run],
                        momentum=momentum,
                    )
            first = end
            if is_complete:
                in_batch = 0
    _exchange(weights, slopes[WEIGHTS], intercepts[WEIGHTS], unpack=False)
    _exchange(velocity, slopes[VELOCITY], intercepts[VELOCITY], unpack=False)


@step
def _width(padded: Floats, registers: Registers) -> int:
    """The length of a padded row. For a narrow one, the compiler sees a constant."""
    if registers is None:
        return padded.shape[-1]
    return len(registers) * LANES


@step
def _exchange(packed: Floats, slopes: Floats, intercepts: Floats, unpack: bool) -> None:
    """Copy from the caller's layout, with the intercept first, to whole registers; or back."""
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
    registers: Registers,
    order: Integers,
    start: int,
    count: int,
    buffer: Floats,
    scalars: Floats,
) -> None:
    """Fill the buffer with the rows `order[start : start + count]`, scaled."""
    width = _width(buffer, registers)
    lookahead = max(MIN_LOOKAHEAD_ROWS, LOOKAHEAD_CELLS // (width + ROW_OVERHEAD_CELLS))
    for at in range(count):
        row = order[np.uintp(start + at)]
        place = np.uintp(at)
        later = order[np.uintp(min(start + at + lookahead, len(order) - 1))]
        prefetch(targets, (later,))
        prefetch(dense, (later, dense.shape[1] - 1))
        for j in range(0, width, LANES):
            prefetch(dense, (later, j))
            centred = load_rest(dense, row, j) - load(constants, CENTRE, j)
            store(buffer, at, j, centred * load(constants, FACTOR, j))
        scalars[TARGET, place] = targets[row]
        scalars[ROW_WEIGHT, place] = 1.0
        if len(row_weights):
            prefetch(row_weights, (later,))
            scalars[ROW_WEIGHT, place] = row_weights[row]


@step
def _dot(buffer: Floats, at: int, slopes: Floats, run: int, width: int) -> float:
    """One row of the buffer times one run's slopes."""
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
    registers: Registers,
    slopes: Floats,
    intercepts: Floats,
    run: int,
) -> None:
    """Add Σ row weight · residual · row, over `buffer[first:end]`, to one run's gradient."""
    width = _width(buffer, registers)
    intercept = intercepts[WEIGHTS, run]
    residual_sum = 0.0
    for at in range(first, end):
        place = np.uintp(at)
        product = _dot(buffer, at, slopes[WEIGHTS], run, width)
        residual = product + (intercept - scalars[TARGET, place])
        residual *= scalars[ROW_WEIGHT, place]
        scalars[RESIDUAL, place] = residual
        residual_sum += residual
    intercepts[GRADIENT, run] += residual_sum

    # Rows go in pairs, so that neither sum waits on the other. An odd row pairs with a zero.
    scalars[RESIDUAL, end] = 0.0
    for j in range(0, width, LANES):
        even = load(slopes[GRADIENT], run, j)
        odd = splat(0.0)
        for at in range(first, end, 2):
            even = fma(splat(scalars[RESIDUAL, np.uintp(at)]), load(buffer, at, j), even)
            odd = fma(splat(scalars[RESIDUAL, np.uintp(at + 1)]), load(buffer, at + 1, j), odd)
        store(slopes[GRADIENT], run, j, even + odd)


@step
def _step(
    constants: Floats,
    intercept_column: float,
    registers: Registers,
    slopes: Floats,
    intercepts: Floats,
    run: int,
    share: float,
    rate: float,
    momentum: float,
) -> None:
    """Move one run by its summed gradient, and clear that. `share` is 1 / the batch's size."""
    for j in range(0, _width(constants, registers), LANES):
        weights = load(slopes[WEIGHTS], run, j)
        summed = load(slopes[GRADIENT], run, j)
        gradient = fma(summed, splat(share), load(constants, DECAY, j) * weights)
        velocity = fma(splat(momentum), load(slopes[VELOCITY], run, j), gradient)
        store(slopes[WEIGHTS], run, j, fma(splat(-rate), velocity, weights))
        store(slopes[VELOCITY], run, j, velocity)
        store(slopes[GRADIENT], run, j, splat(0.0))

    carried = momentum * intercepts[VELOCITY, run]
    intercepts[VELOCITY, run] = carried + intercept_column * share * intercepts[GRADIENT, run]
    intercepts[WEIGHTS, run] -= rate * intercepts[VELOCITY, run]
    intercepts[GRADIENT, run] = 0.0


@step
def _step_row_by_row(
    buffer: Floats,
    scalars: Floats,
    count: int,
    constants: Floats,
    intercept_column: float,
    registers: Registers,
    slopes: Floats,
    intercepts: Floats,
    rates: Floats,
) -> None:
    """The same update for batches of one, with no gradient or velocity to store between rows.

    Here `slopes` is the layer of weights alone.
    """
    width = _width(buffer, registers)
    has_ridge = False
    for j in range(width):
        has_ridge |= constants[DECAY, j] > 0
    for at in range(count):
        target = scalars[TARGET, np.uintp(at)]
        row_weight = scalars[ROW_WEIGHT, np.uintp(at)]
        for run in range(len(rates)):
            rate = rates[np.uintp(run)]
            intercept = intercepts[WEIGHTS, np.uintp(run)]
            residual = _dot(buffer, at, slopes, run, width) + (intercept - target)
            stride = residual * (-rate * row_weight)
            intercepts[WEIGHTS, np.uintp(run)] = fma(intercept_column, stride, intercept)
            for j in range(0, width, LANES):
                weights = load(slopes, run, j)
                if has_ridge:
                    weights = fma(splat(-rate) * load(constants, DECAY, j), weights, weights)
                store(slopes, run, j, fma(splat(stride), load(buffer, at, j), weights))
