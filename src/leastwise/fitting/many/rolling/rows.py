"""Every row of a table as numbers, usable or not, in the table's own order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.design.dataset import Dataset
from leastwise.design.factor_values import ChunkValues
from leastwise.design.model_matrix import Design
from leastwise.design.row_filter import RowFilter
from leastwise.design.rows import encode_rows
from leastwise.fitting.many.baselines import filled_columns
from leastwise.fitting.many.rolling.order import Order
from leastwise.tables.table import Chunk


class NumericRows(NamedTuple):
    """An entry for each row. One that cannot be used has NaN for its target."""

    features: Floats  # the columns that have a coefficient; NaN if the row can have no forecast
    targets: Floats
    weights: Floats | None
    is_at_baseline: Mask  # whether it is usable, and fills each of the baselines' columns
    precision: Floats  # the relative rounding of each feature, and last of the target

    @property
    def is_usable(self) -> Mask:
        return ~np.isnan(self.targets)

    def sorted(self, order: Order) -> "NumericRows":
        return self._replace(
            features=order.sorted(self.features),
            targets=order.sorted(self.targets),
            weights=None if self.weights is None else order.sorted(self.weights),
            is_at_baseline=order.sorted(self.is_at_baseline),
        )


def read_rows(
    dataset: Dataset, design: Design, baselines: tuple[int, ...], count: int
) -> NumericRows:
    """Of a table with so many rows. `baselines` are columns of the model matrix."""
    scan, row_filter = dataset.sources[0]
    width = len(design.matrix_columns)
    rows = NumericRows(
        features=np.empty((count, width), order="F"),
        targets=np.empty(count),
        weights=None if row_filter.weights is None else np.zeros(count),
        is_at_baseline=np.zeros((count, len(baselines)), bool),
        precision=np.zeros(width + 1),
    )
    filler = _Filler(rows=rows, design=design, row_filter=row_filter, baselines=baselines)
    precision = np.max(list(scan.map(filler)), axis=0)
    return rows._replace(precision=precision[[*design.matrix_columns, -1]])


@dataclass(frozen=True, slots=True)
class _Filler:
    """Writes a chunk's own part of the rows, and gives the precision of its model matrix."""

    rows: NumericRows
    design: Design
    row_filter: RowFilter
    baselines: tuple[int, ...]

    def __call__(self, chunk: Chunk) -> Floats:
        filtered = self.row_filter(chunk)
        block = encode_rows(chunk, self.design.encoding, self.row_filter, filtered)
        usable: slice | Integers = slice(chunk.first, chunk.first + chunk.count)
        if filtered.rows is not None:
            self.rows.features[usable] = np.nan
            self.rows.targets[usable] = np.nan
            self._fill_unusable(chunk, filtered.rows)
            usable = chunk.first + filtered.rows
        self.rows.features[usable] = self._features(block)
        self.rows.targets[usable] = block.targets[:, 0]
        if self.rows.weights is not None:
            self.rows.weights[usable] = block.weights
        if self.baselines:
            count = len(block)
            filled = filled_columns(block, np.arange(count), self.baselines, count)
            self.rows.is_at_baseline[usable] = filled
        return block.column_precision()

    def _fill_unusable(self, chunk: Chunk, usable: Integers) -> None:
        """A row that lacks only its target, or its weight, can still be forecast."""
        encoding = self.design.encoding
        reader = self.row_filter.reader
        can_forecast = np.ones(chunk.count, bool)
        can_forecast[usable] = False
        values = ChunkValues(chunk, reader, case_sensitive=encoding.case_sensitive)
        for term in encoding.terms:
            for factor in encoding.numeric_factors(term):
                is_finite = np.isfinite(values.factor(factor))
                can_forecast &= is_finite if is_finite.ndim == 1 else is_finite.all(axis=1)
        others = np.flatnonzero(can_forecast)
        block = encoding.encode(chunk, reader, others, with_target=False)
        is_known = ~block.uses(self.design.is_unseen)
        self.rows.features[chunk.first + others[is_known]] = self._features(block)[is_known]

    def _features(self, block: Block) -> Floats:
        columns = list(self.design.matrix_columns)
        every_column = block.features()
        is_all = columns == list(range(every_column.shape[1]))
        return every_column if is_all else every_column[:, columns]
