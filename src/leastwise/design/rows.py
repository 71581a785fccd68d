"""A dataset's rows as blocks of the model matrix, which a fit can read as often as it needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Generic, TypeVar

from leastwise.core.blocks import Block, ungathered
from leastwise.core.identity import Identity, Key
from leastwise.core.rows import block_slices
from leastwise.design.encoder import Encoding
from leastwise.design.folds.fold_models import FoldModel, held_out_predictions
from leastwise.design.row_filter import FilteredRows, RowFilter, Source
from leastwise.tables.fusion import reduce_together
from leastwise.tables.table import Chunk

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class TableRows:
    """The usable rows of some tables. Each chunk is encoded as it is read, and then let go."""

    sources: list[Source]  # the training table, then any that are held out
    encoding: Encoding
    fold_models: tuple[FoldModel, ...] = ()  # for `inspect`

    @property
    def shape(self) -> tuple[int, int]:
        """Roughly how many rows there are, and exactly how many columns, counting the target."""
        rows = sum(scan.table.rows for scan, _ in self.sources)
        return rows, self.encoding.width + 1

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Measure every block of every table, and merge the results in order."""
        measured = (
            scan.reduce(_BlockMeasure(self.encoding, row_filter, measure, merge), merge)
            for scan, row_filter in self.sources
        )
        return reduce(merge, measured)

    def training_table(self, measure: Callable[[Block], T]) -> Iterator[T]:
        """The measure of each block of the first table, in order."""
        scan, row_filter = self.sources[0]
        return scan.map(_BlockMeasure(self.encoding, row_filter, measure))

    def blocks(self) -> Iterator[Block]:
        """Every block of every table, in order."""
        for scan, row_filter in self.sources:
            yield from scan.map(_BlockMeasure(self.encoding, row_filter, _itself))

    def inspect(
        self,
        measure: Callable[[Block, Identity], T],
        merge: Callable[[T, T], T],
        keys: tuple[Key, ...] = (),
    ) -> T:
        """As `reduce`, for a measure that must know which rows it is given."""
        measured = []
        for at, (scan, row_filter) in enumerate(self.sources):
            is_training_table = at == 0  # the others need not have the keys' columns
            of_chunk = _IdentifiedMeasure(
                encoding=self.encoding,
                row_filter=row_filter,
                measure=measure,
                merge=merge,
                keys=keys if is_training_table else (),
                fold_models=self.fold_models,
            )
            measured.append(scan.reduce(of_chunk, merge))
        return reduce(merge, measured)


def _itself(block: Block) -> Block:
    return block


def reduce_each(
    encoded: Sequence[TableRows],
    measures: Sequence[Callable[[Block], T]],
    merge: Callable[[T, T], T],
) -> list[T]:
    """`reduce` for several encodings of the same tables, each with its measure, in one read."""
    by_table = []
    for scan, row_filter in encoded[0].sources:
        of_chunks = [
            _BlockMeasure(rows.encoding, row_filter, measure, merge)
            for rows, measure in zip(encoded, measures, strict=True)
        ]
        by_table.append(reduce_together(scan, of_chunks, merge))
    return [reduce(merge, measured) for measured in zip(*by_table, strict=True)]


@dataclass(frozen=True, slots=True)
class _BlockMeasure(Generic[T]):
    """A measure of blocks, as a measure of chunks."""

    encoding: Encoding
    row_filter: RowFilter
    measure: Callable[[Block], T]
    merge: Callable[[T, T], T] | None = field(default=None, compare=False)  # None: in one block

    def __call__(self, chunk: Chunk) -> T:
        if self.merge is None:
            return self._of_rows(chunk, self.row_filter(chunk))
        runs = usable_runs(chunk, self.encoding, self.row_filter)
        return reduce(self.merge, (self._of_rows(chunk, run) for run in runs))

    def _of_rows(self, chunk: Chunk, filtered: FilteredRows) -> T:
        return self.measure(encode_rows(chunk, self.encoding, self.row_filter, filtered))


@dataclass(frozen=True, slots=True)
class _IdentifiedMeasure(Generic[T]):
    """A measure of blocks and their rows' identity, as a measure of chunks."""

    encoding: Encoding
    row_filter: RowFilter
    measure: Callable[[Block, Identity], T]
    merge: Callable[[T, T], T]
    keys: tuple[Key, ...]
    fold_models: tuple[FoldModel, ...] = ()

    def __call__(self, chunk: Chunk) -> T:
        runs = usable_runs(chunk, self.encoding, self.row_filter)
        return reduce(self.merge, (self._of_rows(chunk, run) for run in runs))

    def _of_rows(self, chunk: Chunk, filtered: FilteredRows) -> T:
        block = encode_rows(chunk, self.encoding, self.row_filter, filtered, self.fold_models)
        identity = self.row_filter.identity(chunk, filtered.rows, self.keys)
        return self.measure(block, identity)


def usable_runs(chunk: Chunk, encoding: Encoding, row_filter: RowFilter) -> list[FilteredRows]:
    """A chunk's usable rows, cut short enough that absorbed effects can make every column dense."""
    filtered = row_filter(chunk)
    every_column = encoding.with_instruments
    if not (row_filter.absorbed and every_column.levels):
        return [filtered]
    width = every_column.width + 1
    return filtered.cut(block_slices(len(filtered.folds), width, width))


def encode_rows(
    chunk: Chunk,
    encoding: Encoding,
    row_filter: RowFilter,
    filtered: FilteredRows,
    fold_models: tuple[FoldModel, ...] = (),
) -> Block:
    """These rows of a chunk, with their weights and folds, and what any fold models predict.

    If the filter has absorbed effects, they are taken out.
    """
    if encoding.joint:
        from leastwise.design.instruments import structural_block

        joint = encode_rows(chunk, encoding.joint, row_filter, filtered, fold_models)
        return structural_block(joint, encoding)
    block = encoding.encode(chunk, row_filter.reader, filtered.rows)
    if absorption := row_filter.absorption:
        codes = absorption.panel.codes(chunk, row_filter.reader, filtered.rows)
        block = absorption.for_encoding(encoding).remove(block, codes)
    held_out = None
    if fold_models:
        held_out = held_out_predictions(fold_models, chunk, row_filter.reader, filtered)
    return replace(
        block,
        dense=ungathered(block.stored),
        weights=filtered.weights,
        folds=filtered.folds,
        held_out=held_out,
    )
