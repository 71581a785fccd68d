"""The training rows, served to a back end in a fresh order each epoch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.rows import ArrayRows, Rows
from leastwise.core.spool import Spool
from leastwise.descent.backends import Backend, BackendMaker, Iterates, Objective
from leastwise.descent.kernels import ROW_OVERHEAD_CELLS

# A back end gets this many cells at a time: few enough to stay in cache once gathered, and for
# Ctrl-C to be heard.
STRETCH_CELLS = 1 << 20

# Told of each share of an epoch that is done.
Advance = Callable[[float], None]


def ignore_progress(share: float) -> None:
    """The `Advance` for when nobody is watching."""


class StepSettings(NamedTuple):
    """How the updates of one epoch are made."""

    batch_size: int
    rates: Floats  # one for each run
    momentum: float


class RowOrder:
    """Each epoch's order of the rows. It depends on the seed alone; None keeps their own order."""

    def __init__(self, seed: int | None) -> None:
        self.generator = None if seed is None else np.array([seed], np.uint64)
        self.order: Integers = np.arange(0, dtype=np.uint32)

    def next(self, count: int, matters: bool = True) -> Integers:
        """The numbers below `count`, shuffled if their order matters. The array is reused."""
        if len(self.order) != count:
            self.order = np.arange(count, dtype=np.uint32)
        if self.generator is not None and matters:
            from leastwise.descent.kernels.shuffle import shuffle

            shuffle(self.order, self.generator)
        return self.order


class Batches(ABC):
    """The training rows, wherever they are kept."""

    def __init__(self, rows: Rows, objective: Objective) -> None:
        self.rows = rows
        self.objective = objective
        self.count, width = rows.shape
        self._row_cells = width + ROW_OVERHEAD_CELLS

    @staticmethod
    def of(rows: ArrayRows | Spool, objective: Objective, make_backend: BackendMaker) -> "Batches":
        if isinstance(rows, Spool):
            return _OnDisk(rows, objective, make_backend)
        return _InMemory(rows, objective, make_backend)

    @cached_property
    def largest_square(self) -> float:
        """The greatest squared length of a scaled row, times that row's relative weight."""
        scaling = self.objective.scaling
        return self.rows.reduce(scaling.largest_square, max) / self.objective.mean_weight

    @abstractmethod
    def epoch(
        self, iterates: Iterates, order: RowOrder, settings: StepSettings, advance: Advance
    ) -> None:
        """Update the iterates in place, using every row once."""

    def _update(
        self,
        backend: Backend,
        iterates: Iterates,
        rows: Integers,
        settings: StepSettings,
        advance: Advance,
    ) -> None:
        """Hand these rows to the back end, in stretches of whole batches."""
        size = min(settings.batch_size, self.count)
        batches_per_stretch = max(1, STRETCH_CELLS // (self._row_cells * size))
        stride = batches_per_stretch * size
        for start in range(0, len(rows), stride):
            stretch = rows[start : start + stride]
            backend.update(iterates, stretch, size, settings.rates, settings.momentum)
            advance(len(stretch) / self.count)


class _InMemory(Batches):
    """One block, with one back end for every epoch."""

    def __init__(self, rows: ArrayRows, objective: Objective, make_backend: BackendMaker) -> None:
        super().__init__(rows, objective)
        self._backend = make_backend(rows.block, objective)

    def epoch(
        self, iterates: Iterates, order: RowOrder, settings: StepSettings, advance: Advance
    ) -> None:
        rows = order.next(self.count, matters=settings.batch_size < self.count)
        self._update(self._backend, iterates, rows, settings, advance)


class _OnDisk(Batches):
    """Chunks that are read in a shuffled order, and then shuffled within."""

    def __init__(self, spool: Spool, objective: Objective, make_backend: BackendMaker) -> None:
        super().__init__(spool, objective)
        self._spool = spool
        self._make_backend = make_backend

    def epoch(
        self, iterates: Iterates, order: RowOrder, settings: StepSettings, advance: Advance
    ) -> None:
        size = min(settings.batch_size, self.count)
        order_matters = size < self.count
        spanning = _SpanningBatch(iterates, size, settings)

        def add_to_spanning(backend: Backend, rows: Integers) -> None:
            if len(rows):
                spanning.add(backend, rows)
                advance(len(rows) / self.count)

        chunks = order.next(len(self._spool), matters=order_matters).copy()
        for chunk in chunks:
            block = self._spool[chunk]
            backend = self._make_backend(block, self.objective)
            rows = order.next(len(block), matters=order_matters)

            # The first rows finish a batch that an earlier chunk began. The last begin another.
            start = min(len(rows), spanning.rows_missing())
            end = start + (len(rows) - start) // size * size
            add_to_spanning(backend, rows[:start])
            self._update(backend, iterates, rows[start:end], settings, advance)
            add_to_spanning(backend, rows[end:])
        if spanning.rows:
            spanning.step()


class _SpanningBatch:
    """A batch whose rows lie in several chunks. It sums their gradients, and steps when full."""

    def __init__(self, iterates: Iterates, size: int, settings: StepSettings) -> None:
        self.iterates = iterates
        self.size = size
        self.settings = settings
        self.rows = 0
        self.gradient_sum = np.zeros_like(iterates.weights)

    def rows_missing(self) -> int:
        """How many more rows would finish the batch, if one has begun."""
        return self.size - self.rows if self.rows else 0

    def add(self, backend: Backend, rows: Integers) -> None:
        self.gradient_sum += len(rows) * _gradient(backend, self.iterates.weights, rows)
        self.rows += len(rows)
        if self.rows == self.size:
            self.step()

    def step(self) -> None:
        """Apply the back ends' update to the rows added so far, and start afresh."""
        iterates = self.iterates
        gradient = self.gradient_sum / self.rows
        iterates.velocity[:] = self.settings.momentum * iterates.velocity + gradient
        iterates.weights -= self.settings.rates[:, None] * iterates.velocity
        self.gradient_sum *= 0
        self.rows = 0


def _gradient(backend: Backend, weights: Floats, rows: Integers) -> Floats:
    """The mean gradient of these rows. An update at rate zero leaves it as the velocity."""
    probe = Iterates(weights=weights.copy(), velocity=np.zeros_like(weights))
    batch_size = max(2, len(rows))  # for batches of one, the native kernel stores no velocity
    backend.update(probe, rows, batch_size, rates=np.zeros(len(weights)), momentum=0.0)
    return probe.velocity
