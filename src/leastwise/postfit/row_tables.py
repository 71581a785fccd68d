"""A table of figures with a row for each row of another: as a frame, or lazily on Dask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from leastwise.support.frames import Frame, TableSource
from leastwise.tables.kept import in_frame_like, joined
from leastwise.tables.scan import Scan
from leastwise.tables.sources.frames import as_frame
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True)
class _WithKept:
    """A chunk's figures, after the columns that are copied from it."""

    figures: Callable[[Chunk], pl.DataFrame]
    names: dict[str, str]  # in the output, by those in the table

    def __call__(self, chunk: Chunk) -> pl.DataFrame:
        kept = [chunk.series(name).alias(output) for name, output in self.names.items()]
        return pl.DataFrame([*kept, *self.figures(chunk)])


class RowTable:
    """Figures that are worked out chunk by chunk, when they are asked for."""

    def __init__(
        self,
        scan: Scan,
        figures: Callable[[Chunk], pl.DataFrame],
        kept: Sequence[str],
        reserved: Sequence[str],
    ) -> None:
        """`kept` columns are copied from the table. One with a `reserved` name gets a prefix."""
        self.scan = scan
        names = {name: f"input_{name}" if name in reserved else name for name in kept}
        self._measure = _WithKept(figures, names)
        self._positions = {output: scan.table.positions[name] for name, output in names.items()}

    def pieces(self) -> Iterator[pl.DataFrame]:
        """A frame for each chunk, made as it is asked for."""
        return self.scan.map(self._measure)

    def frame(self, data: TableSource) -> Frame:
        """In the kind of frame that the scan was opened from, or else in polars'."""
        with self.scan.blas_threads():
            whole = joined(self.pieces())
        kind = self.scan.table.frame_kind
        if not hasattr(type(data), "columns"):  # a Series, say, whose frame has its index
            data = getattr(self.scan.table, "frame", None)
        if kind == "polars" or data is None or isinstance(data, pl.DataFrame):
            return as_frame(whole, kind)
        return in_frame_like(data, whole, self._positions)

    def lazy(self, frame: Frame) -> Frame:
        """For a Dask frame, another with the same partitions and index."""
        from leastwise.tables.sources.distributed import DaskFrameTable, partition_chunks

        assert isinstance(self.scan.table, DaskFrameTable)
        first_rows = list(accumulate(self.scan.table.lengths, initial=0))
        request = self.scan.request  # so that the workers are not sent the whole scan
        measure = self._measure
        kept = self._positions

        def of_partition(partition: Frame, partition_info: dict[str, int] | None = None) -> Frame:
            first_row = first_rows[partition_info["number"]] if partition_info else 0
            chunks = partition_chunks(partition, "the frame", first_row, request)
            figures = joined(map(measure, chunks))
            return in_frame_like(partition, figures, kept).astype({"note": object})

        return frame.map_partitions(of_partition, meta=of_partition(frame._meta))
