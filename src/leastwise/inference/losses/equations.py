"""What the equations of every loss but the square provide.

Their own `bread` is that of the columns alone, and `classical` is the textbook's covariance for
even noise. A sandwich needs more, which takes a pass over the rows: the slope of the equations.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import as_matrix
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.losses.fitted_rows import FittedRows, Noise
from leastwise.inference.reliance import Adjustment, Reliance
from leastwise.inference.sandwich.meat import Meat, between_bread

SINGULAR = 1e-10  # of the largest eigenvalue: less is rounding


class Sandwiched(NamedTuple):
    """A loss's equations, as a sandwich needs them."""

    equations: EstimatingEquations
    meat: Floats | None = None  # if it is known without reading the scores
    most_freedom: float | None = None  # if the slope of the equations is known only roughly
    is_singular: bool = False  # whether that slope had to be filled in, in some direction

    def covariance(self, measured: Meat | None, classical: Covariance) -> Covariance:
        """From the meat that was measured, unless it was known."""
        if self.meat is None:
            assert measured
            covariance = measured.covariance(self.equations)
        else:
            covariance = between_bread(self.meat, self.equations)
        covariance = replace(covariance, typical_noise_variance=classical.typical_noise_variance)
        if self.most_freedom is None:
            return covariance
        root = self.equations.bread.root
        reliance = covariance.reliance or Reliance(bread_root=root, lone=as_matrix(root[:0]))
        adjustment = reliance.adjustment or Adjustment(covariance.degrees_of_freedom)
        freedom = min(adjustment.most_freedom, self.most_freedom)
        reliance = reliance._replace(adjustment=adjustment._replace(most_freedom=freedom))
        return replace(covariance, reliance=reliance)


@dataclass(frozen=True, kw_only=True)
class LossEquations(EstimatingEquations, ABC):
    """`residual_sum` is whatever makes `classical` right, where there is one."""

    rows: FittedRows
    obstacle: str | None = None  # why there are no standard errors, as a sentence

    @cached_property
    def classical(self) -> Covariance | None:
        return None if self.obstacle else super().classical

    @property
    @abstractmethod
    def thin_leverage(self) -> float:
        """A level whose rows have this much leverage, or more, has too few of them for a test."""

    @abstractmethod
    def sandwiched(self, kind: str, *, is_automatic: bool) -> Sandwiched:
        """For the textbook's figures of this kind, or else for tests that keep their level."""

    @abstractmethod
    def variance_ratios(self, noise: Noise) -> Floats | None:
        """For each row, how many times the classical variance it calls for. None if it is no guide.

        Weighted by the rows' shares in an estimate, their mean is about the sandwich's variance
        over the classical one.
        """

    def whitened(self, noise: Noise) -> Floats:
        return noise.whitened(self.bread, self.matrix_columns)

    def without_rows(self) -> EstimatingEquations:
        """The same equations, light enough to be sent to wherever a table is read."""
        return EstimatingEquations(
            bread=self.bread,
            matrix_columns=self.matrix_columns,
            psi=self.psi,
            residual_sum=self.residual_sum,
            observations=self.observations,
            by_frequency=self.by_frequency,
        )


class Spectrum(NamedTuple):
    """A symmetric matrix in a bread's whitened coordinates, without any that no column fills."""

    values: Floats
    vectors: Floats  # a column for each value

    @classmethod
    def of(cls, matrix: Floats, bread: Covariance) -> "Spectrum":
        filled = np.flatnonzero(bread.used_directions())
        values, some_vectors = np.linalg.eigh(matrix[np.ix_(filled, filled)])
        vectors = np.zeros((len(matrix), len(filled)))
        vectors[filled] = some_vectors
        return cls(values, vectors)

    def at_least(self, least: float) -> "Spectrum":
        return self._replace(values=np.maximum(self.values, least))

    def power(self, exponent: float) -> Floats:
        return (self.vectors * self.values**exponent) @ self.vectors.T


def rewhitened(bread: Covariance, products: Floats) -> tuple[Covariance, Floats]:
    """The bread of rows whose whitened cross-products are these, and the change of coordinates."""
    spectrum = Spectrum.of(products, bread)
    change = spectrum.at_least(SINGULAR * spectrum.values.max(initial=0)).power(-0.5)
    return replace(bread, root=bread.root @ change), change
