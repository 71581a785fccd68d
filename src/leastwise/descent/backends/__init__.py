"""Back ends. Each applies the same update to batches of rows, and decides nothing.

gradient = mean over the batch of (row weight · residual · z) + decay · weights
velocity = momentum · velocity + gradient
weights  = weights − rate · velocity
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
    scaling: Scaling
    decay: Floats  # the ridge penalty on each weight
    mean_weight: (
        float  # row weights are divided by this, so that a rate means the same with them as without
    )

    def columns(self, block: Block) -> list[Floats]:
        """For a framework's tensors: the scaled rows, their targets and their weights, each as a float64 matrix."""
        if block.sparse:
            raise OptionError(
                "Only the native back end takes sparse rows, or hundreds of levels. Use --backend native."
            )
        weights = np.ones(len(block)) if block.weights is None else block.weights / self.mean_weight
        return [self.scaling.apply(block), block.targets.astype(np.float64), weights[:, None]]


@dataclass(slots=True)
class State:
    """A row for each run. Runs share the rows and their order, and differ in rate."""

    weights: Floats
    velocity: Floats

    @classmethod
    def zeros(cls, runs: int, size: int) -> "State":
        return cls(np.zeros((runs, size)), np.zeros((runs, size)))


class Backend(Protocol):
    def update(
        self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        """Step through these rows in batches, the last of which may be short."""


def backend_maker(name: str, device: str) -> Callable[[Block, Objective], Backend]:
    """Import a back end, and find its device."""
    module = import_with(name, f"{__name__}.{name}")
    return partial(module.Backend, device=module.find_device(device))


def cpu_only(device: str, backend: str) -> None:
    if device != "cpu":
        raise OptionError(
            f"The {backend} back end runs on the CPU only. For {quoted(device)}, use --backend torch or jax."
        )


def absent_device(device: str, backend: str, error: Exception) -> OptionError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return OptionError(
        f"{backend} has no device {quoted(device)} for float64 here ({reason}). Use --device cpu."
    )
