"""The absorbed effects of the rows in a table's sample."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.row_filter import Source
from leastwise.postfit.absorbed import for_workers
from leastwise.postfit.absorbed.rows import RowEffects
from leastwise.results import Result
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


def effects_in_sample(result: Result, source: Source, positions: Integers) -> RowEffects:
    """Of the rows at these positions in the table, which rise."""
    result = for_workers(result)
    assert result.fixed_effects
    measure = _SampledCodes(result=result, reader=source.row_filter.reader, positions=positions)
    by_factor = zip(*source.scan.map(measure), strict=True)
    return RowEffects(result.fixed_effects, tuple(map(np.concatenate, by_factor)))


@dataclass(frozen=True, slots=True, eq=False)
class _SampledCodes:
    result: Result
    reader: Reader
    positions: Integers

    def __call__(self, chunk: Chunk) -> tuple[Integers, ...]:
        places = self.positions - chunk.first
        rows = places[(places >= 0) & (places < chunk.count)]
        return RowEffects.of(self.result, chunk, self.reader, rows).codes
