"""Tables whose chunks are measured where they lie: files on a Dask cluster, and Dask frames."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from leastwise.errors import LeastwiseError
from leastwise.options import TableOptions
from leastwise.parallel import dask_tasks
from leastwise.tables.names import tidy_names
from leastwise.tables.sources.frames import FrameTable
from leastwise.tables.table import Chunk, Request, Table

if TYPE_CHECKING:
    import dask.dataframe
    import pandas
    from dask.delayed import Delayed

T = TypeVar("T")

# What a worker does with the chunks of one shard.
Work = Callable[[Iterator[Chunk]], object]

# At most this many rows of a Dask frame are fetched, to stand for the whole.
HEAD_ROWS = 50_000


class DistributedTable(Table):
    """A table whose passes run on Dask, so that only their results travel."""

    fits_in_memory = False
    is_distributed = True

    @abstractmethod
    def tasks(self, request: Request, work: Work) -> list["Delayed"]:
        """A task for each shard, in order, which hands the shard's chunks to `work`."""

    def chunks(self, request: Request) -> Iterator[Chunk]:
        return self._map_on_workers(request, lambda chunk: chunk)

    def map(
        self, request: Request, measure: Callable[[Chunk], T], options: TableOptions
    ) -> Iterator[T]:
        return self._map_on_workers(request, measure)

    def reduce(
        self,
        request: Request,
        measure: Callable[[Chunk], T],
        merge: Callable[[T, T], T],
        options: TableOptions,
    ) -> T:
        def measure_shard(chunks: Iterator[Chunk]) -> T:
            return reduce(merge, map(measure, chunks))

        return dask_tasks.merge_in_tree(self.tasks(request, measure_shard), merge)

    def _map_on_workers(self, request: Request, measure: Callable[[Chunk], T]) -> Iterator[T]:
        def measure_each(chunks: Iterator[Chunk]) -> list[T]:
            return [measure(chunk) for chunk in chunks]

        for results in dask_tasks.in_waves(self.tasks(request, measure_each)):
            yield from results


class _Count(NamedTuple):
    """What reading a shard showed."""

    rows: int
    records: int  # with those that hold no data
    assumptions: list[str]
    set_aside: dict[str, int]


class _CountedShard(NamedTuple):
    shard: Table
    size: _Count


class _PlacedShard(NamedTuple):
    shard: Table
    first: int  # how many rows of the table come before it


class ClusterFiles(DistributedTable):
    """Files that every worker can open by the same path."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.label = table.label
        self.names = table.names
        self.header = table.header
        self.rows = table.rows
        self.is_counted = table.is_counted
        self.assumptions = table.assumptions
        self.paths = table.paths
        self.separator = table.separator
        self.frame_kind = table.frame_kind
        self.features = table.features
        self._placed: dict[bool, list[_PlacedShard]] = {}  # by whether empty rows count

    def first_chunk(self, request: Request) -> Chunk:
        return self.table.first_chunk(request)

    def sample(self) -> Chunk:
        return self.table.sample()

    @property
    def units(self) -> dict[str, str]:
        return self.table.units

    def files(self) -> list[Table]:
        return self.table.files()

    def tasks(self, request: Request, work: Work) -> list["Delayed"]:
        empty_rows = request.empty_rows
        if empty_rows not in self._placed:
            self._placed[empty_rows] = self._place_shards(empty_rows=empty_rows)
        return [
            dask_tasks.task(partial(_work_on_shard, placed, request, work))
            for placed in self._placed[empty_rows]
        ]

    def _place_shards(self, *, empty_rows: bool) -> list[_PlacedShard]:
        """Where each shard starts. Folds go by position, so the rows must be counted first."""
        placed = []
        rows_before = 0
        set_aside: Counter[str] = Counter()
        for file_shards in _count_files(self.table.files(), empty_rows=empty_rows):
            records_before = 0  # row numbers start again in each file
            for shard, size in file_shards:
                numbered = shard.starting_at(records_before)
                placed.append(_PlacedShard(shard=numbered, first=rows_before))
                rows_before += size.rows
                records_before += size.records
                for assumption in size.assumptions:
                    self.assume(assumption)
                set_aside.update(size.set_aside)
        self.set_aside = set_aside
        return placed


def _count_files(files: list[Table], *, empty_rows: bool) -> Iterator[list[_CountedShard]]:
    """The shards of each file, with their sizes. Those not yet known are counted all at once."""
    shards_by_file = [file.shards() for file in files]
    unknown = [shard for shards in shards_by_file for shard in shards if not shard.is_counted]
    found = iter(_count_on_workers(unknown, empty_rows=empty_rows))
    for file, shards in zip(files, shards_by_file, strict=True):
        counted = []
        for shard in shards:
            size = _known_count(shard) if shard.is_counted else next(found)
            if size is not None:
                counted.append(_CountedShard(shard=shard, size=size))
        if len(counted) == len(shards):
            yield counted
        else:
            yield [_count_uncut(file, empty_rows=empty_rows)]


def _count_uncut(file: Table, *, empty_rows: bool) -> _CountedShard:
    """A file as one shard, after a piece of it could not be read.

    Either a cut fell inside a quoted cell, or the file has a fault that the real pass will name.
    """
    [size] = _count_on_workers([file], empty_rows=empty_rows)
    if size is None:
        size = _Count(rows=0, records=0, assumptions=[], set_aside={})
    return _CountedShard(shard=file, size=size)


def _count_on_workers(shards: list[Table], *, empty_rows: bool) -> list[_Count | None]:
    tasks = [dask_tasks.task(partial(_count, shard, empty_rows=empty_rows)) for shard in shards]
    return dask_tasks.gather(tasks)


def _known_count(shard: Table) -> _Count:
    return _Count(rows=shard.rows, records=shard.rows, assumptions=[], set_aside={})


def _count(shard: Table, *, empty_rows: bool) -> _Count | None:
    """Read a shard to count its rows. None if it cannot be read."""
    no_columns = Request(columns=(), empty_rows=empty_rows)
    try:
        rows = sum(chunk.count for chunk in shard.chunks(no_columns))
    except LeastwiseError:
        return None
    return _Count(
        rows=rows,
        records=shard.records_read(),
        assumptions=shard.assumptions,
        set_aside=dict(shard.set_aside),
    )


def _work_on_shard(placed: _PlacedShard, request: Request, work: Work) -> object:
    chunks = placed.shard.chunks(request)
    return work(replace(chunk, first=placed.first + chunk.first) for chunk in chunks)


class DaskFrameTable(DistributedTable):
    """A Dask frame. Its partitions are the shards."""

    is_counted = True
    frame_kind = "pandas"

    def __init__(self, frame: "dask.dataframe.DataFrame", label: str) -> None:
        self.frame = frame
        self.label = label
        self.header = list(frame.columns)
        self.names, self.assumptions = tidy_names(self.header)
        [lengths] = dask_tasks.gather([frame.map_partitions(len)])
        self.lengths: list[int] = lengths.tolist()  # of the partitions
        self.rows = sum(self.lengths)

    def first_chunk(self, request: Request) -> Chunk:
        return next(partition_chunks(self._head, self.label, 0, request))

    def tasks(self, request: Request, work: Work) -> list["Delayed"]:
        firsts = accumulate(self.lengths, initial=0)
        tasks = []
        for partition, first in zip(self._partitions(request), firsts, strict=False):
            job = partial(_work_on_partition, self.label, first, request, work)
            tasks.append(dask_tasks.task(job, partition))
        return tasks

    def _partitions(self, request: Request) -> list["Delayed"]:
        frame = self.frame
        has_tidy_names = list(frame.columns) == self.names
        if has_tidy_names and request.columns:  # then Dask need read only these columns
            frame = frame[list(request.columns)]
        partitions = frame.to_delayed()
        if len(partitions) != len(self.lengths):
            # Dask's optimiser fuses narrow partitions, unless it is told not to.
            partitions = frame.to_delayed(optimize_graph=False)
        return partitions

    @cached_property
    def _head(self) -> "pandas.DataFrame":
        """The first rows of the first partition that has any."""
        position = next((at for at, length in enumerate(self.lengths) if length), 0)
        partition = self.frame.partitions[position]
        if self.lengths[position] > HEAD_ROWS:
            partition = partition.head(HEAD_ROWS, compute=False)
        [head] = dask_tasks.gather([partition])
        return head


def partition_chunks(
    frame: "pandas.DataFrame", label: str, first: int, request: Request
) -> Iterator[Chunk]:
    """The chunks of a partition that has `first` rows of the table before it."""
    return (chunk.after(first) for chunk in FrameTable(frame, label).chunks(request))


def _work_on_partition(
    label: str, first: int, request: Request, work: Work, frame: "pandas.DataFrame"
) -> object:
    return work(partition_chunks(frame, label, first, request))
