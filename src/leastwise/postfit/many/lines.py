"""Rows that each have the fit of their own group: their fitted values, and how sure those are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.relations import relation_tolerances
from leastwise.core.row_lengths import squared_lengths
from leastwise.fits_result import FitsResult
from leastwise.solvers.stacks.factors import Factors


@dataclass(frozen=True)
class PlacedRows:
    result: FitsResult  # with one fit for each group
    fits: Integers  # each row's, which must have estimates
    features: Floats  # a column for each slope
    precision: Floats  # the relative rounding of each of those

    def fitted(self) -> Floats:
        """From the factors if there are any, since they know the line of a fit with empty terms."""
        factors = self.result.lookup.factors
        if factors is not None:
            intercepts = factors.intercepts[self.fits]
            return intercepts + np.einsum("ij,ij->i", self.features, factors.slopes[self.fits])
        coefficients = self.result.coefficients[self.fits]
        first = int(self.result.design.intercept)
        from_slopes = np.einsum("ij,ij->i", self.features, coefficients[:, first:])
        return from_slopes + coefficients[:, 0] if first else from_slopes

    def check_relations(self) -> tuple[Mask, Mask]:
        """The rows that break a relation of their group, and those that a withheld one might."""
        is_broken = np.zeros(len(self.fits), bool)
        is_unchecked = is_broken.copy()
        factors = self.result.lookup.factors
        if factors is None:
            return is_broken, is_unchecked
        rows = np.flatnonzero((factors.inverses[self.fits] == 0).any(axis=1))
        own = factors.take(self.fits[rows])
        features = self.features[rows]
        gaps = np.where(own.inverses == 0, np.abs(own.remainders(features)), 0.0)
        is_broken[rows] = (gaps > self._allowed_gaps(own, features)).any(axis=1)
        is_unchecked[rows] = np.isnan(own.multiples).any(axis=1)
        return is_broken, is_unchecked & ~is_broken

    def _allowed_gaps(self, own: Factors, features: Floats) -> Floats:
        """What rounding may leave of each relation: a share of the sizes that cancel in it."""
        inverse_variances = own.inverses * own.weights[:, None]
        is_known = inverse_variances > 0
        deviations = np.where(is_known, inverse_variances, np.inf) ** -0.5
        sizes = np.abs(features) + np.abs(own.centres) + deviations
        precision = np.maximum(self.precision, self.result.lookup.input_precision)
        roundings = sizes * relation_tolerances(precision)
        return roundings + own.combined(np.abs(own.multiples), roundings)

    def leverages(self) -> Floats:
        """xᵀ(XᵀWX)⁻¹x, or NaN where a saved file withholds it."""
        whitened = self._factors.whitened(self.features, self.result.design.intercept)
        return squared_lengths(whitened)

    def typical_weights(self) -> Floats:
        """The mean precision weight in each row's group."""
        if self.result.design.weights is None:
            return np.ones(len(self.fits))
        return self._factors.weights / self.result.rows[self.fits]

    @cached_property
    def _factors(self) -> Factors:
        assert self.result.lookup.factors is not None
        return self.result.lookup.factors.take(self.fits)
