"""What one pass over a table gathers for its description: a digest of each chunk, merged."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sampling import in_sample
from leastwise.describe.pairwise import PairwiseSums
from leastwise.errors import DataError
from leastwise.tables.cells.values import Levels, Numbers, summarised
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

MOST_DISTINCT = 20_000  # counting stops past this many values, so that memory stays bounded
SAMPLE_ROWS = 25_000  # enough for quartiles and charts
HEAD_ROWS = MOST_DISTINCT + MOST_DISTINCT // 4  # enough to pass that limit despite some ties


@dataclass(frozen=True, slots=True)
class NumericDigest:
    low: float
    high: float
    distinct: Floats  # its values, until there are too many
    sample: Floats

    def merge(self, later: "NumericDigest", kept: Integers) -> "NumericDigest":
        """`kept` says which rows of the two samples, joined, stay in the sample."""
        distinct = self.distinct
        if len(distinct) <= MOST_DISTINCT:
            distinct = np.union1d(distinct, later.distinct)
        return NumericDigest(
            low=np.minimum(self.low, later.low),
            high=np.maximum(self.high, later.high),
            distinct=distinct,
            sample=np.append(self.sample, later.sample)[kept],
        )


@dataclass(frozen=True, slots=True)
class CategoryDigest:
    spellings: Counter[str]  # the rows that have each, until there are too many
    sample: np.ndarray

    def merge(self, later: "CategoryDigest", kept: Integers) -> "CategoryDigest":
        """`kept` says which rows of the two samples, joined, stay in the sample."""
        spellings = self.spellings
        if len(spellings) <= MOST_DISTINCT:
            spellings = spellings + later.spellings
        return CategoryDigest(
            spellings=spellings, sample=np.append(self.sample, later.sample)[kept]
        )


@dataclass(frozen=True, slots=True)
class Digest:
    """A summary of consecutive rows. Its size does not grow with their number."""

    rows: int
    end: int  # the position after the last row
    sampled: Integers  # the positions of the rows in the columns' samples
    numeric: dict[str, NumericDigest]
    categories: dict[str, CategoryDigest]
    pairwise: PairwiseSums  # of the numeric columns
    refusals: dict[str, str]  # for each of those that has a cell that cannot be read, the first

    def merge(self, later: "Digest") -> "Digest":
        sampled = np.append(self.sampled, later.sampled)
        kept = np.flatnonzero(in_sample(sampled, SAMPLE_ROWS, later.end))
        return Digest(
            rows=self.rows + later.rows,
            end=later.end,
            sampled=sampled[kept],
            numeric={
                name: column.merge(later.numeric[name], kept)
                for name, column in self.numeric.items()
            },
            categories={
                name: column.merge(later.categories[name], kept)
                for name, column in self.categories.items()
            },
            pairwise=self.pairwise.merge(later.pairwise),
            refusals=later.refusals | self.refusals,
        )


@dataclass(frozen=True, slots=True)
class Digester:
    """The measure that makes a chunk's digest."""

    reader: Reader
    numeric: tuple[str, ...]
    categories: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> Digest:
        end = chunk.first + chunk.count
        positions = chunk.first + np.arange(chunk.count)
        chosen = np.flatnonzero(in_sample(positions, SAMPLE_ROWS, end))
        numbers, refusals = self._read_numbers(chunk)
        return Digest(
            rows=chunk.count,
            end=end,
            sampled=positions[chosen],
            numeric={name: _digest_numbers(column, chosen) for name, column in numbers.items()},
            categories={
                name: _digest_levels(self.reader.levels(chunk, name), chosen)
                for name in self.categories
            },
            pairwise=PairwiseSums.of(list(numbers.values()), chunk.count),
            refusals=refusals,
        )

    def _read_numbers(self, chunk: Chunk) -> tuple[dict[str, Numbers], dict[str, str]]:
        """Each numeric column, and why any was refused. One that was has only missing values."""
        numbers = {}
        refusals = {}
        for name in self.numeric:
            try:
                numbers[name] = self.reader.numbers(chunk, name)
            except DataError as error:
                numbers[name] = summarised(np.full(chunk.count, np.nan), chunk, name)
                refusals[name] = str(error)
        return numbers, refusals


def _digest_numbers(numbers: Numbers, chosen: Integers) -> NumericDigest:
    return NumericDigest(
        low=numbers.low,
        high=numbers.high,
        distinct=_distinct(numbers.values),
        sample=numbers.values[chosen].astype(float),
    )


def _digest_levels(levels: Levels, chosen: Integers) -> CategoryDigest:
    spellings = Counter[str]()
    for name, count in zip(levels.names, np.bincount(levels.codes).tolist(), strict=True):
        spellings[name] += count
    names = np.array(levels.names, object)
    return CategoryDigest(spellings=spellings, sample=names[levels.codes[chosen]])


def _distinct(values: Floats) -> Floats:
    """The different values, or enough of them to show that there are too many."""
    # A column of measurements shows that it has too many long before its end.
    found = np.unique(values[:HEAD_ROWS])
    has_too_many = len(found) > MOST_DISTINCT + 1  # one of them may be NaN
    if not has_too_many and len(values) > MOST_DISTINCT:
        found = np.unique(values)
    return found[~np.isnan(found)]
