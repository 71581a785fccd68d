"""MXNet. Autograd gives the gradient, on arrays that MXNet's engine runs behind the Python loop."""

import mxnet as mx
import numpy as np
from mxnet import autograd, nd

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, require_cpu


def find_device(name: str) -> mx.Context:
    require_cpu(name, "mxnet")
    return mx.cpu()


class Backend:
    def __init__(self, block: Block, objective: Objective, device: mx.Context) -> None:
        self.device = device
        rows = objective.scaled_rows(block)
        self.features = self._array(rows.features)
        self.targets = self._array(rows.targets)
        self.row_weights = self._array(rows.row_weights)
        self.decay = objective.decay[:, None]

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        weights = self._array(iterates.weights.T)
        velocity = self._array(iterates.velocity.T)

        # Plain numbers would reach the operators as float32, so every setting is an array.
        zeros = 0 * iterates.weights.T
        rate_array = self._array(zeros + rates)
        momentum_array = self._array(zeros + momentum)
        decay_array = self._array(zeros + self.decay)

        rows = self._array(order)
        features = nd.take(self.features, rows)
        targets = nd.take(self.targets, rows)
        sizes = self._array(_size_of_each_rows_batch(len(order), batch_size))
        shares = nd.take(self.row_weights, rows) / sizes

        weights.attach_grad()
        for start in range(0, len(order), batch_size):
            batch = slice(start, min(start + batch_size, len(order)))
            batch_features = features[batch]
            with autograd.record():
                predictions = nd.dot(batch_features, weights)
            with autograd.pause():
                residuals = nd.broadcast_sub(predictions, targets[batch])
                predictions.backward(nd.broadcast_mul(residuals, shares[batch]))
                carried = nd.elemwise_mul(momentum_array, velocity)
                penalty = nd.elemwise_mul(decay_array, weights)
                velocity = nd.add_n(carried, weights.grad, penalty)
                nd.elemwise_sub(weights, nd.elemwise_mul(rate_array, velocity), out=weights)
        iterates.weights[:] = weights.asnumpy().T
        iterates.velocity[:] = velocity.asnumpy().T

    def _array(self, values: Floats) -> nd.NDArray:
        return nd.array(values, ctx=self.device, dtype="float64")


def _size_of_each_rows_batch(rows: int, batch_size: int) -> Floats:
    """A column that holds `batch_size`, except in the rows of a short last batch."""
    sizes = np.full((rows, 1), float(batch_size))
    left_over = rows % batch_size
    sizes[rows - left_over :] = left_over
    return sizes
