"""Which rows of its table a fit used, and which of those it trained on, at two bits a row."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Integers, Mask
from leastwise.design.row_filter import RowFilter
from leastwise.tables.table import Chunk, Request, Table

if TYPE_CHECKING:
    from leastwise.design.dataset import Dataset

BYTE = 8  # bits


@dataclass(frozen=True, slots=True)
class RowSet:
    """Rows, by their file and their number in it."""

    bits: dict[int, bytearray] = field(default_factory=dict)

    def add(self, file: int, numbers: Integers) -> None:
        """The numbers rise, and come after any that the file has already."""
        if not len(numbers):
            return
        first_byte = int(numbers[0]) // BYTE
        marks = np.zeros(numbers[-1] + 1 - first_byte * BYTE, bool)
        marks[numbers - first_byte * BYTE] = True
        packed = np.packbits(marks)
        bits = self.bits.setdefault(file, bytearray())
        bits.extend(bytes(first_byte + 1 - len(bits)))
        packed[0] |= bits.pop()  # the earlier rows may share this byte
        bits.extend(packed.tobytes())

    def holds(self, file: int, numbers: Integers) -> Mask:
        bits = np.frombuffer(self.bits.get(file, b""), np.uint8)
        is_held = (numbers >= 0) & (numbers < BYTE * len(bits))
        within = numbers[is_held]
        is_held[is_held] = (bits[within // BYTE] >> (BYTE - 1 - within % BYTE)) & 1
        return is_held


class _Numbers(NamedTuple):
    """Of the rows of one chunk."""

    file: int
    used: Integers
    training: Integers


@dataclass(frozen=True, slots=True)
class _NumbersOf:
    row_filter: RowFilter
    training_folds: int

    def __call__(self, chunk: Chunk) -> _Numbers:
        filtered = self.row_filter(chunk)
        numbers = chunk.row_numbers()
        used = numbers if filtered.rows is None else numbers[filtered.rows]
        return _Numbers(chunk.file, used, training=used[filtered.folds < self.training_folds])


@dataclass(frozen=True, slots=True)
class Places:
    used: RowSet
    training: RowSet
    shift: int = 0  # from a row's number in the table at hand to that in the fit's

    @classmethod
    def of(cls, dataset: "Dataset") -> "Places":
        """Folds follow the fit's own count of rows, so its own scan is asked."""
        scan, row_filter = dataset.sources[0]
        places = cls(used=RowSet(), training=RowSet())
        for numbers in scan.map(_NumbersOf(row_filter, dataset.splitter.training_folds)):
            places.used.add(numbers.file, numbers.used)
            places.training.add(numbers.file, numbers.training)
        return places

    def in_copy(self, original: Table, copy: Table) -> "Places":
        """For a table that may hold the same rows, as a frame read from the file would."""
        return replace(self, shift=_first_number(original) - _first_number(copy))

    def is_used(self, chunk: Chunk) -> Mask:
        return self.used.holds(chunk.file, chunk.row_numbers() + self.shift)

    def is_training(self, chunk: Chunk) -> Mask:
        return self.training.holds(chunk.file, chunk.row_numbers() + self.shift)


def _first_number(table: Table) -> int:
    numbers = table.first_chunk(Request(columns=(table.names[0],))).row_numbers()
    return int(numbers[0]) if len(numbers) else 0
