"""The training rows, served to a back end in a fresh order each epoch."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.rows import ArrayRows
from leastwise.descent.backends import Backend, Objective, State
from leastwise.descent.spool import Spool

STRETCH_CELLS = (
    1 << 20
)  # at a time: few enough to stay in cache once gathered, and for Ctrl-C to be heard


class StepSettings(NamedTuple):
    batch_size: int
    rates: Floats  # one for each run
    momentum: float


class RowOrder:
    """Each epoch's order of the rows. It depends on the seed alone."""

    def __init__(self, seed: int | None) -> None:
        self.generator = None if seed is None else np.array([seed], np.uint64)
        self.order: Integers = np.arange(0, dtype=np.uint32)

    def next(self, count: int, matters: bool = True) -> Integers:
        if len(self.order) != count:
            self.order = np.arange(count, dtype=np.uint32)
        if self.generator is not None and matters:
            from leastwise.descent.kernels import shuffle

            shuffle(self.order, self.generator)
        return self.order


class Batches:
    """Rows in memory, or chunks of them on disk."""

    def __init__(
        self,
        rows: ArrayRows | Spool,
        objective: Objective,
        make_backend: Callable[[Block, Objective], Backend],
    ) -> None:
        self.rows, self.objective, self.make_backend = rows, objective, make_backend
        self.count, self.row_cells = rows.shape[0], rows.shape[1] + 16
        self.backend = make_backend(rows.block, objective) if isinstance(rows, ArrayRows) else None

    @cached_property
    def largest_square(self) -> float:
        return (
            self.rows.reduce(self.objective.scaling.largest_square, max)
            / self.objective.mean_weight
        )

    def epoch(
        self,
        state: State,
        order: RowOrder,
        step_settings: StepSettings,
        advance: Callable[[float], None],
    ) -> None:
        """Use every row once. `advance` hears of each share of the epoch that is done."""
        size = min(step_settings.batch_size, self.count)
        if self.backend:
            self._whole_batches(
                self.backend,
                state,
                order.next(self.count, matters=size < self.count),
                size,
                step_settings,
                advance,
            )
            return
        assert isinstance(self.rows, Spool)
        gradients, pending = np.zeros_like(state.weights), 0  # of a batch that spans chunks
        for index in order.next(len(self.rows), matters=size < self.count).copy():
            block = self.rows[index]
            backend, rows = (
                self.make_backend(block, self.objective),
                order.next(len(block), matters=size < self.count),
            )
            finishing = min(len(rows), -pending % size)
            end = finishing + (len(rows) - finishing) // size * size
            for some, is_whole in (
                (rows[:finishing], False),
                (rows[finishing:end], True),
                (rows[end:], False),
            ):
                if is_whole:
                    self._whole_batches(backend, state, some, size, step_settings, advance)
                elif len(some):
                    gradients, pending = (
                        gradients + len(some) * _gradient(backend, state, some),
                        pending + len(some),
                    )
                    advance(len(some) / self.count)
                if pending == size:
                    _step(state, gradients / pending, step_settings)
                    gradients, pending = 0 * gradients, 0
        if pending:
            _step(state, gradients / pending, step_settings)

    def _whole_batches(
        self,
        backend: Backend,
        state: State,
        rows: Integers,
        size: int,
        step_settings: StepSettings,
        advance: Callable[[float], None],
    ) -> None:
        stride = max(1, STRETCH_CELLS // (self.row_cells * size)) * size
        for start in range(0, len(rows), stride):
            some = rows[start : start + stride]
            backend.update(state, some, size, step_settings.rates, step_settings.momentum)
            advance(len(some) / self.count)


def _gradient(backend: Backend, state: State, rows: Integers) -> Floats:
    """An update at rate zero moves nothing, and leaves the rows' gradient as its velocity."""
    probe = State(state.weights.copy(), np.zeros_like(state.velocity))
    backend.update(probe, rows, max(2, len(rows)), np.zeros(len(state.weights)), 0.0)
    return probe.velocity


def _step(state: State, gradient: Floats, step_settings: StepSettings) -> None:
    state.velocity[:] = step_settings.momentum * state.velocity + gradient
    state.weights -= step_settings.rates[:, None] * state.velocity
