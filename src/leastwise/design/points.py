"""Rows as the values of a model's variables, at which its effects are worked out."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.encoder import Encoding
from leastwise.design.factor_values import FactorValues
from leastwise.design.row_filter import RowFilter, training_rows
from leastwise.design.terms import Factor
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True)
class Points:
    """Some rows as the values of their variables: numbers, or the codes of levels."""

    values: dict[str, Floats]
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Integers | slice) -> "Points":
        return Points({name: each[rows] for name, each in self.values.items()}, self.weights[rows])

    def setting(self, variable: str, values: Floats | float) -> "Points":
        """The same rows, with one variable given other values."""
        changed = np.broadcast_to(values, len(self))
        return replace(self, values=self.values | {variable: changed})


@dataclass(frozen=True, slots=True)
class PointReader:
    """Gives a chunk's training rows as points."""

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
