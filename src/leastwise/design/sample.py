"""A bounded sample of a table's rows, for charts and checks. It is never saved."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity
from leastwise.core.sampling import in_sample
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

SAMPLE_ROWS, SAMPLE_CELLS = 10_000, 2_000_000
RUN = 8  # rows are taken in runs, so that neighbours can be compared


@dataclass(frozen=True, slots=True)
class Sample:
    block: Block
    identity: Identity
    positions: Integers  # in the table
    table_rows: int  # so far
    is_whole: bool

    def take(self, rows: Integers) -> "Sample":
        return replace(
            self,
            block=self.block.take(rows),
            identity=self.identity.take(rows),
            positions=self.positions[rows],
        )

    @classmethod
    def join(cls, pieces: list["Sample"]) -> "Sample":
        block, identity = (
            Block.join([piece.block for piece in pieces]),
            Identity.join([piece.identity for piece in pieces]),
        )
        positions = np.concatenate([piece.positions for piece in pieces])
        return cls(
            block,
            identity,
            positions,
            max(piece.table_rows for piece in pieces),
            all(piece.is_whole for piece in pieces),
        )


@dataclass(frozen=True, slots=True)
class _Sampler:
    encoding: Encoding
    row_filter: RowFilter
    known_rows: int  # the table has at least so many

    @property
    def size(self) -> int:
        return min(SAMPLE_ROWS, max(500, SAMPLE_CELLS // (len(self.encoding.terms) + 1)))

    def __call__(self, chunk: Chunk) -> list[Sample]:
        filtered, total = self.row_filter(chunk), max(self.known_rows, chunk.first + chunk.count)
        rows = filtered.rows
        chosen: Any = slice(None)
        if total > self.size:
            runs = np.arange(chunk.first // RUN, (chunk.first + chunk.count) // RUN + 1)
            rows = (
                runs[in_sample(runs, self.size, total), None] * RUN + np.arange(RUN) - chunk.first
            ).ravel()
            rows = chosen = rows[(rows >= 0) & (rows < chunk.count)]
            if filtered.rows is not None:
                rows, _, chosen = np.intersect1d(
                    rows, filtered.rows, assume_unique=True, return_indices=True
                )
        block = self.encoding.encode(chunk, self.row_filter.reader, rows)
        block = replace(
            block,
            weights=None if filtered.weights is None else filtered.weights[chosen],
            folds=filtered.folds[chosen],
        )
        positions = chunk.first + (np.arange(chunk.count) if rows is None else rows)
        return [
            Sample(
                block, self.row_filter.identity(chunk, rows), positions, total, total <= self.size
            )
        ]

    def merge(self, first: list[Sample], second: list[Sample]) -> list[Sample]:
        """Pieces pile up, and are thinned once there are clearly too many rows."""
        pieces = first + second
        return (
            [self.thinned(pieces)]
            if sum(len(piece.block) for piece in pieces) > 2 * self.size
            else pieces
        )

    def thinned(self, pieces: list[Sample]) -> Sample:
        sample = Sample.join(pieces)
        kept = in_sample(sample.positions // RUN, self.size, sample.table_rows)
        return sample if kept.all() else sample.take(np.flatnonzero(kept))


def draw_sample(sources: list[tuple[Scan, RowFilter]], encoding: Encoding) -> Sample:
    """Every row of a small table. The same rows of a large one, however it is read."""
    samples = []
    for scan, row_filter in sources:
        sampler = _Sampler(encoding, row_filter, scan.table.rows if scan.table.is_counted else 0)
        samples.append(sampler.thinned(scan.reduce(sampler, sampler.merge)))
    return Sample.join(samples)
