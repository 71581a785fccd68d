"""MXNet. The gradient comes from autograd on its own arrays, which its engine runs behind the Python loop."""

from typing import Any

import mxnet as mx
from mxnet import autograd, nd

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Objective, State, cpu_only


def find_device(name: str) -> Any:
    cpu_only(name, "mxnet")
    return mx.cpu()


class Backend:
    def __init__(self, block: Block, objective: Objective, device: Any) -> None:
        self.device = device
        self.columns = [self._array(array) for array in objective.columns(block)]
        self.decay = objective.decay[:, None]

    def _array(self, values: Any) -> Any:
        return nd.array(values, ctx=self.device, dtype="float64")

    def update(
        self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        # Plain numbers would reach the operators as float32, so every setting is an array.
        zero = 0 * state.weights.T
        weights, velocity = self._array(state.weights.T), self._array(state.velocity.T)
        steps, inertia, decay = (
            self._array(zero + setting) for setting in (rates, momentum, self.decay)
        )
        rows, sizes = self._array(order), order * 0.0 + batch_size
        sizes[len(order) // batch_size * batch_size :] = len(order) % batch_size
        features, targets, row_weights = (nd.take(column, rows) for column in self.columns)
        shares = row_weights / self._array(sizes[:, None])
        weights.attach_grad()
        for start in range(0, len(order), batch_size):
            batch = slice(start, min(start + batch_size, len(order)))
            z = features[batch]
            with autograd.record():
                predictions = nd.dot(z, weights)
            with autograd.pause():
                predictions.backward(
                    nd.broadcast_mul(nd.broadcast_sub(predictions, targets[batch]), shares[batch])
                )
                velocity = nd.add_n(
                    nd.elemwise_mul(inertia, velocity),
                    weights.grad,
                    nd.elemwise_mul(decay, weights),
                )
                nd.elemwise_sub(weights, nd.elemwise_mul(steps, velocity), out=weights)
        state.weights[:], state.velocity[:] = weights.asnumpy().T, velocity.asnumpy().T
