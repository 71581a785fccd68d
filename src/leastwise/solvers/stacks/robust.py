"""HC0 to HC3 errors for every group, as `inference/sandwich/heteroscedastic.py` defines them."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.kernels.picking import new_batch
from leastwise.core.stacks.piles import KernelRows
from leastwise.solvers.kernels.stacks import add_influences
from leastwise.solvers.stacks.fits import SmallFits

# The power of 1 − leverage that divides each squared residual.
LEVERAGE_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}


@dataclass(frozen=True, eq=False)
class Influences:
    """The `Summation` of each coefficient's variance, over its group's residual variance."""

    kind: str
    width: int  # counting the target
    factors: Floats
    by_frequency: bool

    @property
    def cells(self) -> int:
        return self.width

    def zeros(self, groups: range) -> Floats:
        return np.zeros((1, len(groups), self.width))

    def add_rows(self, sums: Floats, first: int, rows: KernelRows, groups: range) -> None:
        add_influences(
            *rows,
            sums[0],
            first,
            groups.start,
            groups.stop,
            new_batch(),
            np.empty(self.width),
            self.factors,
            self.by_frequency,
            LEVERAGE_POWERS[self.kind],
            FULL_LEVERAGE,
        )

    def add_sums(self, sums: Floats, first: int, others: Floats, groups: range) -> None:
        sums[:, groups.start : groups.stop] += others[:, groups.start - first : groups.stop - first]

    def std_errors(self, sums: Floats, fits: SmallFits) -> Floats:
        """An error wherever the fits have a classical one."""
        freedom = np.where(fits.degrees_of_freedom > 0, fits.degrees_of_freedom, np.nan)
        variances = fits.residual_sums / freedom
        if self.kind == "hc1":
            variances *= (fits.weights if self.by_frequency else fits.rows) / freedom
        first = self.width - fits.std_errors.shape[1]  # one, if there is no intercept
        errors = np.sqrt(sums[0, :, first:]) * np.sqrt(variances)[:, None]
        errors[np.isnan(fits.std_errors)] = np.nan
        return errors
