"""Each row's group and time: as numbers that order the rows, and as the table holds them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.design.dataset import Dataset
from leastwise.fitting.many.keys import Groups, has_own_types
from leastwise.fitting.many.rolling.spans import Span
from leastwise.fitting.many.rolling.times import Times, dates_as_cells
from leastwise.tables.kept import joined
from leastwise.tables.keys.cells import KeyCells, as_numbers
from leastwise.tables.keys.integers import NO_LEVEL
from leastwise.tables.table import Chunk

LARGEST_EXACT_WHOLE = 2**53  # in a float


class Labels(NamedTuple):
    """An entry for each row, in the table's own order."""

    groups: Integers | None
    times: Times | None
    has_place: Mask  # whether it has both, of those that were asked for
    cells: pl.DataFrame  # the keys, and then the time
    row_numbers: Integers | None  # if --where chose the rows


def read_labels(dataset: Dataset, groups: Groups | None, span: Span | None) -> Labels:
    has_types = has_own_types(dataset)
    labeller = _Labeller(dataset=dataset, groups=groups, span=span, has_types=has_types)
    pieces = list(dataset.scan.map(labeller))
    codes = [piece.groups for piece in pieces if piece.groups is not None]
    times = [piece.times for piece in pieces if piece.times is not None]
    numbers = [piece.row_numbers for piece in pieces if piece.row_numbers is not None]
    return Labels(
        groups=np.concatenate(codes) if codes else None,
        times=Times.join(times) if times else None,
        has_place=np.concatenate([piece.has_place for piece in pieces]),
        cells=joined(piece.cells for piece in pieces),
        row_numbers=np.concatenate(numbers) if numbers else None,
    )


@dataclass(frozen=True, slots=True)
class _Labeller:
    dataset: Dataset
    groups: Groups | None
    span: Span | None
    has_types: bool

    def __call__(self, chunk: Chunk) -> Labels:
        reader = self.dataset.reader
        roles = self.dataset.specification.roles
        has_place = np.ones(chunk.count, bool)
        cells = {}
        codes = None
        if self.groups:
            coded = reader.key(chunk, roles.by, self.dataset.options.case_sensitive)
            codes = self.groups.levels.codes_of(coded)
            has_place &= codes != NO_LEVEL
            typed = self.groups.cells.frame.schema
            cells = {name: self._key_cells(chunk, name, typed[name]) for name in roles.by}
        times = None
        if roles.time is not None:
            times = Times.of(chunk, reader, roles.time, self.span)
            numbers = reader.numbers(chunk, roles.time)
            if numbers.missing:
                has_place &= ~np.isnan(numbers.values)
            cells[roles.time] = self._time_cells(chunk, roles.time, times)
        return Labels(
            groups=codes,
            times=times,
            has_place=has_place,
            cells=pl.DataFrame(cells),
            row_numbers=chunk.row_numbers() if self.dataset.scan.table.excluded else None,
        )

    def _key_cells(self, chunk: Chunk, name: str, dtype: pl.DataType) -> pl.Series:
        reader = self.dataset.reader
        if self.has_types and reader.is_stored(name):
            return chunk.series(name)
        case_sensitive = self.dataset.options.case_sensitive
        codes = pl.Series(reader.key(chunk, (name,), case_sensitive).codes)
        firsts = KeyCells.of(chunk, reader, (name,), case_sensitive).frame[name]
        if dtype != pl.String:
            firsts = as_numbers(firsts)
        return firsts.cast(dtype, strict=False).gather(codes.set(codes == NO_LEVEL, None))

    def _time_cells(self, chunk: Chunk, name: str, times: Times) -> pl.Series:
        reader = self.dataset.reader
        if self.has_types:
            return chunk.series(name)
        values = reader.numbers(chunk, name).values
        if times.are_dates:
            return dates_as_cells(values, reader.on_own_clock(chunk, name))
        numbers = pl.Series(values, nan_to_null=True)
        are_whole = ((numbers == numbers.floor()) & (numbers.abs() <= LARGEST_EXACT_WHOLE)).all()
        return numbers.cast(pl.Int64) if are_whole else numbers
