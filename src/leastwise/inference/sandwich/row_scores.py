"""Each row's scores and leverage, ready to be summed by any groups."""

from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.inference.sandwich.keyed_sums import Groups, column_sums
from leastwise.inference.sandwich.meat import ScoredRows


class RowScores:
    def __init__(self, rows: ScoredRows, *, compiled: bool) -> None:
        self.whitened = rows.whitened
        self.weights = None if rows.block.weights is None else rows.precisions * rows.frequencies
        self.sizes = rows.psi if self.weights is None else rows.psi * self.weights
        self.compiled = compiled

    def summed(self, groups: Groups) -> Floats:
        """A row for each group: its scores, and last its leverage."""
        if not self.compiled:
            return column_sums(groups, self._columns)
        from leastwise.core.kernels.compiling import read_only
        from leastwise.core.kernels.scores import add_scores

        sums = np.zeros((len(groups.ids), self.whitened.shape[1] + 1))
        codes = read_only(groups.codes, np.int64).view(np.uint64)
        weights = None if self.weights is None else read_only(self.weights, np.float64)
        add_scores(sums, codes, self.whitened, read_only(self.sizes, np.float64), weights)
        return sums

    @cached_property
    def _columns(self) -> list[Floats]:
        leverages = np.einsum("ij,ij->i", self.whitened, self.whitened)
        if self.weights is not None:
            leverages *= self.weights
        return [*(self.whitened.T * self.sizes), leverages]
