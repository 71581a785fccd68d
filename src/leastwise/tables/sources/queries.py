"""A user's polars query, run only once: another run may give other rows, or another order."""

import re
from itertools import chain

import polars as pl

from leastwise.tables.names import tidy_names
from leastwise.tables.sources import frames
from leastwise.tables.sources.batches import Batch
from leastwise.tables.sources.frames import LazyTable, read_errors
from leastwise.tables.sources.spooled import SpooledTable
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
        header = query.collect_schema().names()
        tidy = query.rename(dict(zip(header, tidy_names(header).names, strict=True)))
        width = max(1, len(header))
        batch_rows = max(frames.FEWEST_SLICE_ROWS, frames.STREAMED_CHUNK_CELLS // width)
        no_rows = pl.DataFrame(schema=tidy.collect_schema())
        parts = chain([no_rows], tidy.collect_batches(chunk_size=batch_rows, lazy=True))
        batches = (Batch(frame=part, header=header, frame_kind="polars") for part in parts)
        return SpooledTable(batches, label)
