"""Whole units of a panel beside their residuals, for the checks that look for a pattern."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.absorbed.panel_rows import PanelRows, columns_with_target
from leastwise.design.absorbed.within import Within
from leastwise.diagnostics.residuals import Residuals, lightest_levels
from leastwise.inference.added_terms import Absorbing, AddedTerms
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.linkage import Linkage

FEWEST_CLUSTERED = 20  # units; with fewer, a test that is clustered by them would find nothing


@dataclass(frozen=True, kw_only=True)
class WithinResiduals(Residuals):
    """Its features and fitted values are as the table has them, without any effects.

    Its residuals and leverages are those of a fit that also has the effects of these rows' levels.
    """

    factors: Factors

    @cached_property
    def units(self) -> Integers:
        return PanelRows(self.sample, self.factors).units

    @cached_property
    def within(self) -> Within:
        return Within.of(columns_with_target(self.sample.block), self.factors)

    @cached_property
    def raw(self) -> Floats:
        return self.within.remainders @ np.append(-self.coefficients.slopes, 1.0)

    @cached_property
    def whitened_rows(self) -> Floats:
        """With the effects taken out, and so with no constant."""
        assert self.bread
        return (self.within.remainders[:, self.matrix_columns] @ self.bread.root[1:])[:, 1:]

    @cached_property
    def effect_leverages(self) -> Floats:
        """Exact for one factor. For more it is the largest of theirs, which is a little low."""
        return self.precisions / lightest_levels(self.factors.totals, self.factors.codes)

    @cached_property
    def leverages(self) -> Floats:
        return super().leverages + self.effect_leverages

    @cached_property
    def effect_count(self) -> int:
        return Linkage.of(self.factors).rank

    @property
    def independent_share(self) -> float:
        """The two residuals of a unit with two rows are one, but for the sign."""
        return 1 - self.effect_count / self.observations

    @property
    def spare_rows(self) -> int:
        return len(self) - self.effect_count - len(self.matrix_columns)

    def trial(self) -> AddedTerms:
        """Rows of one unit may share their noise, or pass it on from one to the next."""
        groups = self.sample.groups if self.sample.groups.any() else None
        if groups is None and len(np.unique(self.units)) >= FEWEST_CLUSTERED:
            groups = self.units.astype(np.float64)
        return AddedTerms(
            columns=self.whitened,
            residuals=self.raw,
            weights=self.weights,
            in_time=groups is None,
            groups=groups,
            absorbing=Absorbing(
                remove=lambda columns: Within.of(columns, self.factors).remainders,
                leverages=self.effect_leverages * self.weights / self.precisions,
                effect_count=self.effect_count,
            ),
        )
