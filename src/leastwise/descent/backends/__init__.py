"""Back ends. Each applies the same update to batches of scaled rows z, and decides nothing.

    gradient = mean over the batch of (row weight · residual · z) + decay · weights
    velocity = momentum · velocity + gradient
    weights  = weights − rate · velocity

A back end is a module of this package with a function `find_device(name)` and a class
`Backend(block, objective, device)`. `augmented.py` makes the arrays that the frameworks take.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.scaling import Scaling
from leastwise.errors import OptionError
from leastwise.support.optional import import_with
from leastwise.support.wording import quoted


@dataclass(frozen=True, slots=True)
class Objective:
    """What is minimised: half of the weighted mean squared residual plus Σ decay · weight²."""

    scaling: Scaling
    decay: Floats  # the ridge penalty on each weight
    # Row weights are divided by this, so that a rate means the same with them as without.
    mean_weight: float


@dataclass(slots=True)
class Iterates:
    """The present weights and velocity, with a row for each run.

    The runs share the rows and their order, and differ in rate.
    """

    weights: Floats
    velocity: Floats

    @classmethod
    def zeros(cls, runs: int, size: int) -> "Iterates":
        return cls(weights=np.zeros((runs, size)), velocity=np.zeros((runs, size)))

    def take(self, runs: list[int]) -> "Iterates":
        """A copy that holds only these runs."""
        return Iterates(weights=self.weights[runs], velocity=self.velocity[runs])


class Backend(Protocol):
    """Applies updates from the rows of one block."""

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        """Step through these rows in batches, the last of which may be short. Works in place."""


BackendMaker = Callable[[Block, Objective], Backend]


def backend_maker(name: str, device: str) -> BackendMaker:
    """Import a back end, and find its device."""
    module = import_with(name, f"{__name__}.{name}")
    return partial(module.Backend, device=module.find_device(device))


def require_cpu(device: str, backend: str) -> None:
    if device != "cpu":
        raise OptionError(
            f"The {backend} back end runs on the CPU only. "
            f"For {quoted(device)}, use --backend torch or jax."
        )


def absent_device(device: str, backend: str, error: Exception) -> OptionError:
    """Our error for a device that a framework refused, with the first line of its reason."""
    reason = str(error).partition("\n")[0].rstrip(".")
    return OptionError(
        f"{backend} has no device {quoted(device)} for float64 here ({reason}). Use --device cpu."
    )
