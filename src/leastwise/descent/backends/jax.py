"""JAX. A whole epoch is one compiled scan, in float64 for the length of each call only."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Objective, State, absent_device


def find_device(name: str) -> Any:
    platform, _, index = name.partition(":")
    try:
        return jax.devices(platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError) as error:
        raise absent_device(name, "jax", error) from None


@partial(jax.jit, static_argnames="batch_size")
def _epoch(
    table: Any, decay: Any, state: Any, order: Any, rates: Any, momentum: Any, batch_size: int
) -> Any:
    def loss(weights: Any, rows: Any) -> Any:
        residuals = (rows[None, :, :-2] * weights[:, None]).sum(axis=2) - rows[None, :, -2]
        return (
            (rows[None, :, -1] * residuals**2).mean(axis=1).sum() + (decay[None] * weights**2).sum()
        ) / 2

    def step(state: Any, batch: Any) -> Any:
        weights, velocity = state
        velocity = momentum * velocity + jax.grad(loss)(weights, batch)
        return (weights - rates[:, None] * velocity, velocity), None

    whole = len(order) // batch_size * batch_size
    batches, rest = (
        table.at[rows].get(mode="promise_in_bounds")
        for rows in (order[:whole].reshape(-1, batch_size), order[whole:])
    )
    state, _ = jax.lax.scan(step, tuple(state), batches)
    return jnp.stack(step(state, rest)[0] if whole < len(order) else state)


class Backend:
    def __init__(self, block: Block, objective: Objective, device: Any) -> None:
        with jax.enable_x64(True):
            self.fixed = jax.device_put(
                (np.hstack(objective.columns(block)), objective.decay), device
            )

    def update(
        self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        with jax.enable_x64(True):
            start = np.stack([state.weights, state.velocity])
            state.weights[:], state.velocity[:] = np.asarray(
                _epoch(*self.fixed, start, order, rates, float(momentum), batch_size)
            )
