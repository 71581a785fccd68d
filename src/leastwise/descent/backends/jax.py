"""JAX. A whole epoch is one compiled scan, in float64 for the length of each call only."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, absent_device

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
        table = np.hstack(objective.scaled_rows(block))
        with jax.enable_x64(True):
            self.table, self.decay = jax.device_put((table, objective.decay), device)

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        start = np.stack([iterates.weights, iterates.velocity])
        with jax.enable_x64(True):
            end = _epoch(self.table, self.decay, start, order, rates, float(momentum), batch_size)
            iterates.weights[:], iterates.velocity[:] = np.asarray(end)


@partial(jax.jit, static_argnames="batch_size")
def _epoch(
    table: jax.Array,
    decay: jax.Array,
    start: jax.Array,
    order: jax.Array,
    rates: jax.Array,
    momentum: jax.Array,
    batch_size: int,
) -> jax.Array:
    """The weights stacked on the velocity, after the rows of `order`. `start` is stacked alike."""

    def loss(weights: jax.Array, rows: jax.Array) -> jax.Array:
        """Summed over the runs, so that one gradient holds each run's own."""
        features = rows[None, :, :-2]
        targets = rows[None, :, -2]
        row_weights = rows[None, :, -1]
        residuals = (features * weights[:, None]).sum(axis=2) - targets
        error = (row_weights * residuals**2).mean(axis=1).sum()
        penalty = (decay[None] * weights**2).sum()
        return (error + penalty) / 2

    def step(state: WeightsAndVelocity, batch: jax.Array) -> tuple[WeightsAndVelocity, None]:
        weights, velocity = state
        velocity = momentum * velocity + jax.grad(loss)(weights, batch)
        weights = weights - rates[:, None] * velocity
        return (weights, velocity), None

    def gather(rows: jax.Array) -> jax.Array:
        return table.at[rows].get(mode="promise_in_bounds")

    # A scan needs batches of one size, so a short last batch takes a step of its own.
    in_whole_batches = len(order) // batch_size * batch_size
    batches = gather(order[:in_whole_batches].reshape(-1, batch_size))
    state, _ = jax.lax.scan(step, tuple(start), batches)
    if in_whole_batches < len(order):
        state, _ = step(state, gather(order[in_whole_batches:]))
    return jnp.stack(state)
