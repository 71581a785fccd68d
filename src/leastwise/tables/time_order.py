"""Whether a table's rows are in time order."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.errors import DataError
from leastwise.tables.cells.column_types import likely_kind
from leastwise.tables.cells.gathering import gather
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk, Request


def find_clock(scan: Scan) -> str | None:
    """The first date column or index that is in order, whether or not the model uses it."""
    for name, own_scan, reader in chain.from_iterable(map(date_columns, with_index(scan))):
        with suppress(DataError):  # some dates fail only as their rows are read
            if is_in_order(own_scan, reader, name):
                return name
    return None


def with_index(scan: Scan, row_numbers: Integers | None = None) -> Iterator[Scan]:
    """The scan, and then one of its table's index, if that could hold times."""
    yield scan
    if index := scan.table.index_table(row_numbers):
        yield Scan(index, Request(columns=()), scan.options)


def date_columns(scan: Scan) -> Iterator[tuple[str, Scan, Reader]]:
    """Each column of dates, whether or not the model uses it, with the means to read it."""
    sample = scan.table.sample()
    for name in sample.columns:
        if likely_kind(gather(sample, name, scan.options.na)) != "date":
            continue
        try:
            own_scan, reader = _date_reader(scan, name)
        except DataError:  # dates that cannot be read say nothing of the order
            continue
        yield name, own_scan, reader


def read_as_numbers(scan: Scan, name: str) -> Floats | None:
    """A whole column, whether or not the model uses it. None unless it holds numbers."""
    if likely_kind(gather(scan.table.sample(), name, scan.options.na)) != "number":
        return None
    own_scan = _scan_of(scan, name)
    try:
        own_scan.evidence([name])
        reader = own_scan.reader({name: own_scan.decide("number", name, quietly=True)})
        return np.concatenate([reader.numbers(chunk, name).values for chunk in own_scan.chunks()])
    except DataError:
        return None


def is_in_order(scan: Scan, reader: Reader, column: str) -> bool:
    """Whether a column is sorted either way, apart from its missing values, and is not constant."""
    whole = scan.reduce(_MeasureOrder(reader, column), _Order.merge)
    return (whole.is_rising or whole.is_falling) and whole.low < whole.high


def _scan_of(scan: Scan, name: str) -> Scan:
    """One column of the same rows."""
    return Scan(scan.table, Request((name,), empty_rows=scan.request.empty_rows), scan.options)


def _date_reader(scan: Scan, name: str) -> tuple[Scan, Reader]:
    if name not in scan.request.columns:
        scan = _scan_of(scan, name)
    scan.evidence([name])
    # The model may not use this column, so how it is read stays out of the table's note.
    return scan, scan.reader({name: scan.decide("date", name, quietly=True)})


class _Order(NamedTuple):
    """Whether a stretch of a column is sorted, and its least and greatest value."""

    is_rising: bool  # it never decreases
    is_falling: bool  # it never increases
    low: float
    high: float

    def merge(self, later: "_Order") -> "_Order":
        return _Order(
            is_rising=self.is_rising and later.is_rising and self.high <= later.low,
            is_falling=self.is_falling and later.is_falling and self.low >= later.high,
            low=min(self.low, later.low),
            high=max(self.high, later.high),
        )


@dataclass(frozen=True, slots=True)
class _MeasureOrder:
    reader: Reader
    column: str

    def __call__(self, chunk: Chunk) -> _Order:
        numbers = self.reader.numbers(chunk, self.column)
        values = numbers.values
        if numbers.missing:
            values = values[~np.isnan(values)]
        return _Order(
            is_rising=bool((values[1:] >= values[:-1]).all()),
            is_falling=bool((values[1:] <= values[:-1]).all()),
            low=numbers.low,
            high=numbers.high,
        )
