"""The ranges of a matrix's columns, found together, since by rows it is slow to read just one."""

from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats

# NumPy reduces rows quickly only if they are long, so short ones are laid end to end to this many.
_CELLS_AT_ONCE = 1024


class RowMajorRanges:
    """Of a matrix in C order, with at least one row. Nothing is read until a range is asked for."""

    def __init__(self, matrix: Floats, positions: dict[str, int]) -> None:
        self._matrix = matrix
        self.positions = positions

    def of(self, name: str) -> tuple[float, float]:
        """The least and the greatest value of a column. Both are NaN if any value is."""
        lows, highs = self._ranges
        at = self.positions[name]
        return float(lows[at]), float(highs[at])

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        return self._reduced(np.minimum), self._reduced(np.maximum)

    def _reduced(self, extreme: np.ufunc) -> Floats:
        rows, width = self._matrix.shape
        together = min(rows, max(1, _CELLS_AT_ONCE // width))
        whole = rows - rows % together
        partial = extreme.reduce(self._matrix[:whole].reshape(-1, together * width))
        return extreme.reduce(np.vstack([partial.reshape(together, width), self._matrix[whole:]]))
