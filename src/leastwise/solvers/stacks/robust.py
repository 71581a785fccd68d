"""HC0 to HC3 errors for every group, as `inference/sandwich/heteroscedastic.py` defines them.

The same pass can gather the evidence on whether they are needed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import LEAST_ERROR, Floats, Integers
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.kernels.picking import new_batch
from leastwise.core.stacks.piles import KernelRows
from leastwise.solvers.kernels import stacks as kernels
from leastwise.solvers.stacks.fits import SmallFits

# The power of 1 − leverage that divides each squared residual.
LEVERAGE_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}


class NoiseEvidence(NamedTuple):
    """A row for each group, and a column for each coefficient.

    `inference/groups/noise.py` judges it, and says what a row's pull and the sums of lags are.
    """

    hc3_errors: Floats
    hc2_ratios: Floats  # each HC2 variance, over the classical one
    fourth_powers: Floats  # of the pulls
    lag_products: Floats
    lag_squares: Floats
    lag_sizes: Floats
    observations: Floats | Integers  # one count for each group


def pull_units(fits: SmallFits, width: int) -> Floats:
    """What scales each coefficient's influences to pulls, or zero if it has no error."""
    units = np.zeros((len(fits.rows), width))
    deviations = np.sqrt(_residual_variances(fits))[:, None]
    of_coefficients = units[:, width - fits.std_errors.shape[1] :]
    np.divide(deviations, fits.std_errors, out=of_coefficients, where=fits.std_errors > 0)
    return units


@dataclass(frozen=True, eq=False)
class Influences:
    """The `Summation` of each coefficient's variance, over its group's residual variance."""

    kind: str
    width: int  # counting the target
    factors: Floats
    by_frequency: bool
    pull_units: Floats | None = None  # to sum the evidence as well

    @property
    def cells(self) -> int:
        return self.width if self.pull_units is None else kernels.evidence_cells(self.width)

    def zeros(self, groups: range) -> Floats:
        return np.zeros((1, len(groups), self.cells))

    def add_rows(self, sums: Floats, first: int, rows: KernelRows, groups: range) -> None:
        kernels.add_influences(
            *rows,
            sums[0],
            first,
            groups.start,
            groups.stop,
            new_batch(),
            np.empty((2, self.width)),
            self.factors,
            self.pull_units,
            self.by_frequency,
            LEVERAGE_POWERS[self.kind],
            FULL_LEVERAGE,
        )

    def add_sums(self, sums: Floats, first: int, others: Floats, groups: range) -> None:
        own = sums[0, groups.start : groups.stop]
        later = others[0, groups.start - first : groups.stop - first]
        summed = kernels.SUMMED_RUNS * self.width
        own[:, :summed] += later[:, :summed]
        own[:, summed:] = later[:, summed:]  # each group's latest row

    def std_errors(self, sums: Floats, fits: SmallFits) -> Floats:
        """An error wherever the fits have a classical one."""
        variances = _residual_variances(fits)
        if self.kind == "hc1":
            variances *= self._observations(fits) / _freedom(fits)
        errors = np.sqrt(self._run(sums, kernels.VARIANCES, fits)) * np.sqrt(variances)[:, None]
        errors[errors < LEAST_ERROR * fits.std_errors] = 0.0
        errors[np.isnan(fits.std_errors)] = np.nan
        return errors

    def evidence(self, sums: Floats, fits: SmallFits) -> NoiseEvidence:
        return NoiseEvidence(
            hc3_errors=self.std_errors(sums, fits),
            hc2_ratios=self._run(sums, kernels.HC2_RATIOS, fits),
            fourth_powers=self._run(sums, kernels.FOURTH_POWERS, fits),
            lag_products=self._run(sums, kernels.LAG_PRODUCTS, fits),
            lag_squares=self._run(sums, kernels.LAG_SQUARES, fits),
            lag_sizes=self._run(sums, kernels.LAG_SIZES, fits),
            observations=self._observations(fits),
        )

    def _observations(self, fits: SmallFits) -> Floats | Integers:
        return fits.weights if self.by_frequency else fits.rows

    def _run(self, sums: Floats, run: int, fits: SmallFits) -> Floats:
        """Laid out as the fits' errors are, and so without its first cell if they lack it."""
        end = (run + 1) * self.width
        return np.asfortranarray(sums[0, :, end - fits.std_errors.shape[1] : end])


def _freedom(fits: SmallFits) -> Floats:
    return np.where(fits.degrees_of_freedom > 0, fits.degrees_of_freedom, np.nan)


def _residual_variances(fits: SmallFits) -> Floats:
    return fits.residual_sums / _freedom(fits)
