"""Tables whose parts are measured where they lie: files on a Dask cluster, and Dask frames."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple

from leastwise.errors import LeastwiseError
from leastwise.parallel import dask_tasks
from leastwise.tables.names import tidy_names
from leastwise.tables.sources.frames import FrameTable
from leastwise.tables.table import Chunk, Request, Table

Use = Callable[[Iterator[Chunk]], Any]


class DistributedTable(Table):
    fits_in_memory = False
    is_distributed = True

    @abstractmethod
    def tasks(self, request: Request, use: Use) -> list[Any]:
        """One for each shard, which hands its parts to `use` on a worker."""

    def chunks(self, request: Request) -> Iterator[Chunk]:
        return self.map(request, lambda chunk: chunk)

    def map(self, request: Request, measure: Callable[[Chunk], Any]) -> Iterator[Any]:
        for results in dask_tasks.in_waves(
            self.tasks(request, lambda chunks: list(map(measure, chunks)))
        ):
            yield from results

    def reduce(
        self, request: Request, measure: Callable[[Chunk], Any], merge: Callable[[Any, Any], Any]
    ) -> Any:
        return dask_tasks.merge_in_tree(
            self.tasks(request, lambda chunks: reduce(merge, map(measure, chunks))), merge
        )


class _Count(NamedTuple):
    rows: int
    records: int  # with those that hold no data
    assumptions: list[str]


def _count(shard: Table, empty_rows: bool) -> _Count | None:
    if shard.is_counted:
        return _Count(shard.rows, shard.rows, [])
    try:
        rows = sum(chunk.count for chunk in shard.chunks(Request((), empty_rows=empty_rows)))
    except LeastwiseError:
        return None
    return _Count(rows, shard.records_read(), shard.assumptions)


@dataclass(frozen=True)
class _Job:
    shard: Table
    first: int
    request: Request
    use: Use

    def __call__(self) -> Any:
        return self.use(
            replace(chunk, first=chunk.first + self.first)
            for chunk in self.shard.chunks(self.request)
        )


class ClusterFiles(DistributedTable):
    """Files that every worker can open by the same path."""

    def __init__(self, table: Table) -> None:
        self.table, self.label, self.names, self.rows = table, table.label, table.names, table.rows
        self.assumptions, self.paths, self.separator = (
            table.assumptions,
            table.paths,
            table.separator,
        )
        self.is_counted, self.frame_kind = table.is_counted, table.frame_kind
        self._placed: dict[bool, list[tuple[Table, int]]] = {}

    def first_chunk(self, request: Request) -> Chunk:
        return self.table.first_chunk(request)

    def sample(self) -> Chunk:
        return self.table.sample()

    def tasks(self, request: Request, use: Use) -> list[Any]:
        if request.empty_rows not in self._placed:
            self._placed[request.empty_rows] = self._place(request.empty_rows)
        return [
            dask_tasks.task(_Job(shard, first, request, use))
            for shard, first in self._placed[request.empty_rows]
        ]

    def _place(self, empty_rows: bool) -> list[tuple[Table, int]]:
        """Each shard, and how many rows come before it. Folds go by position, so the rows are counted first."""
        files = self.table.files()
        shards = [file.shards() for file in files]
        counting = (
            dask_tasks.task(partial(_count, shard, empty_rows))
            for own in shards
            for shard in own
            if not shard.is_counted
        )
        counted, placed, first = iter(dask_tasks.gather(list(counting))), [], 0
        for file, own in zip(files, shards, strict=True):
            counts: list[Any] = [
                _count(shard, empty_rows) if shard.is_counted else next(counted) for shard in own
            ]
            if (
                None in counts
            ):  # a cut fell inside a quoted cell, or the file has a fault that the real pass will name
                own, counts = (
                    [file],
                    [
                        dask_tasks.gather([dask_tasks.task(partial(_count, file, empty_rows))])[0]
                        or _Count(0, 0, [])
                    ],
                )
            records = 0
            for shard, count in zip(own, counts, strict=True):
                placed.append((shard.starting_at(records), first))
                first, records = first + count.rows, records + count.records
                for assumption in count.assumptions:
                    self.assume(assumption)
        return placed


def partition_chunks(frame: Any, label: str, first: int, request: Request) -> Iterator[Chunk]:
    for chunk in FrameTable(frame, label).chunks(request):
        yield replace(chunk, first=first + chunk.first, numbering=first + chunk.first + 1)


def _use_partition(label: str, first: int, request: Request, use: Use, frame: Any) -> Any:
    return use(partition_chunks(frame, label, first, request))


class DaskFrameTable(DistributedTable):
    is_counted = True
    frame_kind = "pandas"

    def __init__(self, frame: Any, label: str) -> None:
        self.frame, self.label = frame, label
        self.names, self.assumptions = tidy_names(frame.columns)
        self.lengths = dask_tasks.gather([frame.map_partitions(len)])[0].tolist()
        self.rows = sum(self.lengths)

    def _projected(self, request: Request) -> Any:
        """Dask then reads only these columns, where their names allow it."""
        if list(self.frame.columns) != self.names or not request.columns:
            return self.frame
        return self.frame[list(request.columns)]

    def tasks(self, request: Request, use: Use) -> list[Any]:
        partitions = self._projected(request).to_delayed()
        if len(partitions) != len(
            self.lengths
        ):  # its optimiser fuses narrow partitions, unless told not to
            partitions = self._projected(request).to_delayed(optimize_graph=False)
        return [
            dask_tasks.task(partial(_use_partition, self.label, first, request, use), partition)
            for partition, first in zip(
                partitions, accumulate(self.lengths, initial=0), strict=False
            )
        ]

    @cached_property
    def _head(self) -> Any:
        at = next((at for at, length in enumerate(self.lengths) if length), 0)
        return dask_tasks.gather(
            [
                self.frame.partitions[at].head(50_000, compute=False)
                if self.lengths[at] > 50_000
                else self.frame.partitions[at]
            ]
        )[0]

    def first_chunk(self, request: Request) -> Chunk:
        return next(partition_chunks(self._head, self.label, 0, request))
