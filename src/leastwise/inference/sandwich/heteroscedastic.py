"""HC0 to HC3: standard errors for independent noise of uneven size (MacKinnon and White, 1985).

The meat is Σ ω xxᵀ, where ω is a row's squared residual r², adjusted for its leverage h:

    HC0  r²        HC1  r² n / (n − p)        HC2  r² / (1 − h)        HC3  r² / (1 − h)²
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.rows import BLOCK_CELLS
from leastwise.inference.covariance import KERNEL_CELLS, Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.reliance import (
    HEAVY_LEVERAGE,
    MOST_KEPT_CELLS,
    Adjustment,
    HeavyUnits,
    Reliance,
)
from leastwise.inference.sandwich.keyed_sums import Groups
from leastwise.inference.sandwich.meat import ScoredRows, between_bread
from leastwise.inference.sandwich.whitened_rows import Square

if TYPE_CHECKING:
    from leastwise.inference.sandwich.absorbed import AbsorbedLevels

CACHED_UP_TO_COLUMNS = 200  # wider meats cost too much to merge for every few rows


@dataclass(frozen=True, slots=True)
class IndependentMeat:
    kind: str
    total: Square
    heavy: list[HeavyUnits] | None  # None for the textbook's tests

    def merge(self, later: "IndependentMeat") -> "IndependentMeat":
        heavy = None if self.heavy is None or later.heavy is None else self.heavy + later.heavy
        return IndependentMeat(kind=self.kind, total=self.total + later.total, heavy=heavy)

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        if self.kind == "hc1":
            correction = equations.observations / equations.degrees_of_freedom
            return between_bread(self.total * correction, equations, may_cancel=False)
        covariance = between_bread(self.total, equations, may_cancel=False)
        if self.heavy is None:
            return covariance
        reliance = Reliance(
            bread_root=equations.bread.root,
            lone=np.zeros((0, equations.bread.root.shape[1])),
            adjustment=Adjustment(equations.degrees_of_freedom, _joined(self.heavy)),
        )
        return replace(covariance, reliance=reliance)


def _joined(pieces: list[HeavyUnits]) -> tuple[HeavyUnits, ...]:
    if not pieces:
        return ()
    rows = np.vstack([piece.rows for piece in pieces])
    inflations = np.concatenate([piece.inflations for piece in pieces])
    return (HeavyUnits(rows=rows, inflations=inflations, starts=np.arange(len(rows))),)


@dataclass(frozen=True, slots=True)
class HeteroscedasticSandwich:
    kind: str  # "hc0" to "hc3"
    noise_variance: float
    adjusts_tests: bool = False  # whether each gets its own degrees of freedom
    absorbed: "tuple[AbsorbedLevels, ...]" = ()  # at most one, for HC2 and HC3
    only_squares: ClassVar[bool] = True

    def cells_at_once(self, width: int) -> int:
        looks_up_levels = self.absorbed and self.kind in ("hc2", "hc3")
        return BLOCK_CELLS if looks_up_levels or width >= CACHED_UP_TO_COLUMNS else KERNEL_CELLS

    def meat(self, rows: ScoredRows) -> IndependentMeat:
        if self.absorbed:
            rows.whitened.drop_constant()
        sizes = np.abs(rows.precisions * rows.psi)
        heavy = None
        if self.kind in ("hc2", "hc3"):
            of_slopes = rows.precisions * rows.whitened.squared_lengths
            leverages = self._with_effects(of_slopes, rows)
            sizes = self._adjusted_for_leverage(sizes, leverages, rows)
            if self.adjusts_tests:
                heavy = _heavy_rows(rows, of_slopes, leverages)
        sizes *= np.sqrt(rows.frequencies)
        return IndependentMeat(kind=self.kind, total=rows.whitened.square(sizes), heavy=heavy)

    def _with_effects(self, of_slopes: Floats, rows: ScoredRows) -> Floats:
        """An absorbed factor adds to each row's leverage its share of its level's weight."""
        if not self.absorbed:
            return of_slopes
        (factor,) = self.absorbed
        levels = Groups.of_codes(*rows.coded(factor.key))
        return of_slopes + rows.precisions / factor.weights_of(levels.ids[:, 0])[levels.codes]

    def _adjusted_for_leverage(self, sizes: Floats, leverages: Floats, rows: ScoredRows) -> Floats:
        is_alone = leverages > FULL_LEVERAGE
        freedom = np.where(is_alone, 1.0, 1 - leverages)
        sizes /= freedom if self.kind == "hc3" else np.sqrt(freedom)
        # Such a row's residual is zero whatever its noise, so it is given the typical noise.
        sizes[is_alone] = np.sqrt(self.noise_variance * rows.precisions[is_alone])
        return sizes


def _heavy_rows(rows: ScoredRows, of_slopes: Floats, leverages: Floats) -> list[HeavyUnits]:
    """Those of high leverage whose own residual stands for their noise, if there are any."""
    width = rows.whitened.width
    least = max(HEAVY_LEVERAGE, width**2 / MOST_KEPT_CELLS)  # all leverages add up to the width
    heavy = np.flatnonzero((of_slopes > least) & (leverages <= FULL_LEVERAGE))
    if not len(heavy):
        return []
    copies = rows.frequencies[heavy]  # each is a unit, with its part of the row's share
    units = HeavyUnits(
        rows=rows.whitened.take(heavy) * np.sqrt(rows.precisions[heavy] * copies)[:, None],
        inflations=1 / ((1 - leverages[heavy]) * copies),
        starts=np.arange(len(heavy)),
    )
    return [units]
