"""Rows that do not fit in memory, parsed once and kept in a nameless file so that chunks can come in any order."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeVar

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.sparse_columns import SparseColumns
from leastwise.errors import FileError

T = TypeVar("T")


class Spool:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it has no name, so nothing is left however we exit)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._places: list[tuple[int, int, int]] = []  # offset, arrays, sparse width
        self.shape = 0, 0
        for block in filter(len, blocks):
            arrays = [
                block.dense,
                block.targets,
                np.zeros(0) if block.weights is None else block.weights,
                *(block.sparse or ())[:3],
            ]
            self._places.append((self._file.tell(), len(arrays), block.sparse_width))
            self.shape = self.shape[0] + len(block), block.width
            try:
                for array in arrays:
                    np.save(self._file, array, allow_pickle=False)
            except OSError as error:
                folder = tempfile.gettempdir()
                raise FileError(
                    f"Cannot keep the rows for descent in {folder}: "
                    f"{error.strerror or 'it is full'}. Set TMPDIR to a larger disk."
                ) from None

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Block:
        offset, count, sparse_width = self._places[index]
        with self._lock:
            self._file.seek(offset)
            dense, targets, weights, *sparse = (np.load(self._file) for _ in range(count))
        columns = SparseColumns(sparse[0], sparse[1], sparse[2], sparse_width) if sparse else None
        return Block(dense, targets, weights if len(weights) else None, sparse=columns)

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, (measure(self[index]) for index in range(len(self))))
