"""A table's usable rows as blocks, each row with the code of its group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter, Source, take_rows
from leastwise.design.rows import encode_rows
from leastwise.tables.keys.levels import KeyLevels
from leastwise.tables.table import Chunk

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class GroupedTableRows:
    """Implements `GroupedRows`."""

    source: Source
    encoding: Encoding
    by: tuple[str, ...]
    levels: KeyLevels

    def reduce(self, measure: Callable[[Block, Integers], T], merge: Callable[[T, T], T]) -> T:
        of_chunk = _GroupedMeasure(
            encoding=self.encoding,
            row_filter=self.source.row_filter,
            by=self.by,
            levels=self.levels,
            measure=measure,
        )
        return self.source.scan.reduce(of_chunk, merge)


@dataclass(frozen=True, slots=True, eq=False)
class _GroupedMeasure(Generic[T]):
    """A measure of blocks and their rows' codes, as a measure of chunks."""

    encoding: Encoding
    row_filter: RowFilter
    by: tuple[str, ...]
    levels: KeyLevels
    measure: Callable[[Block, Integers], T]

    def __call__(self, chunk: Chunk) -> T:
        filtered = self.row_filter(chunk)
        block = encode_rows(chunk, self.encoding, self.row_filter, filtered)
        codes = self.levels.codes_of(self.row_filter.key(chunk, *self.by))
        return self.measure(block, take_rows(codes, filtered.rows))
