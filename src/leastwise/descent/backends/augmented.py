"""The arrays that every framework is given, shaped so that a step takes few operations.

On a small batch, a framework's time goes on starting operations and not on arithmetic. So each row
ends with its target, and each run's weights end with −1. For a batch of n rows,

    residuals = weights · rowsᵀ
    gradient  = residuals · rows / n + decay · weights

The target's column has a rate of zero, which keeps its weight at −1.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.descent.backends import Iterates, Objective
from leastwise.errors import OptionError

LAYERS = 5  # of a stacked state
WEIGHTS = 0
VELOCITY = 1


def augmented_rows(block: Block, objective: Objective) -> Floats:
    """The scaled rows beside their targets, each times the root of its relative row weight."""
    if block.sparse:
        raise OptionError(
            "Only the native back end takes sparse rows, or hundreds of levels. "
            "Use --backend native."
        )
    rows = np.hstack([objective.scaling.apply(block), block.targets])
    if block.weights is not None:
        rows *= np.sqrt(block.weights / objective.mean_weight)[:, None]
    return rows


def stack_state(iterates: Iterates, rates: Floats, momentum: float, decay: Floats) -> Floats:
    """The weights, velocity, rates, momentum and decay, as layers with a row for each run.

    One array reaches a device in one copy.
    """
    runs, size = iterates.weights.shape
    state = np.zeros((LAYERS, runs, size + 1))
    layers = [iterates.weights, iterates.velocity, rates[:, None], momentum, decay]
    for layer, values in enumerate(layers):
        state[layer, :, :-1] = values
    state[WEIGHTS, :, -1] = -1  # the target's weight
    return state


def store_state(iterates: Iterates, state: Floats) -> None:
    """Copy the weights and the velocity back to the iterates."""
    iterates.weights[:] = state[WEIGHTS, :, :-1]
    iterates.velocity[:] = state[VELOCITY, :, :-1]


def split_batches(order: Integers, batch_size: int) -> tuple[Integers, Integers]:
    """Every batch but the last, one to a line, and then the last, which may be short."""
    last_start = (len(order) - 1) // batch_size * batch_size
    return order[:last_start].reshape(-1, batch_size), order[last_start:]


def needs_no_velocity(rates: Floats, momentum: float, decay: Floats) -> bool:
    """Whether there is one run, with no momentum or penalty.

    Its steps need no velocity. Only the last must leave one, in case momentum follows.
    """
    return len(rates) == 1 and not momentum and not np.count_nonzero(decay)
