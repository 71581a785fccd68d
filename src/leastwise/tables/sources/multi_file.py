"""Several files as one table: a folder, a pattern or a list."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from leastwise.errors import DataError
from leastwise.support.wording import counted, listed, quoted
from leastwise.tables.names import is_stored_index, loose
from leastwise.tables.sources.delimited import MEMORY_BYTES
from leastwise.tables.table import Chunk, Request, Table

# Columnar files are compressed, so their cells are counted too, at about this size in text.
_BYTES_PER_CELL = 4


class MultiFileTable(Table):
    """Files with the same columns, one after another."""

    def __init__(self, tables: Sequence[Table], label: str) -> None:
        first = tables[0]
        self.names = _shared_names(tables)
        self.header = first.header
        self.members = [
            _Member(table, first, self.names, position) for position, table in enumerate(tables)
        ]
        self._units = _shared_units(self.members)
        self.label = label
        self.separator = first.separator
        self.rows = sum(table.rows for table in tables)
        self.is_counted = all(table.is_counted for table in tables)
        self.paths = [path for table in tables for path in table.paths]
        self.assumptions = [counted(len(tables), "file")]

        sizes = [table.content.size for table in tables]  # type: ignore[union-attr]
        cells = self.rows * len(self.names)
        self.fits_in_memory = (
            sum(sizes) <= MEMORY_BYTES
            and cells <= MEMORY_BYTES // _BYTES_PER_CELL
            and all(table.fits_in_memory for table in tables)
        )

    def chunks(self, request: Request) -> Iterator[Chunk]:
        first = 0
        set_aside: Counter[str] = Counter()
        for member in self.members:
            for chunk in member.chunks(request):
                yield replace(chunk, first=first)
                first += chunk.count
            for assumption in member.assumptions:
                self.assume(assumption)
            set_aside.update(member.set_aside)
        self.set_aside = set_aside

    def first_chunk(self, request: Request) -> Chunk:
        """From the first file that has any rows."""
        for member in self.members:
            chunk = member.first_chunk(request)
            if chunk.count:
                return chunk
        return self.members[0].first_chunk(request)

    def sample(self) -> Chunk:
        return self.members[0].table.sample()

    @property
    def units(self) -> dict[str, str]:
        return self._units

    def files(self) -> list[Table]:
        return list(self.members)


class _Member(Table):
    """One of the files, under the first one's spelling of the names."""

    def __init__(self, table: Table, first: Table, names: list[str], position: int) -> None:
        self.table = table
        self.position = position
        self.separator = table.separator
        self.spellings = _match_columns(table, first, names)
        self.label = table.label
        self.names = names
        self.rows = table.rows
        self.is_counted = table.is_counted
        self.has_types = table.has_types
        self.assumptions = table.assumptions  # the same list, as reading adds to it

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for chunk in self.table.chunks(self._respelled(request)):
            yield self._renamed(chunk, request)
        self.set_aside = dict(self.table.set_aside)

    def first_chunk(self, request: Request) -> Chunk:
        chunk = self.table.first_chunk(self._respelled(request))
        return self._renamed(chunk, request)

    def sample(self) -> Chunk:
        return self._renamed(self.table.sample(), Request(tuple(self.names)))

    @property
    def units(self) -> dict[str, str]:
        own = self.table.units
        return {name: own[spelling] for name, spelling in self.spellings.items() if spelling in own}

    def shards(self) -> list[Table]:
        return [_Member(shard, self, self.names, self.position) for shard in self.table.shards()]

    def records_read(self) -> int:
        return self.table.records_read()

    def starting_at(self, records: int) -> Table:
        return _Member(self.table.starting_at(records), self, self.names, self.position)

    def _respelled(self, request: Request) -> Request:
        """The request, in this file's own names."""
        return request._replace(
            columns=tuple(self.spellings[name] for name in request.columns),
            as_text=frozenset(self.spellings[name] for name in request.as_text),
            as_numbers=frozenset(self.spellings[name] for name in request.as_numbers),
        )

    def _renamed(self, chunk: Chunk, request: Request) -> Chunk:
        """The chunk, in the first file's names."""
        columns = {name: chunk.columns[self.spellings[name]] for name in request.columns}
        offsets = {
            name: chunk.utc_offsets[spelling]
            for name, spelling in self.spellings.items()
            if spelling in chunk.utc_offsets
        }
        return replace(
            chunk, columns=columns, utc_offsets=offsets, is_one_of_many=True, file=self.position
        )


def _shared_names(tables: Sequence[Table]) -> list[str]:
    """The first file's names, but for an index that pandas stored in only some of the files."""
    return [
        name
        for name in tables[0].names
        if not is_stored_index(name) or all(name in table.positions for table in tables)
    ]


def _shared_units(tables: Sequence[Table]) -> dict[str, str]:
    """The units that any of the files gives below its header. They must agree."""
    givers: dict[str, Table] = {}  # the first file to give each column's
    for table in tables:
        for name, unit in table.units.items():
            first = givers.setdefault(name, table)
            if first.units[name] != unit:
                raise DataError(
                    f"{quoted(name)} is in {first.units[name]} in {first.label}, but in "
                    f"{unit} in {table.label}. Convert one."
                )
    return {name: table.units[name] for name, table in givers.items()}


def _match_columns(table: Table, first: Table, names: list[str]) -> dict[str, str]:
    """The table's own spelling of each of the first file's names. It may have no other column."""
    by_loose_name = {loose(name): name for name in table.names}
    spellings = {}
    for name in names:
        if name in table.positions:
            spellings[name] = name
        elif loose(name) in by_loose_name:
            spellings[name] = by_loose_name[loose(name)]

    matched = set(spellings.values())
    lacking = [name for name in names if name not in spellings]
    extra = [name for name in table.names if name not in matched and not is_stored_index(name)]
    differences = []
    if lacking:
        differences.append(f"lacks {listed(lacking)}")
    if extra:
        differences.append(f"adds {listed(extra)}")
    if differences:
        raise DataError(
            f"The columns of {table.label} differ from those of {first.label}: it "
            f"{' and '.join(differences)}. Make them agree, or leave that file out."
        )
    return spellings
