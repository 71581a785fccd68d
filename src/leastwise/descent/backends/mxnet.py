"""MXNet. The loop over batches is one symbolic graph, which its engine runs without Python."""

from functools import lru_cache, partial

import mxnet as mx
from mxnet import autograd, nd, sym

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, require_cpu
from leastwise.descent.backends.augmented import (
    LAYERS,
    augmented_rows,
    needs_no_velocity,
    split_batches,
    stack_state,
    store_state,
)

GRAPHS_KEPT = 32  # one for each pair of batch sizes, of which rows on disk meet many

Symbols = list[sym.Symbol]


def find_device(name: str) -> mx.Context:
    require_cpu(name, "mxnet")
    return mx.cpu()


class Backend:
    def __init__(self, block: Block, objective: Objective, device: mx.Context) -> None:
        self.device = device
        self.decay = objective.decay
        self.table = self._array(augmented_rows(block, objective))

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        leading, last = split_batches(order, batch_size)
        graph, input_names = _graph(
            leading_size=batch_size if len(leading) else None,
            last_size=len(last),
            plain=needs_no_velocity(rates, momentum, self.decay),
        )
        state = stack_state(iterates, rates, momentum, self.decay)
        inputs = {"table": self.table, "state": self._array(state), "last": self._array(last)}
        if len(leading):
            inputs["leading"] = self._array(leading)
        with autograd.pause():
            end = graph(*(inputs[name] for name in input_names))
        store_state(iterates, end.asnumpy())

    def _array(self, values: Floats | Integers) -> nd.NDArray:
        return nd.array(values, ctx=self.device, dtype="float64")


@lru_cache(maxsize=GRAPHS_KEPT)
def _graph(
    *, leading_size: int | None, last_size: int, plain: bool
) -> tuple[nd.CachedOp, list[str]]:
    """A graph for the weights stacked on the velocity after all batches, and its inputs' names.

    `leading_size` is None if the last batch is the only one, since MXNet has no empty arrays.
    """
    table = sym.var("table")
    layers = sym.split(sym.var("state"), LAYERS, axis=0, squeeze_axis=True)
    weights, velocity, rates, momentum, decay = layers

    # A step returns its outputs, of which there are none, and what the next step starts from.
    def step(rows: sym.Symbol, moving: Symbols, size: int) -> tuple[Symbols, Symbols]:
        weights, velocity = moving
        residuals = sym.linalg.gemm2(weights, rows, transpose_b=True)
        carried = momentum * velocity + decay * weights
        velocity = sym.linalg.gemm(residuals, rows, carried, alpha=1 / size)
        return [], [weights - rates * velocity, velocity]

    def plain_step(batch: Symbols, weights: sym.Symbol, size: int) -> tuple[Symbols, sym.Symbol]:
        rows, rows_times_rate = batch
        residuals = sym.linalg.gemm2(weights, rows, transpose_b=True)
        return [], sym.linalg.gemm(residuals, rows_times_rate, weights, alpha=-1 / size)

    if leading_size is not None:
        batches = sym.take(table, sym.var("leading"))
        if plain:
            _, weights = sym.contrib.foreach(
                body=partial(plain_step, size=leading_size),
                data=[batches, sym.broadcast_mul(batches, rates)],
                init_states=weights,
            )
        else:
            _, (weights, velocity) = sym.contrib.foreach(
                body=partial(step, size=leading_size), data=batches, init_states=[weights, velocity]
            )
    _, moving = step(sym.take(table, sym.var("last")), [weights, velocity], last_size)
    end = sym.stack(*moving)
    return nd.CachedOp(end), end.list_inputs()
