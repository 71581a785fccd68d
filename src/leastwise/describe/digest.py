"""Summaries of a table's columns that merge: counts, moments, pairwise correlations and a sample."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sampling import in_sample
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

MOST_DISTINCT, SAMPLE_ROWS = 20_000, 25_000


@dataclass(frozen=True, slots=True)
class Digest:
    rows: int
    end: int  # of the rows' positions
    extremes: Floats  # each numeric column's least value, negated, and its greatest
    sums: Floats  # over the rows that have both of two columns: the count, the first's sum and squares, the products
    distinct: list[Floats]  # each numeric column's values, until there are too many
    levels: list[Counter[str]]
    positions: Integers
    sample: list[np.ndarray]  # numeric columns, then categories

    def merge(self, later: "Digest") -> "Digest":
        positions = np.append(self.positions, later.positions)
        kept = in_sample(positions, SAMPLE_ROWS, later.end)
        return Digest(
            self.rows + later.rows,
            later.end,
            np.maximum(self.extremes, later.extremes),
            self.sums + later.sums,
            [
                a if len(a) > MOST_DISTINCT else np.union1d(a, b)
                for a, b in zip(self.distinct, later.distinct, strict=True)
            ],
            [
                a if len(a) > MOST_DISTINCT else a + b
                for a, b in zip(self.levels, later.levels, strict=True)
            ],
            positions[kept],
            [np.append(a, b)[kept] for a, b in zip(self.sample, later.sample, strict=True)],
        )


@dataclass(frozen=True, slots=True)
class Digester:
    reader: Reader
    numeric: tuple[str, ...]
    origins: tuple[
        float, ...
    ]  # near each numeric column's values, so that its squares do not cancel
    categories: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> Digest:
        numbers = [self.reader.numbers(chunk, name) for name in self.numeric]
        positions = chunk.first + np.arange(chunk.count)
        chosen = np.flatnonzero(in_sample(positions, SAMPLE_ROWS, chunk.first + chunk.count))
        sample, counts = [column.values[chosen].astype(float) for column in numbers], []
        for levels in (self.reader.levels(chunk, name) for name in self.categories):
            sample.append(np.array(levels.names, object)[levels.codes[chosen]])
            counts.append(Counter[str]())
            for name, count in zip(levels.names, np.bincount(levels.codes).tolist(), strict=True):
                counts[-1][name] += count
        extremes = np.array(
            [[-column.low for column in numbers], [column.high for column in numbers]]
        )
        distinct = [_distinct(column.values) for column in numbers]
        sums = self._sums(
            [column.values for column in numbers],
            chunk.count,
            any(column.missing for column in numbers),
        )
        return Digest(
            chunk.count,
            chunk.first + chunk.count,
            extremes,
            sums,
            distinct,
            counts,
            positions[chosen],
            sample,
        )

    def _sums(self, columns: list[Floats], count: int, has_gaps: bool) -> Floats:
        shifted = np.empty((len(columns), count))
        for row, values, origin in zip(shifted, columns, self.origins, strict=True):
            np.subtract(values, origin, out=row, dtype=np.float64)
        if not has_gaps:
            products, everywhere = shifted @ shifted.T, np.ones(len(columns))
            own = everywhere * count, shifted.sum(axis=1), products.diagonal()
            return np.array([*(np.outer(figures, everywhere) for figures in own), products])
        present = (~np.isnan(shifted)).astype(float)
        shifted[present == 0] = 0.0
        return np.array(
            [present @ present.T, shifted @ present.T, shifted**2 @ present.T, shifted @ shifted.T]
        )


def _distinct(values: Floats) -> Floats:
    """A column of measurements shows that it has too many values long before its end."""
    found = np.unique(values[: MOST_DISTINCT + MOST_DISTINCT // 4])
    found = (
        found
        if len(found) > MOST_DISTINCT + 1 or len(values) <= MOST_DISTINCT
        else np.unique(values)
    )
    return found[~np.isnan(found)]
