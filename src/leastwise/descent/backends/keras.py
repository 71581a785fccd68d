"""Keras 3 on TensorFlow. A whole epoch is one graph, traced once for every shape."""

import keras
import numpy as np
import tensorflow as tf

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, require_cpu
from leastwise.errors import OptionError


def find_device(name: str) -> str:
    require_cpu(name, "keras")
    engine = keras.backend.backend()
    if engine != "tensorflow":
        raise OptionError(f"Keras is set to run on {engine}. Set KERAS_BACKEND=tensorflow.")
    return "/CPU:0"


class Backend:
    def __init__(self, block: Block, objective: Objective, device: str) -> None:
        self.device = device
        with tf.device(device):
            self.table = tf.constant(np.hstack(objective.scaled_rows(block)))
            self.decay = tf.constant(objective.decay)

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        with tf.device(self.device):
            weights, velocity = _epoch(
                self.table,
                self.decay,
                iterates.weights.T,
                iterates.velocity.T,
                order.astype(np.int64),
                rates,
                np.float64(momentum),
                np.int32(batch_size),
            )
        iterates.weights[:] = weights.numpy().T
        iterates.velocity[:] = velocity.numpy().T


@tf.function(
    input_signature=[
        tf.TensorSpec([None, None], tf.float64),  # table
        tf.TensorSpec([None], tf.float64),  # decay
        tf.TensorSpec([None, None], tf.float64),  # weights
        tf.TensorSpec([None, None], tf.float64),  # velocity
        tf.TensorSpec([None], tf.int64),  # order
        tf.TensorSpec([None], tf.float64),  # rates
        tf.TensorSpec([], tf.float64),  # momentum
        tf.TensorSpec([], tf.int32),  # batch_size
    ],
    autograph=False,
)
def _epoch(
    table: tf.Tensor,
    decay: tf.Tensor,
    weights: tf.Tensor,
    velocity: tf.Tensor,
    order: tf.Tensor,
    rates: tf.Tensor,
    momentum: tf.Tensor,
    batch_size: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weights and the velocity, with a column for each run, after the rows of `order`."""

    def has_rows_left(start: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        return start < tf.size(order)

    def step(
        start: tf.Tensor, weights: tf.Tensor, velocity: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        rows = tf.gather(table, order[start : start + batch_size])
        features, targets, row_weights = tf.split(rows, [-1, 1, 1], axis=1)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            predictions = keras.ops.matmul(features, weights)
        count = keras.ops.cast(keras.ops.shape(rows)[0], "float64")
        slope_of_loss = (predictions - targets) * row_weights / count
        gradient = tape.gradient(predictions, weights, slope_of_loss)
        velocity = momentum * velocity + gradient + decay[:, None] * weights
        return start + batch_size, weights - rates * velocity, velocity

    _, weights, velocity = tf.while_loop(has_rows_left, step, (0, weights, velocity))
    return weights, velocity
