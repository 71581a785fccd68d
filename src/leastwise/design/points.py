"""A chunk's usable rows, as the values of a model's variables."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.derivatives import Points
from leastwise.design.encoder import Encoding
from leastwise.design.factor_values import FactorValues
from leastwise.design.row_filter import RowFilter, training_rows
from leastwise.design.terms import Factor
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True)
class PointReader:
    encoding: Encoding
    row_filter: RowFilter
    training: tuple[bool, ...]  # for each fold, whether its rows count
    variables: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> tuple[Points, Integers | None]:
        """The points, and their places in the chunk, where None means all of them."""
        encoding = self.encoding
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        factors = FactorValues(
            chunk, self.row_filter.reader, rows, encoding.fills, encoding.case_sensitive
        )
        values: dict[str, Floats] = {}
        for variable in self.variables:
            if variable in encoding.levels:
                values[variable] = factors.level_codes(variable, encoding.code)
            else:
                values[variable] = factors.factor(Factor(variable))
        return Points(values, np.ones(factors.count) if weights is None else weights), rows
