"""The batch size, rate and momentum of each epoch.

What the user fixes stays fixed, and what is left adapts.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.descent.backends import Iterates
from leastwise.descent.batches import Batches, StepSettings
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.options import DescentOptions

FIRST_BATCH_SIZE = 32  # where a batch size left on auto starts
MAX_BATCH_SIZE = 2**40  # more rows than any data has, so that doubling may stop

# What a rate left on auto is multiplied by, after an epoch that made progress or made none.
RATE_RECOVERY = 1.05
RATE_CUT = 0.7


class Schedule:
    """The textbook update, with the same settings in every epoch. Subclasses adapt them."""

    adapts = False
    can_overshoot = True  # whether a rate that is too large for the curvature means divergence
    damping = 1.0  # the share of the largest rate that is in use

    def __init__(self, batch_size: int, rates: Floats, momentum: float) -> None:
        self.current = StepSettings(batch_size=batch_size, rates=rates, momentum=momentum)

    def next_settings(self, iterates: Iterates) -> StepSettings:
        """The settings for an epoch that starts here."""
        return self.current

    def observe(self, *, improved: bool) -> None:
        """Hear whether the last epoch came nearer to the optimum."""

    def keep(self, runs: list[int]) -> None:
        """Drop the rates of all other runs, which have stopped."""
        self.current = self.current._replace(rates=self.current.rates[runs])


class GrowingBatch(Schedule):
    """For a fixed rate: when noise stops the progress, average over twice as many rows."""

    adapts = True

    def observe(self, *, improved: bool) -> None:
        if not improved:
            doubled = min(2 * self.current.batch_size, MAX_BATCH_SIZE)
            self.current = self.current._replace(batch_size=doubled)


class DecayingRate(Schedule):
    """For a fixed batch size: start at a stable rate, and cut it when noise stops the progress.

    While there is progress, the rate creeps back.
    """

    adapts = True

    def __init__(
        self, batch_size: int, ceiling: float, momentum: float, damping: float = 1.0
    ) -> None:
        super().__init__(batch_size, np.array([ceiling * damping]), momentum)
        self.ceiling = ceiling
        self.damping = damping

    def observe(self, *, improved: bool) -> None:
        change = RATE_RECOVERY if improved else RATE_CUT
        self.damping = min(1.0, self.damping * change)
        self.current = self.current._replace(rates=np.array([self.ceiling * self.damping]))


class ConjugateSteps(Schedule):
    """Full batches, each with the rate and momentum that the curvature says are best.

    The rows still give every gradient. These two numbers make the steps conjugate (Hestenes and
    Stiefel, 1952), so that nearly collinear data takes hundreds of epochs where a constant rate
    would take millions.
    """

    adapts = True
    can_overshoot = False

    def __init__(self, rows: int, optimality_gap: OptimalityGap) -> None:
        super().__init__(batch_size=rows, rates=np.zeros(1), momentum=0.0)
        self.optimality_gap = optimality_gap
        self.curved = np.zeros(len(optimality_gap.optimum))  # the curvature times the last step

    def next_settings(self, iterates: Iterates) -> StepSettings:
        gap = self.optimality_gap
        velocity = iterates.velocity[0]
        gradient = gap.curvature_times(iterates.weights[0] - gap.optimum)

        # The momentum makes this step conjugate to the last. The rate finds the minimum along it.
        momentum = -_ratio(gradient @ self.curved, velocity @ self.curved)
        direction = momentum * velocity + gradient
        self.curved = gap.curvature_times(direction)
        rate = _ratio(gradient @ direction, direction @ self.curved)

        self.current = StepSettings(
            batch_size=self.current.batch_size, rates=np.array([rate]), momentum=momentum
        )
        return self.current


def _ratio(numerator: float | Floats, denominator: float | Floats) -> float:
    """The ratio of two dot products, or zero where there is no curvature to divide by."""
    return float(numerator / denominator) if denominator > 0 else 0.0


def rows_per_batch(batch_size: int | str, rows: int) -> int:
    """A batch size as a number of rows. A word stands for all of them."""
    return rows if isinstance(batch_size, str) else min(int(batch_size), rows)


def choose_schedule(
    options: DescentOptions, batches: Batches, optimality_gap: OptimalityGap
) -> Schedule:
    """The schedule of a whole fit. "auto", or a momentum of None, leaves that setting to us."""
    rate = options.learning_rate
    momentum = options.momentum
    size = rows_per_batch(options.batch_size, batches.count)
    fixed_momentum = momentum or 0.0

    if not isinstance(rate, str):
        rates = np.array([float(rate)])
        if options.batch_size == "auto":
            return GrowingBatch(FIRST_BATCH_SIZE, rates, fixed_momentum)
        return Schedule(size, rates, fixed_momentum)

    if size < batches.count:
        ceiling = stable_rate(size, fixed_momentum, batches, optimality_gap)
        return DecayingRate(size, ceiling, fixed_momentum)
    if momentum is None:
        return ConjugateSteps(size, optimality_gap)
    rates = np.array([stable_rate(size, momentum, batches, optimality_gap)])
    return Schedule(size, rates, momentum)


def choose_chunk_schedule(
    options: DescentOptions, batches: Batches, optimality_gap: OptimalityGap, damping: float
) -> Schedule:
    """The schedule for one chunk of a stream. `damping` is where the last chunk's left off."""
    rate = options.learning_rate
    batch_size = FIRST_BATCH_SIZE if options.batch_size == "auto" else options.batch_size
    size = rows_per_batch(batch_size, batches.count)
    fixed_momentum = options.momentum or 0.0
    if not isinstance(rate, str):
        return Schedule(size, np.array([float(rate)]), fixed_momentum)

    # A chunk is a mini-batch of the whole stream, even when it is taken as one full batch.
    mini_batch_limit = size / batches.largest_square if batches.largest_square else 1
    ceiling = min(stable_rate(size, fixed_momentum, batches, optimality_gap), mini_batch_limit)
    return DecayingRate(size, ceiling, fixed_momentum, damping)


def stable_rate(
    batch_size: int, momentum: float, batches: Batches, optimality_gap: OptimalityGap
) -> float:
    """A rate at which this batch size cannot diverge, rounded down to two digits."""
    steepest = optimality_gap.steepest
    if batch_size >= batches.count:
        return _down_to_two_digits(1 / steepest)

    # The longest row sets the curvature of its batch, the more so in a short last one.
    last_batch_size = batches.count % batch_size or batch_size
    usual_square = min(batches.largest_square, len(optimality_gap.optimum) * steepest)
    from_one_row = max(batches.largest_square / batch_size, usual_square / last_batch_size)
    return _down_to_two_digits((1 - momentum) / (steepest + from_one_row))


def _down_to_two_digits(value: float) -> float:
    decimals = 1 - math.floor(math.log10(value))
    return round(math.floor(value * 10.0**decimals) / 10.0**decimals, decimals)
