"""Back ends. Each applies the same update to batches of rows, and decides nothing.

gradient = mean over the batch of (row weight · residual · z) + decay · weights
velocity = momentum · velocity + gradient
weights  = weights − rate · velocity
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Protocol

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.scaling import Scaling
from leastwise.errors import OptionError


@dataclass(frozen=True, slots=True)
class Objective:
    scaling: Scaling
    decay: Floats  # the ridge penalty on each weight
    mean_weight: float  # row weights are divided by this, so that a rate means the same with them as without


@dataclass(slots=True)
class State:
    """A row for each run. Runs share the rows and their order, and differ in rate."""

    weights: Floats
    velocity: Floats

    @classmethod
    def zeros(cls, runs: int, size: int) -> "State":
        return cls(np.zeros((runs, size)), np.zeros((runs, size)))


class Backend(Protocol):
    def update(self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float) -> None:
        """Step through these rows in batches, the last of which may be short."""


def backend_maker(name: str, device: str) -> Callable[[Block, Objective], Backend]:
    """Import a back end, and find its device."""
    if device != "cpu":
        raise OptionError(f"The {name} back end runs on the CPU only.")
    return partial(import_module(f"{__name__}.{name}").Backend)
