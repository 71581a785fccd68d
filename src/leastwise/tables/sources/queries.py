"""A user's polars query, run only once: another run may give other rows, or another order."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import polars as pl

from leastwise.tables.sources import frames
from leastwise.tables.sources.frames import FrameTable, LazyTable, read_errors
from leastwise.tables.table import Table

# The first line of a plan that does nothing but read files, and the line that a filter adds to it.
_SCAN = re.compile(r"(Parquet|Ipc|Csv|NDJson) SCAN \[")
_FILTER = "SELECTION:"


def open_query(query: pl.LazyFrame, label: str) -> Table:
    """The query's rows. A bare scan of files is read where it lies, being the same each time."""
    with read_errors(label):
        plan = query.explain()
        if _SCAN.match(plan) and _FILTER not in plan:
            return LazyTable(query, label)
        schema = query.collect_schema()
        width = max(1, len(schema))
        batch_rows = max(frames.FEWEST_SLICE_ROWS, frames.STREAMED_CHUNK_CELLS // width)
        batches = iter(query.collect_batches(chunk_size=batch_rows, lazy=True))
        held = [pl.DataFrame(schema=schema)]
        cells = 0
        for batch in batches:
            held.append(batch)
            cells += len(batch) * width
            if cells > frames.MEMORY_CELLS:
                return SpooledQuery(chain(held, batches), label)
        return FrameTable(pl.concat(held), label)


class SpooledQuery(LazyTable):
    """The rows of a large query, in private files that last as long as this does."""

    def __init__(self, batches: Iterable[pl.DataFrame], label: str) -> None:
        folder = Path(tempfile.mkdtemp(prefix="leastwise-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        files = []
        for number, batch in enumerate(batches):
            file = folder / f"{number}.arrow"
            batch.write_ipc(file, compression="lz4")
            files.append(file)
        super().__init__(pl.scan_ipc(files, glob=False), label)
