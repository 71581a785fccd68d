"""Keras 3 on TensorFlow. The loop over batches is one graph, which XLA compiles in a long fit."""

from collections import Counter
from functools import cache

import keras
import numpy as np
import tensorflow as tf

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective, require_cpu
from leastwise.descent.backends.augmented import (
    LAYERS,
    augmented_rows,
    split_batches,
    stack_state,
    store_state,
)
from leastwise.errors import OptionError

# XLA makes small steps many times faster, but it compiles anew for each shape, which costs as much
# as some 20,000 steps of the graph. Waiting this long keeps that under half of any fit's time.
STEPS_BEFORE_COMPILING = 35_000


def find_device(name: str) -> str:
    require_cpu(name, "keras")
    engine = keras.backend.backend()
    if engine != "tensorflow":
        raise OptionError(f"Keras is set to run on {engine}. Set KERAS_BACKEND=tensorflow.")
    return "/CPU:0"


class Backend:
    def __init__(self, block: Block, objective: Objective, device: str) -> None:
        self.device = device
        self.decay = objective.decay
        self.steps_by_shape: Counter[tuple[int, int, int]] = Counter()
        with tf.device(device):
            self.table = tf.constant(augmented_rows(block, objective))

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        state = stack_state(iterates, rates, momentum, self.decay)
        leading, last = split_batches(order.astype(np.int64), batch_size)

        shape = (len(order), batch_size, len(rates))
        steps = _traced_steps(compiled=self.steps_by_shape[shape] >= STEPS_BEFORE_COMPILING)
        self.steps_by_shape[shape] += len(leading)

        with tf.device(self.device):
            end = steps(self.table, tf.constant(state), tf.constant(leading), tf.constant(last))
        store_state(iterates, end.numpy())


@cache
def _traced_steps(*, compiled: bool) -> tf.types.experimental.ConcreteFunction:
    """`_steps` as a graph for every shape. Calling it skips TensorFlow's search for a trace."""
    return tf.function(_steps, autograph=False, jit_compile=compiled).get_concrete_function(
        table=tf.TensorSpec([None, None], tf.float64),
        state=tf.TensorSpec([LAYERS, None, None], tf.float64),
        leading=tf.TensorSpec([None, None], tf.int64),
        last=tf.TensorSpec([None], tf.int64),
    )


def _steps(table: tf.Tensor, state: tf.Tensor, leading: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
    """The weights stacked on the velocity, after the leading batches and then the last."""
    weights, velocity, rates, momentum, decay = tf.unstack(state)
    count = tf.shape(leading)[0]
    batch_size = tf.cast(tf.shape(leading)[1], tf.float64)
    last_size = tf.cast(tf.size(last), tf.float64)

    def step(
        batch: tf.Tensor, size: tf.Tensor, weights: tf.Tensor, velocity: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.gather(table, batch)
        residuals = keras.ops.matmul(weights, keras.ops.transpose(rows))
        gradient = keras.ops.matmul(residuals, rows) / size
        velocity = tf.add_n([momentum * velocity, gradient, decay * weights])
        return weights - rates * velocity, velocity

    def has_batches_left(done: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        return done < count

    def leading_step(
        done: tf.Tensor, weights: tf.Tensor, velocity: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return done + 1, *step(tf.gather(leading, done), batch_size, weights, velocity)

    _, weights, velocity = tf.while_loop(
        has_batches_left, leading_step, (0, weights, velocity), parallel_iterations=1
    )
    return tf.stack(step(last, last_size, weights, velocity))
