"""The rows that are averaged over: those of a new table, or else the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from leastwise.design.dataset import Dataset
from leastwise.design.points import PointReader, Points
from leastwise.design.row_filter import Source
from leastwise.design.terms import Factor
from leastwise.errors import DataError, LeastwiseError, OptionError
from leastwise.parallel.dask_tasks import connected
from leastwise.postfit.effects.choices import every_level, matching_name, settings_of
from leastwise.postfit.effects.expressions import GroupExpression, looks_like_expression
from leastwise.postfit.effects.groups import Divider, Group, Grouping, Groups, labels_of
from leastwise.postfit.new_rows import open_to_average
from leastwise.results import Result
from leastwise.support.frames import TableSource
from leastwise.support.wording import joined, quoted
from leastwise.tables.cells.column_types import likely_kind
from leastwise.tables.scan import Mergeable, Scan
from leastwise.tables.table import Chunk, Table

T = TypeVar("T", bound=Mergeable)
GroupMeasure = Callable[[Points, Groups], list[T]]  # gives a summary of each group


@dataclass(frozen=True)
class Population:
    """Summarises its rows by group. A loaded model with no `data` has only its levels."""

    result: Result
    dataset: Dataset | None  # None once the training rows are gone
    data: TableSource | None = None

    @property
    def has_rows(self) -> bool:
        return self.data is not None or self.dataset is not None

    @property
    def is_training(self) -> bool:
        return self.dataset is not None and self.data is None

    @property
    def given_kind(self) -> str | None:
        """The library whose frame `data` is, if there is any."""
        return None if self.data is None else self._table.frame_kind

    def find(self, name: str) -> str:
        """The spelling of one of the model's variables, or of any column. Else an expression."""
        if self.has_rows and name in self._table.names:
            _, row_filter = self._source
            stored = row_filter.reader.spellings
            return next((own for own, spelling in stored.items() if spelling == name), name)
        if found := matching_name(name, self.result.encoding.variables):
            return found
        if not self.has_rows:
            raise _needs_rows(f"The groups of {quoted(name)} are in the rows")
        try:
            return self._table.find(name)
        except LeastwiseError:
            if looks_like_expression(name):
                return name
            raise

    def summarise(
        self,
        measure: GroupMeasure[T],
        variables: Sequence[str],
        by: Sequence[str] = (),
        most_groups: int = 1,
    ) -> dict[Group, T]:
        """Each group's summary of these variables, in order. It takes one pass, or none."""
        if not (variables or by) or not self.has_rows:
            return self._without_rows(measure, variables, by, most_groups)
        encoding = self.result.encoding
        scan, row_filter = self._source
        with connected(scan.options.scheduler, scan.options.threads):
            scan, dividers = self._scan_with(by)
            of_chunk = _ChunkMeasure(
                points=PointReader(encoding, row_filter, self._folds, tuple(variables)),
                grouping=Grouping(encoding=encoding, dividers=dividers, most_groups=most_groups),
                measure=measure,
            )
            summaries = scan.reduce(of_chunk, of_chunk.merge)
        if not summaries:
            raise DataError(f"No row of {scan.table.label} has every value that the model needs.")
        return {group: summaries[group] for group in sorted(summaries)}

    def _without_rows(
        self, measure: GroupMeasure[T], variables: Sequence[str], by: Sequence[str], most: int
    ) -> dict[Group, T]:
        """One point stands for each group, if its levels settle every variable."""
        design = self.result.design
        if numbers := [quoted(name) for name in by if name not in design.encoding.levels]:
            raise _needs_rows(f"The groups of {joined(numbers)} are in the rows")
        if unsettled := [quoted(name) for name in variables if name not in by]:
            raise _needs_rows(f"This depends on the values of {joined(unsettled)} in the rows")
        cells = settings_of(design, {name: every_level(design, name) for name in by})
        if len(cells) > most:
            raise OptionError(f"There are more than {most:,} groups, which is the limit here.")
        values = {name: np.array([cell[name] for cell in cells]) for name in variables}
        names = [labels_of(design, cell) for cell in cells]
        points = Points(values, np.ones(len(cells)))
        summaries = measure(points, Groups(names=names, codes=np.arange(len(cells))))
        return dict(zip(names, summaries, strict=True))

    @cached_property
    def _source(self) -> Source:
        if self.data is not None:
            weights = self.result.summary.weights_column
            return open_to_average(self.result.design, self.data, weights)
        assert self.dataset
        return self.dataset.sources[0]

    @property
    def _table(self) -> Table:
        return self._source.scan.table

    @property
    def _folds(self) -> tuple[bool, ...]:
        """Which folds count. A new table has just one."""
        return self.dataset.is_training if self.dataset and self.is_training else (True,)

    def _scan_with(self, by: Sequence[str]) -> tuple[Scan, dict[str, Divider]]:
        """A scan that has what these columns and expressions need too, and how each is read."""
        scan, row_filter = self._source
        dividers = {name: Divider(Factor(name), row_filter.reader) for name in by}
        others = [name for name in by if name not in row_filter.reader.column_types]
        if self.dataset and self.is_training:
            self.dataset.check_unchanged(reopens=bool(others))
        if not others:
            return scan, dividers
        stored = [name for name in others if name in scan.table.names]
        expressions = {
            text: GroupExpression.parse(text, scan.table) for text in others if text not in stored
        }
        in_expressions = [name for each in expressions.values() for name in each.columns]
        columns = tuple(dict.fromkeys([*scan.request.columns, *stored, *in_expressions]))
        wider = Scan(scan.table, scan.request._replace(columns=columns), scan.options)
        column_types = {
            name: wider.decide(likely_kind(evidence), name, quietly=True)
            for name, evidence in wider.evidence(stored).items()
        }
        dividers |= {name: Divider(Factor(name), wider.reader(column_types)) for name in stored}
        dividers |= {text: each.divider(wider) for text, each in expressions.items()}
        return wider, dividers


@dataclass(frozen=True, slots=True)
class _ChunkMeasure(Generic[T]):
    """A measure of grouped points, as a measure of chunks."""

    points: PointReader
    grouping: Grouping
    measure: GroupMeasure[T]

    def __call__(self, chunk: Chunk) -> dict[Group, T]:
        points, rows = self.points(chunk)
        if not len(points):
            return {}
        groups = self.grouping(chunk, rows)
        return dict(zip(groups.names, self.measure(points, groups), strict=True))

    def merge(self, first: dict[Group, T], second: dict[Group, T]) -> dict[Group, T]:
        merged = dict(first)
        for group, summary in second.items():
            merged[group] = first[group].merge(summary) if group in first else summary
        self.grouping.check_count(len(merged))
        return merged


def _needs_rows(reason: str) -> OptionError:
    return OptionError(f"{reason}, which this model does not hold. Give a table as data=.")
