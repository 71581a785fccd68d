"""The condition of --where on one table: how its columns are read, and which rows meet it."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.constants import (
    as_level,
    check_types,
    computed_columns,
    constants_of,
    matched_columns,
)
from leastwise.design.derived.definitions import Definitions, DerivedColumns, stored_columns
from leastwise.design.factor_values import ChunkValues
from leastwise.design.levels import no_such_level
from leastwise.design.terms import Factor
from leastwise.errors import DataError, OptionError
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType, likely_kind
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.labels import are_padded_codes
from leastwise.tables.cells.text import MISSING_NAME, level_key
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk

LEVELS_REMEMBERED = 2_000  # of a column, to suggest one from; ids can be as many as the rows


class Level(NamedTuple):
    column: str
    name: str


class ConditionCounts(NamedTuple):
    """What a condition makes of some rows."""

    rows: int
    kept: dict[int, int]  # by the position of each chunk's first row
    undecided: int  # the rows for which it is missing
    absent: list[Level]  # the levels that it names and that no row has
    levels: dict[str, list[str]]  # some that the rows do have, for each column with an absent one

    def merge(self, later: "ConditionCounts") -> "ConditionCounts":
        still_absent = set(later.absent)
        absent = [level for level in self.absent if level in still_absent]
        levels = {}
        for column in {level.column for level in absent}:
            names = dict.fromkeys([*self.levels[column], *later.levels[column]])
            levels[column] = list(islice(names, LEVELS_REMEMBERED))
        return ConditionCounts(
            rows=self.rows + later.rows,
            kept=self.kept | later.kept,
            undecided=self.undecided + later.undecided,
            absent=absent,
            levels=levels,
        )

    def refuse_absent_levels(self) -> None:
        """A level that no row has is far more often a slip than a way to say "never"."""
        if self.absent:
            column, name = self.absent[0]
            raise no_such_level(column, name, self.levels[column])


@dataclass(frozen=True, slots=True)
class Condition:
    """An expression that is 1 in the rows to keep, 0 in the others, and NaN where it is missing.

    Called on a chunk, it counts the rows that meet it.
    """

    factor: Factor
    reader: Reader
    case_sensitive: bool

    def holds(self, chunk: Chunk) -> Mask:
        return self._values(chunk) == 1

    def __call__(self, chunk: Chunk) -> ConditionCounts:
        values = self._values(chunk)
        if not self.factor.is_condition:
            self._refuse_other_than_truths(values, chunk)
        absent = []
        levels = {}
        for column, asked in self._named_levels().items():
            names = [
                name for name in self.reader.levels(chunk, column).names if name != MISSING_NAME
            ]
            keys = {level_key(name, self.case_sensitive) for name in names}
            lacking = [name for name in asked if level_key(name, self.case_sensitive) not in keys]
            absent += [Level(column=column, name=name) for name in lacking]
            levels[column] = names[:LEVELS_REMEMBERED]
        kept = int(np.count_nonzero(values == 1))
        return ConditionCounts(
            rows=chunk.count,
            kept={chunk.first: kept} if kept else {},  # an empty chunk starts where the next does
            undecided=int(np.count_nonzero(np.isnan(values))),
            absent=absent,
            levels=levels,
        )

    def _values(self, chunk: Chunk) -> Floats:
        values = ChunkValues(chunk, self.reader, case_sensitive=self.case_sensitive)
        return values.factor(self.factor)

    def _named_levels(self) -> dict[str, list[str]]:
        named: dict[str, list[str]] = {}
        for column, step in matched_columns(self.factor):
            if self.reader.is_category(column) and constants_of(step):
                named.setdefault(column, []).extend(map(as_level, constants_of(step)))
        return named

    def _refuse_other_than_truths(self, values: Floats, chunk: Chunk) -> None:
        """A column of true and false is a condition as it stands."""
        is_other = (values != 0) & (values != 1) & ~np.isnan(values)
        if is_other.any():
            row = int(is_other.argmax())
            written = self.factor.expression(in_formula=True)
            raise OptionError(
                f"--where needs a condition, but {quoted(written)} is {values[row]:g} at "
                f"{self.reader.place(chunk, row, self.factor.column)}. "
                f"Compare it with something, as in {quoted(f'{written} > 0')}."
            )


def read_condition(
    scan: Scan, factor: Factor, derived: Definitions, trained: tuple[ColumnType, ...] | None = None
) -> Condition:
    """Decide how its columns are read. `trained` is how the training table's were, in order."""
    reader = expression_reader(scan, factor, derived, trained)
    if not factor.steps and reader.is_category(factor.column):
        example = f"{factor.name(in_formula=True)} == 'yes'"
        raise OptionError(
            f"--where needs a condition, but {quoted(factor.column)} is a category. "
            f"Compare it with a level, as in {quoted(example)}."
        )
    return Condition(factor=factor, reader=reader, case_sensitive=scan.options.case_sensitive)


def expression_reader(
    scan: Scan, factor: Factor, derived: Definitions, trained: tuple[ColumnType, ...] | None = None
) -> Reader:
    """A reader of the columns of an expression that is no part of the model."""
    columns = stored_columns(factor.columns, derived)
    evidence = scan.evidence(columns)
    if trained is None:
        column_types = {name: _column_type(scan, name, evidence[name], factor) for name in columns}
    else:
        column_types = {
            name: scan.decide(like.kind, name, like)
            for name, like in zip(columns, trained, strict=True)
        }
    reader = scan.reader(column_types)
    if derived:
        from leastwise.design.derived.reader import deriving

        case_sensitive = scan.options.case_sensitive
        reader = deriving(reader, DerivedColumns(derived, case_sensitive=case_sensitive))
    check_types(factor, reader.column_types)
    return reader


def _column_type(scan: Scan, name: str, evidence: Evidence, factor: Factor) -> ColumnType:
    """As most of its cells are. If some are not, a column that is only matched holds labels."""
    is_computed = name in computed_columns(factor) or not factor.steps
    kind = likely_kind(evidence)
    if kind == "category" and is_computed and are_padded_codes(evidence):
        kind = "number"
    try:
        return scan.decide(kind, name)
    except DataError:
        if is_computed or kind == "date":
            raise
        return scan.decide("category", name)
