"""Estimates that rest on a few rows, such as the effect of a rare level.

A robust or quantile estimate is near normal only because many rows share in it. One that a few rows
decide is as wild as the noise itself, which is not assumed to be normal, so it gets no test.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask

THIN_LEVERAGE = 0.25  # that of a level with four rows
LEAST_SHARE = 0.4  # of that leverage: two such levels share the variance of their difference
DECIDING = 0.5  # of an estimate's variance


class ThinRows(NamedTuple):
    """Rows of high leverage, without which some coefficients could not be estimated at all."""

    bread_root: Floats
    rows: Floats  # whitened by it
    copies: Floats  # how many observations each stands for
    leverage: float  # the least that they have

    def decide(self, directions: Floats) -> Mask:
        """For each row of unit length: whether a few of these rows hold most of its variance."""
        shares = np.square(directions @ self.rows.T)
        return (shares * (shares > LEAST_SHARE * self.leverage)) @ self.copies > DECIDING

    def undecided(self, basis: Floats) -> Floats:
        """Multiples of these orthonormal rows, for all of their span that no few rows decide."""
        projected = self.rows @ basis.T
        is_heavy = np.square(projected).sum(axis=1) > LEAST_SHARE * self.leverage
        shares, vectors = np.linalg.eigh((projected.T * (self.copies * is_heavy)) @ projected)
        return vectors.T[shares <= DECIDING]
