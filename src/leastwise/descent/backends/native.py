"""The compiled back end. It scales rows as it gathers them, so the data is never copied."""

import threading
from functools import partial

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import read_only, sparse_arguments
from leastwise.core.kernels.lanes import LANES, aligned_zeros, padded
from leastwise.descent import kernels
from leastwise.descent.backends import Objective, State, cpu_only

BUFFER_CELLS = 2048
UNROLLED_REGISTERS = 2


def find_device(name: str) -> None:
    cpu_only(name, "native")


class Backend:
    def __init__(self, block: Block, objective: Objective, device: None) -> None:
        scaling, count = objective.scaling, block.width - 1
        self.width = padded(max(count, 1))
        constants = aligned_zeros(3, self.width)
        constants[:, :count] = scaling.centre, scaling.factor, objective.decay[1:]
        weights = np.empty(0) if block.weights is None else block.weights / objective.mean_weight
        shared = (
            read_only(block.targets[:, 0], np.float64),
            read_only(weights),
            constants,
            float(scaling.intercept),
        )
        self.is_sparse, self.scratch = (
            block.sparse is not None,
            threading.local(),
        )  # a sweep's threads share this object
        if block.sparse:
            self.kernel = partial(kernels.update_sparse, sparse_arguments(block.sparse), *shared)
            return
        dense = read_only(
            block.dense, np.float32 if block.dense.dtype == np.float32 else np.float64
        )
        # The length of this tuple is known when compiling, which lets narrow rows do without loops.
        registers = (
            (0,) * (self.width // LANES) if self.width <= UNROLLED_REGISTERS * LANES else None
        )
        self.kernel = partial(kernels.update, dense, *shared, registers)

    def update(
        self, state: State, order: Integers, batch_size: int, rates: Floats, momentum: float
    ) -> None:
        if getattr(self.scratch, "runs", 0) != len(rates):
            self.scratch.runs, self.scratch.arrays = len(rates), self._workspace(len(rates))
        self.kernel(
            *self.scratch.arrays, state.weights, state.velocity, order, batch_size, rates, momentum
        )

    def _workspace(self, runs: int) -> tuple[Floats, ...]:
        if self.is_sparse:
            return (np.zeros((2, self.width)),)
        rows = 1 + min(128, max(8, BUFFER_CELLS // self.width))
        return (
            aligned_zeros(rows, self.width),
            np.zeros((3, rows)),
            aligned_zeros(3, runs, self.width),
            np.zeros((3, runs)),
        )
