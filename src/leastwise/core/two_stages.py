"""Two-stage least squares, from the joint moments of regressors, instruments and target.

The moments of the first stage's fitted values are the regressors' own, less those of its residuals.
An error in the first stage's slopes moves the latter only by its square, so the second stage loses
no more digits than the moments carry. Both stages decide rank by `factorise`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.factorisation import Factorisation, factorise
from leastwise.core.moments import DenseMoments


class Columns(NamedTuple):
    """Places among the joint moments' columns, of which the target is the last."""

    regressors: list[int]  # in the order of their slopes
    endogenous: list[int]  # those of the regressors that are instrumented
    excluded: list[int]  # the instruments that are not regressors

    @property
    def exogenous(self) -> list[int]:
        endogenous = set(self.endogenous)
        return [column for column in self.regressors if column not in endogenous]

    @property
    def instruments(self) -> list[int]:
        """Every one. The excluded come last, so that they are dropped before any regressor."""
        return [*self.exogenous, *self.excluded]


@dataclass(frozen=True)
class TwoStages:
    """Each part is worked out when it is first asked for, and may raise NeedsPrecision."""

    moments: DenseMoments  # about zero, for a model with no intercept
    columns: Columns

    @property
    def target(self) -> int:
        return self.moments.width - 1

    @cached_property
    def first(self) -> Factorisation:
        """Of each endogenous column, and then the target, on the instruments."""
        chosen = self.moments.select([*self.columns.instruments, *self._explained])
        return factorise(chosen, targets=len(self._explained))

    @cached_property
    def second(self) -> Factorisation:
        """Of the target on the fitted regressors. Its residual sum is not the model's."""
        return factorise(self.fitted_moments.select([*self.columns.regressors, self.target]))

    @cached_property
    def is_informative(self) -> Mask:
        """For each excluded instrument, whether it adds to the instruments before it."""
        return self.first.kept[len(self.columns.exogenous) :]

    @cached_property
    def first_residuals(self) -> Floats:
        """What the first stage leaves of each column that it explains, as combinations."""
        return self.residuals(self._explained, self.columns.instruments, self.first.slopes)

    @cached_property
    def fitted_moments(self) -> DenseMoments:
        """The joint moments, with the first stage's fitted values for the columns it explains."""
        moments = self.moments
        explained = self._explained
        left = moments.extended(self.first_residuals)
        left = left.select(range(moments.width, left.width))
        among_explained = np.ix_(explained, explained)
        cross = moments.cross.copy()
        cross[among_explained] = cross[among_explained] - left.cross
        error = moments.error.copy()
        error[explained] += left.error + left.sums_of_squares * self._stray_share()
        precise = moments.precise.copy()
        precise[explained] = left.precise
        return replace(moments, products=cross, error=error, precise=precise)

    @cached_property
    def fitted_regressors(self) -> Floats:
        """Each regressor, or its fitted value if it is endogenous, as a combination."""
        regressors = self.columns.regressors
        fitted = self.alone(regressors)
        places = [regressors.index(column) for column in self.columns.endogenous]
        fitted[places] -= self.first_residuals[:-1]
        return fitted

    @cached_property
    def structural_residual(self) -> Floats:
        """The target less the slopes times the regressors themselves, as a combination."""
        (residual,) = self.residuals([self.target], self.columns.regressors, self.second.slopes)
        return residual

    def residual_sums(self, combinations: Floats) -> Floats:
        """The accurate sum of squares of each of these, or zero where it is only rounding."""
        extended = self.moments.extended(combinations)
        alone = extended.select(range(self.moments.width, extended.width))
        return factorise(alone, targets=alone.width, residuals=True).residual_sums

    def alone(self, columns: list[int]) -> Floats:
        """Each of these columns as a combination: a row, with a multiple of every column."""
        combinations = np.zeros((len(columns), self.moments.width))
        combinations[np.arange(len(columns)), columns] = 1.0
        return combinations

    def residuals(self, explained: list[int], features: list[int], slopes: Floats) -> Floats:
        """Each explained column less its slopes times the features, as a combination."""
        combinations = self.alone(explained)
        combinations[:, features] -= slopes.T
        return combinations

    @property
    def _explained(self) -> list[int]:
        return [*self.columns.endogenous, self.target]

    def _stray_share(self) -> float:
        """How much of a residual's sum of squares the instruments' own rounding could explain."""
        noise = self.moments.noise[self.columns.instruments]
        return float(noise @ np.square(self.first.triangular_root).sum(axis=1))
