"""Hashes of rows' values: equal rows get equal ones, wherever and however they are read."""

import zlib
from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sampling import scrambled
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


def cell_numbers(chunk: Chunk, reader: Reader, column: str) -> Floats:
    """A number for each cell: its value or, for a level, a checksum of its name."""
    if not reader.is_category(column):
        return reader.numbers(chunk, column).values
    levels = reader.levels(chunk, column)
    checksums = np.array([zlib.crc32(name.encode()) for name in levels.names], np.float64)
    return checksums[levels.codes]


def cell_hashes(numbers: Floats, first_column: int = 0) -> Integers:
    """For a matrix with a row for each column of the table. Their sum is a row's fingerprint."""
    bits = np.add(numbers, 0.0, dtype=np.float64).view(np.uint64)  # adding zero makes -0.0 into 0.0
    salts = scrambled(np.arange(len(numbers)) + first_column, seed=0)
    return scrambled(scrambled(bits, seed=0) + salts[:, None], seed=0)


def fingerprints(chunk: Chunk, reader: Reader, columns: Sequence[str]) -> Integers:
    """Of each row of the chunk, over these columns."""
    total = np.zeros(chunk.count, np.uint64)
    for at, column in enumerate(columns):
        total += cell_hashes(cell_numbers(chunk, reader, column)[None], first_column=at)[0]
    return total
