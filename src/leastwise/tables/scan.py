"""Passes over the parts of a table, and the values in them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

from leastwise.options import TableOptions
from leastwise.parallel.threads import in_order
from leastwise.support.progress import Progress
from leastwise.tables.cells.column_types import ColumnType, Conventions
from leastwise.tables.cells.evidence import Evidence, gather, is_text
from leastwise.tables.cells.values import Levels, Numbers, read_levels, read_numbers
from leastwise.tables.table import Chunk, Request, Table

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reader:
    """Gives the values of a table's columns, by the names that the model knows them by."""

    column_types: dict[str, ColumnType]
    spellings: dict[str, str]  # the table's own name for each
    na: tuple[str, ...]

    def is_category(self, column: str) -> bool:
        return self.column_types[column].kind == "category"

    def numbers(self, chunk: Chunk, column: str) -> Numbers:
        return read_numbers(chunk, self.spellings[column], self.column_types[column], self.na)

    def levels(self, chunk: Chunk, column: str) -> Levels:
        return read_levels(chunk, self.spellings[column], self.na)

    def place(self, chunk: Chunk, row: int, column: str) -> str:
        return chunk.place(row, self.spellings[column])


@dataclass(frozen=True, slots=True)
class _Survey:
    columns: tuple[str, ...]
    na: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> dict[str, Evidence]:
        return {name: gather(chunk, name, self.na) for name in self.columns}


def merge_by_key(first: dict[Any, T], second: dict[Any, T]) -> dict[Any, T]:
    return {key: value.merge(second[key]) for key, value in first.items()}  # type: ignore[attr-defined]


class Scan:
    """Some columns of a table, ready to be measured any number of times."""

    def __init__(self, table: Table, request: Request, options: TableOptions) -> None:
        self.table, self.request, self.options = table, request, options
        self.conventions = Conventions(
            options, lambda: self._decimal_mark, table.separator, table.assume
        )
        self.answers: list[tuple[Any, Any]] = []  # measures taken ahead of need, and their results
        self._kept = list(table.chunks(request)) if table.fits_in_memory else None

    def chunks(self) -> Iterable[Chunk]:
        return self._kept or self.table.chunks(self.request)

    def first_chunk(self) -> Chunk:
        return self._kept[0] if self._kept else self.table.first_chunk(self.request)

    def map(self, measure: Callable[[Chunk], T]) -> Iterator[T]:
        if self._kept and len(self._kept) == 1:
            return iter([measure(self._kept[0])])
        table: Any = self.table
        if table.is_distributed:
            return table.map(self.request, measure)
        return in_order(
            (partial(measure, chunk) for chunk in self._kept or self._with_progress()),
            self.options.threads,
        )

    def _with_progress(self) -> Iterator[Chunk]:
        with Progress(
            f"Reading {self.table.label}", self.table.rows, "rows", self.options.quiet
        ) as progress:
            for chunk in self.table.chunks(self.request):
                yield chunk
                progress.advance(chunk.count)

    def reduce(self, measure: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        for asked, answer in self.answers:
            if asked == measure:
                return answer
        table: Any = self.table
        return (
            table.reduce(self.request, measure, merge)
            if table.is_distributed
            else reduce(merge, self.map(measure))
        )

    def evidence(self, columns: Iterable[str]) -> dict[str, Evidence]:
        return self.reduce(_Survey(tuple(columns), self.options.na), merge_by_key)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the table's unambiguous columns use, if they agree."""
        sample = self.table.sample()
        marks = set()
        for name in filter(lambda name: is_text(sample.columns[name]), sample.columns):
            evidence = gather(sample, name, self.options.na)
            if evidence.all_fit(".") != evidence.all_fit(","):
                marks.add("." if evidence.all_fit(".") else ",")
        return marks.pop() if len(marks) == 1 else None
