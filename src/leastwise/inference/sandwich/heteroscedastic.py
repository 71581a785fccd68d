"""HC0 to HC3: standard errors for independent noise of uneven size (MacKinnon and White, 1985).

The meat is Σ ω xxᵀ, where ω is a row's squared residual r², adjusted for its leverage h:

    HC0  r²        HC1  r² n / (n − p)        HC2  r² / (1 − h)        HC3  r² / (1 − h)²
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.rows import BLOCK_CELLS, CACHE_CELLS
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import FULL_LEVERAGE, EstimatingEquations
from leastwise.inference.sandwich.meat import ScoredRows, between_bread

CACHED_UP_TO_COLUMNS = 200  # wider meats cost too much to merge for every few rows


@dataclass(frozen=True, slots=True)
class IndependentMeat:
    kind: str
    total: Floats

    def merge(self, later: "IndependentMeat") -> "IndependentMeat":
        return replace(self, total=self.total + later.total)

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        if self.kind == "hc1":
            correction = equations.observations / equations.degrees_of_freedom
            return between_bread(self.total * correction, equations)
        return between_bread(self.total, equations)


@dataclass(frozen=True, slots=True)
class HeteroscedasticSandwich:
    kind: str  # "hc0" to "hc3"
    noise_variance: float

    def cells_at_once(self, width: int) -> int:
        return CACHE_CELLS if width < CACHED_UP_TO_COLUMNS else BLOCK_CELLS

    def meat(self, rows: ScoredRows) -> IndependentMeat:
        sizes = np.abs(rows.precisions * rows.psi)
        if self.kind in ("hc2", "hc3"):
            sizes = self._adjusted_for_leverage(sizes, rows)
        sizes *= np.sqrt(rows.frequencies)
        scores = np.multiply(rows.whitened, sizes[:, None], out=rows.whitened)
        return IndependentMeat(self.kind, scores.T @ scores)

    def _adjusted_for_leverage(self, sizes: Floats, rows: ScoredRows) -> Floats:
        leverages = rows.precisions * np.einsum("ij,ij->i", rows.whitened, rows.whitened)
        is_alone = leverages > FULL_LEVERAGE
        freedom = np.where(is_alone, 1.0, 1 - leverages)
        sizes /= freedom if self.kind == "hc3" else np.sqrt(freedom)
        # Such a row's residual is zero whatever its noise, so it is given the typical noise.
        sizes[is_alone] = np.sqrt(self.noise_variance * rows.precisions[is_alone])
        return sizes
