"""Several formulas as training data, with their moments summed once for them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from leastwise.core.column_moments import ColumnMoments
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import with_enough_precision
from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import looks_back
from leastwise.design.opening import open_and_specify_each
from leastwise.design.sample import draw_sample
from leastwise.design.shared_rows import UnionDataset
from leastwise.findings import Finding
from leastwise.fitting.data.table import Anticipate, TableData
from leastwise.options import DataOptions
from leastwise.support.frames import TableSource
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan

T = TypeVar("T")


class SharedData(NamedTuple):
    members: list[TableData]  # one for each formula
    rows_given_up: list[int]  # by each, to use the same rows as the others
    findings: list[Finding]  # what was done to the data


def read_shared(
    source: TableSource,
    formulas: Sequence[str],
    options: DataOptions,
    anticipate: Anticipate,
) -> SharedData:
    """As `TableData.read`, for several formulas on the rows that they can all use."""
    scan, specifications = open_and_specify_each(source, formulas, options)
    absorbs = any(one.formula.absorbed for one in specifications)
    if absorbs:
        from leastwise.fitting.data.absorbed import check_method

        check_method(options)

    def first_passes(first_chunk: Scan) -> None:
        union = UnionDataset(first_chunk, specifications, options)
        members = _members(_UnionData(union), union.members)
        union.rows_given_up()
        if union.is_foretold_by_one_chunk:
            for data in members:
                draw_sample(data.dataset.sources[:1], data.encoder.encoding)
                anticipate(data)

    if not (absorbs or any(looks_back(one.derived) for one in specifications)):
        fuse_passes(scan, first_passes)
    union = UnionDataset(scan, specifications, options)
    whole = _UnionData(union)
    return SharedData(
        members=_members(whole, union.members),
        rows_given_up=union.rows_given_up(),
        findings=whole.findings(),
    )


def _members(union: "_UnionData", datasets: Sequence[Dataset]) -> list[TableData]:
    return [_MemberData(dataset, union) for dataset in datasets]


class _UnionData(TableData):
    """Every formula's terms together. It keeps its moments from one formula to the next."""

    def with_enough_precision(self, use: Callable[[Sequence[ColumnMoments]], T]) -> T:
        def keep_and_use(folds: list[DenseMoments]) -> T:
            self._summed_ahead = folds
            return use(folds)

        plan = self._first_pass()
        if self._summed_ahead:
            plan = replace(plan, precise=tuple(self._summed_ahead[0].precise.tolist()))
        return with_enough_precision(self.rows, keep_and_use, plan, self._summed_ahead)


class _MemberData(TableData):
    """One formula. It sums its own moments only if the union's lack some column of them."""

    def __init__(self, dataset: Dataset, union: _UnionData) -> None:
        super().__init__(dataset)
        self._union = union

    def with_enough_precision(self, use: Callable[[Sequence[ColumnMoments]], T]) -> T:
        whole = self._union.encoder.encoding
        columns = self.encoder.encoding.with_instruments.columns_within(whole)
        if columns is None or self.dataset.absorption or self._union.dataset.keeps_rows(whole):
            return super().with_enough_precision(use)

        def select_and_use(folds: Sequence[ColumnMoments]) -> T:
            selected = [fold.select(columns) for fold in folds]
            self.folds = self._without_instruments(selected)
            return use(selected)

        return self._union.with_enough_precision(select_and_use)
