"""JAX. A whole epoch is one compiled scan, in float64 for the length of each call only."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, absent_device
from leastwise.descent.backends.augmented import (
    augmented_rows,
    split_batches,
    stack_state,
    store_state,
)

WeightsAndVelocity = tuple[jax.Array, jax.Array]


def find_device(name: str) -> jax.Device:
    """The device of a name such as "cpu" or "cuda:1"."""
    platform, _, index = name.partition(":")
    try:
        return jax.devices(platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError) as error:
        raise absent_device(name, "jax", error) from None


class Backend:
    def __init__(self, block: Block, objective: Objective, device: jax.Device) -> None:
        self.decay = objective.decay
        with jax.enable_x64(True):
            self.table = jax.device_put(augmented_rows(block, objective), device)

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        state = stack_state(iterates, rates, momentum, self.decay)
        with jax.enable_x64(True):
            end = _steps(self.table, state, order, batch_size)
        store_state(iterates, np.asarray(end))


@partial(jax.jit, static_argnames="batch_size")
def _steps(table: jax.Array, state: jax.Array, order: Integers, batch_size: int) -> jax.Array:
    """The weights stacked on the velocity, after the rows of `order`."""
    weights, velocity, rates, momentum, decay = state

    def step(moving: WeightsAndVelocity, batch: jax.Array) -> tuple[WeightsAndVelocity, None]:
        weights, velocity = moving
        rows = table.at[batch].get(mode="promise_in_bounds")
        residuals = weights @ rows.T
        gradient = residuals @ rows / len(rows) + decay * weights
        velocity = momentum * velocity + gradient
        return (weights - rates * velocity, velocity), None

    leading, last = split_batches(order, batch_size)
    moving, _ = jax.lax.scan(step, (weights, velocity), leading)
    moving, _ = step(moving, last)
    return jnp.stack(moving)
