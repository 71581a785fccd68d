"""The R² of many fits over the held-out sides of some splits."""

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import is_constant


class SplitRSquared:
    """The mean of the splits' R², as in scikit-learn, wherever that can tell fits apart.

    It cannot if a split holds out a single row, or if a target is constant within every split. The
    score is then one R² of all the held-out rows together, which ranks fits by their squared error.
    """

    def __init__(self, whole: ColumnMoments, features: int, fits: int) -> None:
        self._targets = slice(features, None)
        self._means = rounded(whole.mean)[self._targets]
        self._is_constant = is_constant(whole)[self._targets]
        count = len(self._means)
        self._splits = 0
        self._scores = np.zeros((count, fits))
        self._errors = np.zeros((count, fits))
        self._squares = np.zeros(count)  # about the mean of all the rows
        self._varies_in_a_split = np.zeros(count, bool)
        self._has_lone_row = False

    def add(self, held: ColumnMoments, errors: Floats) -> None:
        """Take in one split's sums of squared errors, targets × fits."""
        squares = held.sums_of_squares[self._targets]
        constant = is_constant(held)[self._targets]
        gaps = rounded(held.mean)[self._targets] - self._means
        self._splits += 1
        self._scores += _r_squared(errors, squares, constant)
        self._errors += errors
        self._squares += squares + held.total_weight * gaps**2
        self._varies_in_a_split |= ~constant
        self._has_lone_row |= held.rows < 2

    def scores(self) -> Floats:
        """Each fit's score, averaged over the targets."""
        pooled = _r_squared(self._errors, self._squares, self._is_constant | (self._squares == 0))
        is_pooled = self._has_lone_row | ~self._varies_in_a_split
        return np.where(is_pooled[:, None], pooled, self._scores / self._splits).mean(axis=0)


def _r_squared(errors: Floats, squares: Floats, constant: Mask) -> Floats:
    """Where a target does not vary, scikit-learn scores 1 for no error and otherwise 0."""
    scores = 1 - errors / np.where(constant, 1.0, squares)[:, None]
    return np.where(constant[:, None], errors == 0, scores)
