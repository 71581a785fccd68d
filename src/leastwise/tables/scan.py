"""Passes over the chunks of a table, and the values in them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

from leastwise.core.arrays import Floats, Mask
from leastwise.options import DecimalMark, TableOptions
from leastwise.parallel.threads import blas_threads, single_threaded_blas, threaded_unless_brief
from leastwise.tables.cells.column_types import ColumnType, Kind, decide
from leastwise.tables.cells.conventions import Conventions, agreed_decimal_mark
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.parsing import is_plain
from leastwise.tables.cells.values import Levels, Numbers, declared_order, read_levels, read_numbers
from leastwise.tables.dialects import Dialects
from leastwise.tables.survey import Survey, Surveyor
from leastwise.tables.table import Chunk, Request, Table

if TYPE_CHECKING:
    from leastwise.tables.keys.levels import Coded


class Mergeable(Protocol):
    """A summary of some rows that can be joined to the summary of the rows after them."""

    def merge(self, later: Self, /) -> Self: ...


T = TypeVar("T")
Key = TypeVar("Key")
Summary = TypeVar("Summary", bound=Mergeable)


def merge_by_key(first: dict[Key, Summary], second: dict[Key, Summary]) -> dict[Key, Summary]:
    """Merge two dictionaries of summaries that have the same keys."""
    return {key: summary.merge(second[key]) for key, summary in first.items()}


@dataclass(frozen=True, slots=True)
class Reader:
    """Gives the values of a table's columns, by the names that the model knows them by."""

    column_types: dict[str, ColumnType]
    spellings: dict[str, str]  # the table's own name for each
    na: tuple[str, ...]  # the user's own marks for a missing value
    exceptions: dict[tuple[str, int], ColumnType]  # by column and file, for other dialects

    def is_category(self, column: str) -> bool:
        return self.column_types[column].kind == "category"

    def numbers(self, chunk: Chunk, column: str) -> Numbers:
        column_type = self.exceptions.get((column, chunk.file), self.column_types[column])
        return read_numbers(chunk, self.spellings[column], column_type, self.na)

    def on_own_clock(self, chunk: Chunk, column: str) -> Floats:
        """A column of dates, as the clock of each one's own zone shows it."""
        from leastwise.tables.cells.clocks import on_own_clock

        return on_own_clock(self.numbers(chunk, column).values, chunk, self.spellings[column])

    def levels(self, chunk: Chunk, column: str) -> Levels:
        return read_levels(chunk, self.spellings[column], self.column_types[column], self.na)

    def key(self, chunk: Chunk, columns: tuple[str, ...], case_sensitive: bool) -> "Coded":
        """The product of these columns, coded by the levels that the chunk has. It is kept."""
        from leastwise.tables.keys.reading import key_of_levels, read_key

        if not all(map(self.is_stored, columns)) and len(columns) == 1:
            return key_of_levels(self.levels(chunk, columns[0]), case_sensitive)
        names = tuple(self.spellings.get(column, column) for column in columns)
        na_is_level = tuple(self.column_types[column].na_is_level for column in columns)
        kept_as = (read_key, names, na_is_level, case_sensitive)
        if kept_as in chunk.derived:
            return chunk.derived[kept_as]
        if len(columns) > 1:
            last = self.key(chunk, columns[-1:], case_sensitive)
            coded = self.key(chunk, columns[:-1], case_sensitive).times(last)
        else:
            coded = read_key(
                chunk, names[0], self.na, na_is_level=na_is_level[0], case_sensitive=case_sensitive
            )
        chunk.derived[kept_as] = coded
        return coded

    def order(self, chunk: Chunk, column: str) -> tuple[str, ...]:
        return declared_order(chunk, self.spellings[column])

    def place(self, chunk: Chunk, row: int, column: str) -> str:
        return chunk.place(row, self.spellings[column])

    def is_stored(self, column: str) -> bool:
        """Whether the table has the column. A subclass may work others out."""
        return column in self.spellings

    def lacks_history(self, chunk: Chunk) -> Mask | None:
        """The rows that need an earlier one which the table lacks. None if no column looks back."""
        return None

    def is_skipped(self, chunk: Chunk) -> Mask | None:
        """The empty rows that lags pass over. None unless lags follow the rows' order."""
        return None

    def follows_skipped(self, chunk: Chunk) -> Mask | None:
        """The rows just below one that lags pass over. None unless lags follow the rows' order."""
        return None


class Answer(NamedTuple):
    """A measure that was taken ahead of need, and its result for the whole table."""

    measure: Callable[[Chunk], object]
    result: Any  # of whatever type the measure returns


class Scan:
    """Some columns of a table, ready to be measured any number of times.

    A table that fits in memory is read once and kept. Any other is read again by each pass.
    """

    def __init__(self, table: Table, request: Request, options: TableOptions) -> None:
        self.table = table
        self.request = request
        self.options = options
        self.conventions = Conventions(
            options=options,
            agreed_decimal_mark=lambda: self._agreed_decimal_mark,
            separator=table.separator,
            assume=table.assume,
        )
        self.answers: list[Answer] = []
        self._surveys: dict[str, Survey] = {}
        self._types_by_file: dict[str, dict[int, ColumnType]] = {}
        self._sampled_marks: dict[int, DecimalMark | None] = {}
        self._kept = list(table.chunks(request)) if table.fits_in_memory else []

    def chunks(self) -> Iterable[Chunk]:
        return self._kept or self.table.chunks(self.request)

    def first_chunk(self) -> Chunk:
        return self._kept[0] if self._kept else self.table.first_chunk(self.request)

    def map(self, measure: Callable[[Chunk], T]) -> Iterator[T]:
        """The measure of each chunk, in order."""
        if not self._kept:
            return self.table.map(self.request, measure, self.options)
        if len(self._kept) == 1:  # not worth starting a thread
            return iter([measure(self._kept[0])])
        return threaded_unless_brief(measure, self._kept, self.options.threads)

    def reduce(self, measure: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        """The measure of the whole table, merged from those of its chunks in a fixed order.

        A measure should be a frozen dataclass: then it can travel to a worker, and it compares
        equal to one that was taken ahead of need.
        """
        for answer in self.answers:
            if answer.measure == measure:
                return answer.result
        with self.blas_threads():
            if self._kept:
                return reduce(merge, self.map(measure))
            return self.table.reduce(self.request, measure, merge, self.options)

    def blas_threads(self) -> AbstractContextManager[None]:
        """Limit BLAS during a pass, since its idle threads spin on the cores that read rows."""
        if not self._kept:
            return single_threaded_blas()
        if len(self._kept) == 1:
            return nullcontext()
        return blas_threads(self.table.rows, len(self.request.columns))

    # Deciding how to read the columns: first `evidence`, then `decide`, and last `reader`.

    def evidence(
        self, columns: Iterable[str], keys: frozenset[str] = frozenset()
    ) -> dict[str, Evidence]:
        """What the cells of each of these columns could be, over the whole table.

        Those that serve only as `keys` are labels whatever they hold, so a glance is enough.
        """
        surveyor = Surveyor(columns=tuple(columns), na=self.options.na, keys=keys)
        surveys = self._surveys_by(surveyor)
        # What a chunk made of its own cells may not hold for the column: then look again.
        altered = {name for name, survey in surveys.items() if survey.lost_spellings()}
        altered -= self.request.as_text
        if altered:
            self._read_as_written(altered)
        with_units = frozenset(name for name, survey in surveys.items() if survey.missed_a_unit())
        if again := tuple(name for name in surveys if name in altered or name in with_units):
            surveyor = replace(surveyor, columns=again, with_units=with_units)
            surveys = surveys | self.reduce(surveyor, merge_by_key)
        self._surveys |= surveys
        return {name: survey.whole for name, survey in surveys.items()}

    def decide(
        self, kind: Kind, name: str, trained: ColumnType | None = None, *, quietly: bool = False
    ) -> ColumnType:
        """How to read a column as this kind: of several files, in the first that has any value.

        `trained` is how the model's own data was read. `quietly` leaves the table's note alone.
        """
        conventions = self.conventions
        if quietly:
            conventions = replace(conventions, assume=lambda _: None)
        survey = self._surveys.get(name)
        if survey is None:  # a column of labels needs no evidence
            return decide(kind, name, Evidence(), conventions, trained)
        survey.check_one_meaning(name)
        if len(survey.by_file) > 1:
            dialects = Dialects(self.table.files(), conventions, self._sampled_marks)
            if by_file := dialects.column_types(kind, name, survey.by_file, trained):
                self._types_by_file[name] = by_file
                return by_file[min(by_file)]
        return decide(kind, name, survey.whole, conventions, trained)

    def reader(
        self, column_types: dict[str, ColumnType], spellings: dict[str, str] | None = None
    ) -> Reader:
        """A reader of columns whose types are decided. `spellings` has the table's own names."""
        spellings = spellings or {name: name for name in column_types}
        exceptions = {
            (name, file): own
            for name, usual in column_types.items()
            for file, own in self._types_by_file.get(spellings[name], {}).items()
            if own != usual
        }
        return Reader(
            column_types=column_types,
            spellings=spellings,
            na=self.options.na,
            exceptions=exceptions,
        )

    def _surveys_by(self, surveyor: Surveyor) -> dict[str, Survey]:
        """A frame's plain numbers are known by their type, so they need no look at each chunk."""
        if len(self._kept) > 1:
            cells = self._kept[0].columns
            plain = tuple(name for name in surveyor.columns if is_plain(cells[name]))
            if whole := self.table.at_once(self.request._replace(columns=plain)):
                surveys = replace(surveyor, columns=plain)(whole)
                if others := tuple(name for name in surveyor.columns if name not in surveys):
                    by_chunk = self.reduce(replace(surveyor, columns=others), merge_by_key)
                    surveys |= by_chunk
                return {name: surveys[name] for name in surveyor.columns}
        return self.reduce(surveyor, merge_by_key)

    def _read_as_written(self, columns: set[str]) -> None:
        """From now on, keep the spelling of these columns' cells."""
        self.request = self.request._replace(as_text=self.request.as_text | columns)
        self.answers = []
        if self._kept:
            self._kept = list(self.table.chunks(self.request))

    @cached_property
    def _agreed_decimal_mark(self) -> DecimalMark | None:
        return agreed_decimal_mark(self.table.sample(), self.options.na)
