"""A scan that surveys its columns only if some chunk turns out to need it.

Plain numbers read the same whatever the rest of their column holds. So a large table of them can
be predicted for in one read, where a survey beforehand would make two.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from leastwise.options import TableOptions
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.parsing import is_plain
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk, Request, Table

T = TypeVar("T")


def may_defer(table: Table, trained: Iterable[ColumnType]) -> bool:
    """Whether the survey would cost a read on this machine, and may prove needless."""
    has_dates = any(column_type.kind == "date" for column_type in trained)
    return not (table.fits_in_memory or table.is_distributed or has_dates)


class DeferredScan(Scan):
    """Its chunks must be taken through `map`, which sees to it that `provisional` suits them."""

    def __init__(
        self,
        table: Table,
        request: Request,
        options: TableOptions,
        provisional: Reader,
        surveyed_reader: Callable[[Scan], Reader],
    ) -> None:
        """`provisional` takes on the types of `surveyed_reader`, if that has to be called."""
        super().__init__(table, request, options)
        self._provisional = provisional
        self._surveyed_reader = surveyed_reader
        self._unsurveyed = request.as_numbers

    def map(self, measure: Callable[[Chunk], T]) -> Iterator[T]:
        for result in super().map(partial(self._measure_if_plain, measure)):
            if isinstance(result, Chunk):
                self._settle_types()
                yield measure(result)
            else:
                yield result

    def _measure_if_plain(self, measure: Callable[[Chunk], T], chunk: Chunk) -> T | Chunk:
        """A chunk that must wait for the survey comes back as it is."""
        are_plain = all(is_plain(chunk.columns[name]) for name in self._unsurveyed)
        return measure(chunk) if are_plain else chunk

    def _settle_types(self) -> None:
        if not self._unsurveyed:
            return
        surveyed = self._surveyed_reader(Scan(self.table, self.request, self.options))
        self._provisional.column_types.update(surveyed.column_types)
        self._provisional.exceptions.update(surveyed.exceptions)
        self._unsurveyed = frozenset()
