"""The batch size, rate and momentum of each epoch. What the user fixes stays fixed; what is left adapts."""

import math
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.descent.backends import State
from leastwise.descent.batches import Batches, StepSettings
from leastwise.descent.optimality_gap import OptimalityGap

FIRST_BATCH = 32


class Fixed:
    """The textbook update, as given."""

    is_given = True  # the rate, that is

    def __init__(self, batch_size: int, rates: Floats, momentum: float) -> None:
        self.current = StepSettings(batch_size, rates, momentum)

    def step_settings(self, state: State) -> StepSettings:
        return self.current

    def observe(self, improved: bool) -> None:
        pass

    def keep(self, runs: list[int]) -> None:
        self.current = self.current._replace(rates=self.current.rates[runs])


class GrowingBatch(Fixed):
    """For a fixed rate: when noise stops the progress, average over twice as many rows."""

    def observe(self, improved: bool) -> None:
        if not improved:
            self.current = self.current._replace(batch_size=min(2 * self.current.batch_size, 2**40))


class DecayingRate(Fixed):
    """For a fixed batch size: start at a stable rate, cut it when noise stops the progress, and let it creep back."""

    def __init__(
        self, batch_size: int, ceiling: float, momentum: float, damping: float = 1.0
    ) -> None:
        super().__init__(batch_size, np.array([ceiling * damping]), momentum)
        self.ceiling, self.damping = ceiling, damping

    def observe(self, improved: bool) -> None:
        self.damping = min(1.0, self.damping * (1.05 if improved else 0.7))
        self.current = self.current._replace(rates=np.array([self.ceiling * self.damping]))


class Conjugate(Fixed):
    """Full batches, each with the rate and momentum that the curvature says are best.

    The rows still give every gradient. These two numbers make the steps conjugate, so that nearly collinear
    data takes hundreds of epochs where a constant rate would take millions.
    """

    is_given = False

    def __init__(self, rows: int, optimality_gap: OptimalityGap) -> None:
        super().__init__(rows, np.zeros(1), 0.0)
        self.optimality_gap, self.curved = optimality_gap, np.zeros(len(optimality_gap.optimum))

    def step_settings(self, state: State) -> StepSettings:
        velocity, times = state.velocity[0], self.optimality_gap.curvature_times
        gradient = times(state.weights[0] - self.optimality_gap.optimum)
        momentum = -_ratio(gradient @ self.curved, velocity @ self.curved)
        direction = momentum * velocity + gradient
        self.curved = times(direction)
        rate = _ratio(gradient @ direction, direction @ self.curved)
        self.current = StepSettings(self.current.batch_size, np.array([rate]), momentum)
        return self.current


def _ratio(above: Any, below: Any) -> float:
    return float(above / below) if below > 0 else 0.0


def choose_schedule(
    batch_size: int | str,
    rate: float | str,
    momentum: float | None,
    batches: Batches,
    optimality_gap: OptimalityGap,
) -> Fixed:
    size = batches.count if isinstance(batch_size, str) else min(int(batch_size), batches.count)
    if not isinstance(rate, str):
        if batch_size == "auto":
            return GrowingBatch(FIRST_BATCH, np.array([float(rate)]), momentum or 0.0)
        return Fixed(size, np.array([float(rate)]), momentum or 0.0)
    if size < batches.count:
        return DecayingRate(
            size, stable_rate(size, momentum or 0.0, batches, optimality_gap), momentum or 0.0
        )
    if momentum is None:
        return Conjugate(size, optimality_gap)
    return Fixed(size, np.array([stable_rate(size, momentum, batches, optimality_gap)]), momentum)


def stable_rate(
    batch_size: int, momentum: float, batches: Batches, optimality_gap: OptimalityGap
) -> float:
    """A rate at which this batch size cannot diverge, rounded down to two digits."""
    rate = 1 / optimality_gap.steepest
    if (
        batch_size < batches.count
    ):  # the longest row sets the curvature of its batch, the more so in a short one
        last = batches.count % batch_size or batch_size
        usual = min(batches.largest_square, len(optimality_gap.optimum) * optimality_gap.steepest)
        rate = (1 - momentum) / (
            optimality_gap.steepest + max(batches.largest_square / batch_size, usual / last)
        )
    digits = 1 - math.floor(math.log10(rate))
    return round(math.floor(rate * 10.0**digits) / 10.0**digits, digits)
