"""A bounded sample of a table's rows, for charts and checks. It is never saved."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity
from leastwise.core.sampling import in_sample, scrambled
from leastwise.design.encoder import Encoding
from leastwise.design.extreme_rows import ExtremeRows, extreme_rows
from leastwise.design.folds.fold_models import FoldModel
from leastwise.design.row_filter import FilteredRows, RowFilter, Source, table_positions, take_rows
from leastwise.design.rows import encode_rows, usable_runs
from leastwise.design.terms import numeric_width
from leastwise.tables.table import Chunk

SAMPLE_ROWS = 10_000  # enough for any chart or check, and quick at any size of table
SAMPLE_CELLS = 2_000_000  # a model with many terms gets fewer rows, to bound the memory
MIN_SAMPLE_ROWS = 500  # but never so few that the checks see nothing
RUN = 8  # rows are taken in runs of this length, so that neighbours can be compared


@dataclass(frozen=True, slots=True)
class Sample:
    """Some encoded rows, and where they came from."""

    block: Block
    identity: Identity
    positions: Integers  # in the table
    groups: Floats  # a number for each row's cluster or group; zero if there are none
    table_rows: int  # how many the table is so far known to have
    is_whole: bool  # whether no usable row was passed over
    extremes: ExtremeRows | None = None  # of all the rows, if they are streamed

    def take(self, rows: Integers) -> "Sample":
        return replace(
            self,
            block=self.block.take(rows),
            identity=self.identity.take(rows),
            positions=self.positions[rows],
            groups=self.groups[rows],
        )

    @classmethod
    def join(cls, pieces: list["Sample"]) -> "Sample":
        extremes = [piece.extremes for piece in pieces if piece.extremes is not None]
        return cls(
            block=Block.join([piece.block for piece in pieces]),
            identity=Identity.join([piece.identity for piece in pieces]),
            positions=np.concatenate([piece.positions for piece in pieces]),
            groups=np.concatenate([piece.groups for piece in pieces]),
            table_rows=max(piece.table_rows for piece in pieces),
            is_whole=all(piece.is_whole for piece in pieces),
            extremes=ExtremeRows.join(extremes) if extremes else None,
        )


def draw_sample(
    sources: list[Source], encoding: Encoding, fold_models: tuple[FoldModel, ...] = ()
) -> Sample:
    """Every row of a small table. Of a large one, the same rows however it is read."""
    samples = []
    for scan, row_filter in sources:
        known_rows = scan.table.rows if scan.table.is_counted else 0
        sampler = _Sampler(
            encoding=encoding,
            row_filter=row_filter,
            known_rows=known_rows,
            finds_extremes=scan is sources[0].scan and not scan.table.fits_in_memory,
            fold_models=fold_models,
        )
        pieces = scan.reduce(sampler, sampler.merge)
        samples.append(sampler.thinned(pieces))
    return Sample.join(samples)


@dataclass(frozen=True, slots=True)
class _Sampler:
    """Samples each chunk as if the table ended with it. `thinned` then drops the surplus."""

    encoding: Encoding
    row_filter: RowFilter
    known_rows: int  # the table has at least so many
    finds_extremes: bool
    fold_models: tuple[FoldModel, ...]

    @property
    def size(self) -> int:
        """About how many rows the sample should end with."""
        cells_per_row = sum(map(numeric_width, self.encoding.terms)) + 1
        return min(SAMPLE_ROWS, max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // cells_per_row))

    def __call__(self, chunk: Chunk) -> list[Sample]:
        table_rows = max(self.known_rows, chunk.first + chunk.count)
        is_whole = table_rows <= self.size
        chosen = self.row_filter(chunk)
        if not is_whole:
            chosen = _only(chosen, self._sampled_rows(chunk, table_rows))
        sample = Sample(
            block=encode_rows(chunk, self.encoding, self.row_filter, chosen, self.fold_models),
            identity=self.row_filter.identity(chunk, chosen.rows),
            positions=table_positions(chunk, chosen.rows),
            groups=self._groups(chunk, chosen),
            table_rows=table_rows,
            is_whole=is_whole,
            extremes=self._extremes(chunk) if self.finds_extremes else None,
        )
        return [sample]

    def _extremes(self, chunk: Chunk) -> ExtremeRows:
        extremes = []
        for run in usable_runs(chunk, self.encoding, self.row_filter):
            block = encode_rows(chunk, self.encoding, self.row_filter, run)
            extremes.append(extreme_rows(block, self.row_filter.identity(chunk, run.rows)))
        return ExtremeRows.join(extremes)

    def merge(self, first: list[Sample], second: list[Sample]) -> list[Sample]:
        """Pieces pile up, and are thinned once there are clearly too many rows."""
        pieces = first + second
        if sum(len(piece.block) for piece in pieces) > 2 * self.size:
            return [self.thinned(pieces)]
        return pieces

    def thinned(self, pieces: list[Sample]) -> Sample:
        """The pieces as one, with only the runs that belong in a sample of the table so far."""
        sample = Sample.join(pieces)
        kept = in_sample(sample.positions // RUN, self.size, sample.table_rows)
        return sample if kept.all() else sample.take(np.flatnonzero(kept))

    def _groups(self, chunk: Chunk, chosen: FilteredRows) -> Floats:
        groupings = self.row_filter.groupings
        if not groupings:
            return np.zeros(len(chosen.folds))
        key = self.row_filter.key(chunk, groupings[-1])
        codes = take_rows(key.codes, chosen.rows)
        return scrambled(key.levels.ids[codes], seed=0).astype(np.float64)  # so that none is zero

    def _sampled_rows(self, chunk: Chunk, table_rows: int) -> Integers:
        """The places in the chunk of the rows whose runs are in the sample."""
        runs = np.arange(chunk.first // RUN, (chunk.first + chunk.count) // RUN + 1)
        sampled_runs = runs[in_sample(runs, self.size, table_rows)]
        positions = sampled_runs[:, None] * RUN + np.arange(RUN)
        rows = positions.ravel() - chunk.first
        return rows[(rows >= 0) & (rows < chunk.count)]


def _only(filtered: FilteredRows, rows: Integers) -> FilteredRows:
    """Those of the filtered rows that are at these places in the chunk."""
    if filtered.rows is None:
        return filtered.take(rows)
    _, _, places = np.intersect1d(rows, filtered.rows, assume_unique=True, return_indices=True)
    return filtered.take(places)
