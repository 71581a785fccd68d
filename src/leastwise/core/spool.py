"""Rows that do not fit in memory: parsed once, and kept on disk to be read in any order."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.sparse_columns import SparseColumns
from leastwise.errors import FileError

T = TypeVar("T")


class _Chunk(NamedTuple):
    """Where a block's arrays start in the file, and what is needed to read them back."""

    offset: int
    sparse_width: int | None  # None if the block has no sparse columns
    has_folds: bool
    precision: Floats | None


class Spool:
    """A sequence of blocks in a temporary file. Several threads may read it at once."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        # The file has no name, so nothing is left behind however we exit.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._chunks: list[_Chunk] = []
        self.shape = (0, 0)
        for block in blocks:
            if len(block):
                self._append(block)

    def __len__(self) -> int:
        """The number of chunks."""
        return len(self._chunks)

    def __getitem__(self, index: int) -> Block:
        chunk = self._chunks[index]
        sparse = None
        with self._lock:
            self._file.seek(chunk.offset)
            dense = np.load(self._file)
            targets = np.load(self._file)
            weights = np.load(self._file)
            folds = np.load(self._file) if chunk.has_folds else None
            if chunk.sparse_width is not None:
                sparse = SparseColumns(
                    starts=np.load(self._file),
                    columns=np.load(self._file),
                    values=np.load(self._file),
                    width=chunk.sparse_width,
                )
        return Block(
            dense=dense,
            targets=targets,
            weights=weights if len(weights) else None,
            folds=folds,
            sparse=sparse,
            precision=chunk.precision,
        )

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Measure every chunk, and merge the results in order."""
        return reduce(merge, (measure(self[index]) for index in range(len(self))))

    def _append(self, block: Block) -> None:
        weights = np.zeros(0) if block.weights is None else block.weights
        arrays = [block.dense, block.targets, weights]
        if block.folds is not None:
            arrays.append(block.folds)
        sparse_width = None
        if block.sparse:
            arrays += [block.sparse.starts, block.sparse.columns, block.sparse.values]
            sparse_width = block.sparse.width

        chunk = _Chunk(
            offset=self._file.tell(),
            sparse_width=sparse_width,
            has_folds=block.folds is not None,
            precision=block.precision,
        )
        self._chunks.append(chunk)
        self.shape = (self.shape[0] + len(block), block.width)
        with full_disk_errors():
            for array in arrays:
                np.save(self._file, array, allow_pickle=False)


@contextmanager
def full_disk_errors() -> Iterator[None]:
    """Turn a failure to write a temporary file into a message for the user."""
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot keep the rows in {tempfile.gettempdir()}: "
            f"{error.strerror or 'it is full'}. Set TMPDIR to a larger disk."
        ) from None
