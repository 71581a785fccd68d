"""Parsed restrictions as independent rows: repeats are dropped, and contradictions found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from leastwise.core.arrays import Floats
from leastwise.core.row_lengths import directions, row_lengths
from leastwise.postfit.hypotheses.linear import Linear

DEPENDENT = 1e-12  # of a row's length: if less is left after the others, that is rounding
CONSISTENT = 1e-10  # of the constants that should cancel


class Restrictions(NamedTuple):
    """rows @ [intercept, *slopes] + constants."""

    rows: Floats
    constants: Floats

    @classmethod
    def of(cls, combinations: Sequence[Linear], coefficients: int) -> "Restrictions":
        rows = np.zeros((len(combinations), coefficients))
        for row, combination in zip(rows, combinations, strict=True):
            row[list(combination.multiples)] = list(map(float, combination.multiples.values()))
        return cls(rows, np.array([float(one.constant) for one in combinations]))

    def independent(self) -> "Restrictions | None":
        """The fewest of them that imply the rest, when all are zero. None if they cannot all be."""
        used = self.rows[:, self.rows.any(axis=0)]
        balanced = used / np.abs(used).max(axis=0, initial=0)  # so that units decide nothing
        lengths = row_lengths(balanced)
        if not lengths.any():
            return None if self.constants.any() else Restrictions(self.rows[:0], self.constants[:0])
        triangle, order = linalg.qr(directions(balanced).T, mode="r", pivoting=True)
        rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > DEPENDENT))

        # Each of the rest is made of the chosen rows, so its constant must be made of theirs.
        multiples = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
        multiples[np.abs(multiples) < DEPENDENT] = 0.0
        constants = (self.constants / np.where(lengths > 0, lengths, 1.0))[order]
        gaps = constants[rank:] - constants[:rank] @ multiples
        if (np.abs(gaps) > CONSISTENT * (np.abs(constants[:rank]) @ np.abs(multiples))).any():
            return None
        chosen = np.sort(order[:rank])
        return Restrictions(self.rows[chosen], self.constants[chosen])
