"""Several formulas on one table, with the same rows in the same folds.

The rows are chosen for the union of the formulas' terms. Each formula then has a dataset of its
own, which follows that choice.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.dataset import Dataset
from leastwise.design.reading import deriving_only
from leastwise.design.row_filter import FilteredRows, RowFilter, Source
from leastwise.design.specification import Specification, union_of
from leastwise.design.training_summary import TrainingSummary
from leastwise.errors import DataError, OptionError
from leastwise.options import DataOptions
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.design.absorbed.panel import Panel


class UnionDataset(Dataset):
    """The rows that every one of the formulas can use."""

    def __init__(self, scan: Scan, asked: Sequence[Specification], options: DataOptions) -> None:
        self._summaries: dict[tuple[bool, ...], TrainingSummary] = {}
        super().__init__(scan, union_of(asked), options)
        if self.formula.absorbed:  # a singleton of any formula is dropped for them all
            self.sources = self.among(self._panel_of(self.sources[0])).sources
            self.formula = replace(self.formula, absorbed=())
        self.members = [MemberDataset(self, one) for one in asked]

    def rows_given_up(self) -> list[int]:
        """For each formula, how many more rows it could have used alone."""
        scan, row_filter = self.sources[0]
        row_filter = row_filter.with_new_levels()
        roles = self.specification.roles.columns
        own_filters = []
        for member in self.members:
            needed = {*member.required_columns(), *roles}
            required = tuple(column for column in row_filter.required if column in needed)
            reader = deriving_only(row_filter.reader, member.derived)
            keys = member.formula.absorbed
            own = replace(row_filter, reader=reader, required=required, absorbed=keys, panel=None)
            if keys:
                own = replace(own, panel=self._panel_of(Source(scan, own)))
            own_filters.append(own)
        return scan.reduce(_RowsGivenUp(row_filter, tuple(own_filters)), operator.add).tolist()

    def _panel_of(self, source: Source) -> "Panel":
        from leastwise.design.absorbed.panel import find_panel

        return find_panel(source, self.is_training, self.by_frequency)

    def summarise(self, trainings: list[tuple[bool, ...]]) -> list[TrainingSummary]:
        """Measured once, for all the formulas."""
        if new := [training for training in trainings if training not in self._summaries]:
            self._summaries.update(zip(new, super().summarise(new), strict=True))
        return [self._summaries[training] for training in trainings]


class MemberDataset(Dataset):
    """One formula's view of the union's rows."""

    def __init__(self, union: UnionDataset, asked: Specification) -> None:
        """It reads nothing, since the union has settled the table, its folds and its copies."""
        self._union = union
        self.scan = union.scan
        self.reader = union.reader
        self.options = union.options
        self.splitter = union.splitter
        self.imputes = union.imputes
        self.sources = union.sources
        self.copies = union.copies
        self.selection_findings = union.selection_findings
        self._stamps = union._stamps

        usable = set(union.formula.terms)
        terms = [term for term in asked.formula.terms if term in usable]
        self.formula = replace(asked.formula, terms=terms)
        self.specification = replace(asked, formula=self.formula)
        self.derived = union.derived.only(self.formula.columns)

        for column, kind in asked.target_kinds.items():
            if kind == "number" and union.reader.is_category(column):
                raise DataError(f"{quoted(column)} is a category, so it cannot be a target.")

        # A column is a number in the union if any formula takes it as one, as in x against C(x).
        self._own_types = {
            column: ColumnType("category")
            for column in self.specification.features
            if column in self.formula.categories and not union.reader.is_category(column)
        }
        if shared := sorted(self._own_types.keys() & self.derived.sources.keys()):
            raise OptionError(
                f"{quoted(shared[0])} is a number in one formula, so another cannot derive a "
                "column from it as a category. Write factor() in place of C()."
            )
        if self._own_types or self.formula.absorbed:
            self.sources = [self._with_own_types(source) for source in union.sources]
            self.reader = self.sources[0].row_filter.reader
        self.numeric = tuple(
            name for name in self.specification.features if not self.reader.is_category(name)
        )

    def _with_own_types(self, source: Source) -> Source:
        leader = source.row_filter
        reader = replace(leader.reader, column_types=leader.reader.column_types | self._own_types)
        settings = {entry.name: getattr(leader, entry.name) for entry in fields(leader)}
        follower = _Follower(**settings, leader=leader)
        return Source(source.scan, replace(follower, reader=reader, absorbed=self.formula.absorbed))

    def summarise(self, trainings: list[tuple[bool, ...]]) -> list[TrainingSummary]:
        if self._own_types:
            return super().summarise(trainings)
        return self._union.summarise(trainings)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Follower(RowFilter):
    """Has a reader of its own, but takes the rows that another filter chooses."""

    leader: RowFilter

    def __call__(self, chunk: Chunk) -> FilteredRows:
        return self.leader(chunk)

    def with_new_levels(self) -> RowFilter:
        return replace(self, leader=self.leader.with_new_levels())


@dataclass(frozen=True, slots=True)
class _RowsGivenUp:
    """Counts the rows of a chunk that each formula's own filter keeps, but the shared one drops."""

    shared: RowFilter
    own: tuple[RowFilter, ...]

    def __call__(self, chunk: Chunk) -> Integers:
        used = len(self.shared(chunk).folds)
        if used == chunk.count:
            return np.zeros(len(self.own), np.int64)
        return np.array([len(row_filter(chunk).folds) - used for row_filter in self.own])
