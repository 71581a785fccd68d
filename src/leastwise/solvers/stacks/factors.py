"""What the elimination leaves of each small fit: enough to predict, and to say how surely."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers


class Factors(NamedTuple):
    """An entry, or a row, for each fit. Those of a fit that has no estimates mean nothing.

    Feature k's remainder in a row x is Σ multiple[k, j] · (x[j] − centre[j]) over j ≤ k, where its
    own multiple is 1. Remainders are orthogonal over the fit's rows, and a redundant one is zero.
    """

    intercepts: Floats
    slopes: Floats  # zero for a redundant feature
    weights: Floats  # the rows' total
    centres: Floats  # the features' means, or zero with no intercept
    inverses: Floats  # one over each remainder's sum of squares, or zero if it is redundant
    multiples: Floats  # those below the diagonal, row by row: see `multiples_of`

    def take(self, fits: Integers) -> "Factors":
        return Factors(*(figures[fits] for figures in self))

    def remainders(self, features: Floats) -> Floats:
        """Of a row of features for each fit."""
        centred = features - self.centres
        return centred + self.combined(self.multiples, centred)

    def whitened(self, features: Floats, intercept: bool) -> Floats:
        """A row for each fit, in units in which its squared length is xᵀ(XᵀWX)⁻¹x."""
        of_slopes = self.remainders(features) * np.sqrt(self.inverses)
        if not intercept:
            return of_slopes
        return np.column_stack([1 / np.sqrt(self.weights), of_slopes])

    def influences(self, features: Floats, intercept: bool) -> Floats:
        """(XᵀWX)⁻¹x, of a row for each fit, with any intercept's first."""
        scaled = self.remainders(features) * self.inverses
        on_slopes = scaled.copy()
        for k in range(1, scaled.shape[1]):
            on_slopes[:, :k] += self.multiples[:, multiples_of(k)] * scaled[:, k, None]
        if not intercept:
            return on_slopes
        on_intercept = 1 / self.weights - np.einsum("ij,ij->i", self.centres, on_slopes)
        return np.column_stack([on_intercept, on_slopes])

    @staticmethod
    def combined(multiples: Floats, values: Floats) -> Floats:
        """For each feature, the sum of its multiples of the earlier features' values."""
        sums = np.zeros_like(values)
        for k in range(1, values.shape[1]):
            sums[:, k] = np.einsum("ij,ij->i", multiples[:, multiples_of(k)], values[:, :k])
        return sums


def multiples_of(feature: int) -> slice:
    """Where a feature's multiples of the earlier ones lie. It starts at the count of theirs."""
    start = feature * (feature - 1) // 2
    return slice(start, start + feature)
