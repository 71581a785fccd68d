"""A dataset's rows as blocks of numbers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

from leastwise.core.blocks import Block
from leastwise.core.identity import Identity
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Encoded:
    """A measure of blocks, as a measure of parts."""

    encoding: Encoding
    row_filter: RowFilter
    measure: Callable[..., Any]
    identified: bool = False
    cluster: str | None = None

    def __call__(self, chunk: Chunk) -> Any:
        filtered = self.row_filter(chunk)
        block = self.encoding.encode(chunk, self.row_filter.reader, filtered.rows)
        block = replace(block, weights=filtered.weights, folds=filtered.folds)
        if self.identified:
            return self.measure(block, self.row_filter.identity(chunk, filtered.rows, self.cluster))
        return self.measure(block)


@dataclass(frozen=True, slots=True)
class TableRows:
    sources: list[tuple[Scan, RowFilter]]  # the training table, then any that are held out
    encoding: Encoding
    cluster: str | None

    @property
    def shape(self) -> tuple[int, int]:
        return sum(scan.table.rows for scan, _ in self.sources), self.encoding.width + 1

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return reduce(
            merge,
            (
                scan.reduce(_Encoded(self.encoding, row_filter, measure), merge)
                for scan, row_filter in self.sources
            ),
        )

    def training_table(self, measure: Callable[[Block], T]) -> Iterator[T]:
        """The measure of each block of the first table, in order."""
        scan, row_filter = self.sources[0]
        return scan.map(_Encoded(self.encoding, row_filter, measure))

    def inspect(
        self, measure: Callable[[Block, Identity], T], merge: Callable[[T, T], T], clustered: bool
    ) -> T:
        """As `reduce`, for a measure that must know who the rows are."""
        clusters = [self.cluster if clustered else None, None, None]
        measures = (
            _Encoded(self.encoding, row_filter, measure, True, cluster)
            for (_, row_filter), cluster in zip(self.sources, clusters, strict=False)
        )
        return reduce(
            merge,
            (
                scan.reduce(one, merge)
                for (scan, _), one in zip(self.sources, measures, strict=True)
            ),
        )
