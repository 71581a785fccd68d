"""Keras 3 on TensorFlow. A whole epoch is one graph, traced once for every shape."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Objective, State, cpu_only
from leastwise.errors import OptionError

MATRIX, VECTOR = tf.TensorSpec([None, None], tf.float64), tf.TensorSpec([None], tf.float64)


def find_device(name: str) -> str:
    cpu_only(name, "keras")
    if keras.backend.backend() != "tensorflow":
        raise OptionError(
            f"Keras is set to run on {keras.backend.backend()}. Set KERAS_BACKEND=tensorflow."
        )
    return "/CPU:0"


@tf.function(
    input_signature=[
        MATRIX,
        VECTOR,
        MATRIX,
        MATRIX,
        tf.TensorSpec([None], tf.int64),
        VECTOR,
        tf.TensorSpec([], tf.float64),
        tf.TensorSpec([], tf.int32),
    ],
    autograph=False,
)
def _epoch(
    table: Any,
    decay: Any,
    weights: Any,
    velocity: Any,
    order: Any,
    rates: Any,
    momentum: Any,
    batch_size: Any,
) -> Any:
    ops = keras.ops

    def step(start: Any, weights: Any, velocity: Any) -> Any:
        rows = tf.gather(table, order[start : start + batch_size])
        features, targets, row_weights = tf.split(rows, [-1, 1, 1], axis=1)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            predictions = ops.matmul(features, weights)
        slope_of_loss = (
            (predictions - targets) * row_weights / ops.cast(ops.shape(rows)[0], "float64")
        )
        velocity = (
            momentum * velocity
            + tape.gradient(predictions, weights, slope_of_loss)
            + decay[:, None] * weights
        )
        return start + batch_size, weights - rates * velocity, velocity

    return tf.while_loop(lambda start, *_: start < tf.size(order), step, (0, weights, velocity))[1:]


class Backend:
    def __init__(self, block: Block, objective: Objective, device: str) -> None:
        self.device = device
        with tf.device(device):
            self.fixed = (
                tf.constant(np.hstack(objective.columns(block))),
                tf.constant(objective.decay),
            )

    def update(
        self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        with tf.device(self.device):
            given = (
                state.weights.T,
                state.velocity.T,
                order.astype(np.int64),
                rates,
                np.float64(momentum),
                np.int32(batch_size),
            )
            weights, velocity = _epoch(*self.fixed, *given)
        state.weights[:], state.velocity[:] = weights.numpy().T, velocity.numpy().T
