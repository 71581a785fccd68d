"""The compiled back end. It scales rows as it gathers them, so the data is never copied."""

import threading
from functools import partial

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import read_only, sparse_arguments
from leastwise.core.kernels.instructions import LANES
from leastwise.core.kernels.lanes import aligned_zeros, padded
from leastwise.descent.backends import Iterates, Objective, require_cpu
from leastwise.descent.kernels import CENTRE, DECAY, FACTOR
from leastwise.descent.kernels.dense import Registers, update_dense
from leastwise.descent.kernels.sparse import update_sparse

BUFFER_CELLS = 2048  # 16 KiB of gathered rows, which stay in the fastest cache
MIN_BUFFER_ROWS = 8
MAX_BUFFER_ROWS = 128
UNROLLED_REGISTERS = 2  # up to this many to a row, each width is compiled apart, without loops


def find_device(name: str) -> None:
    require_cpu(name, "native")


class _Workspace(threading.local):
    """A kernel's scratch arrays. Each thread has its own, as a sweep's threads share a back end."""

    runs = 0  # how many the arrays have room for
    arrays: tuple[Floats, ...] = ()


class Backend:
    def __init__(self, block: Block, objective: Objective, device: None) -> None:
        features = block.width - 1
        self.width = padded(max(features, 1))
        self.is_sparse = block.sparse is not None
        self.workspace = _Workspace()

        targets = read_only(block.targets[:, 0], np.float64)
        row_weights = read_only(_relative_weights(block, objective))
        constants = _constants(objective, features, self.width)
        intercept_column = objective.scaling.intercept_column
        if block.sparse:
            rows = sparse_arguments(block.sparse)
            self.kernel = partial(
                update_sparse, rows, targets, row_weights, constants, intercept_column
            )
        else:
            dtype = np.float32 if block.dense.dtype == np.float32 else np.float64
            dense = read_only(block.dense, dtype)
            registers = _registers(self.width)
            self.kernel = partial(
                update_dense, dense, targets, row_weights, constants, intercept_column, registers
            )

    def update(
        self, iterates: Iterates, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        workspace = self.workspace
        if workspace.runs != len(rates):
            workspace.arrays = self._scratch_arrays(len(rates))
            workspace.runs = len(rates)
        self.kernel(
            *workspace.arrays,
            iterates.weights,
            iterates.velocity,
            order,
            batch_size,
            rates,
            momentum,
        )

    def _scratch_arrays(self, runs: int) -> tuple[Floats, ...]:
        """In the order of the kernel's parameters."""
        if self.is_sparse:
            slopes_and_sums = np.zeros((2, self.width))
            return (slopes_and_sums,)
        capacity = min(MAX_BUFFER_ROWS, max(MIN_BUFFER_ROWS, BUFFER_CELLS // self.width))
        rows = capacity + 1  # the kernel reads rows in pairs, and so may read one too many
        buffer = aligned_zeros(rows, self.width)
        scalars = np.zeros((3, rows))
        slopes = aligned_zeros(3, runs, self.width)
        intercepts = np.zeros((3, runs))
        return buffer, scalars, slopes, intercepts


def _relative_weights(block: Block, objective: Objective) -> Floats:
    """The row weights over their mean. The kernels take an empty array to mean all ones."""
    if block.weights is None:
        return np.empty(0)
    return block.weights / objective.mean_weight


def _constants(objective: Objective, features: int, width: int) -> Floats:
    """Each feature's centre, factor and decay, padded with zeros to this width."""
    constants = aligned_zeros(3, width)
    constants[CENTRE, :features] = objective.scaling.centre
    constants[FACTOR, :features] = objective.scaling.factor
    constants[DECAY, :features] = objective.decay[1:]
    return constants


def _registers(width: int) -> Registers:
    count = width // LANES
    return (0,) * count if count <= UNROLLED_REGISTERS else None
