"""Which tests a saved model can repeat exactly, now that it has lost its `Reliance`.

That told which estimates rest on one cluster or time, and gave each adjusted test its own degrees
of freedom. The table of coefficients still shows both, for one coefficient at a time.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.findings import EARLIER_RELEASE, FEW_ROWS
from leastwise.inference.hypotheses import may_invert
from leastwise.postfit.obstacles import table_rows
from leastwise.results import CoefficientRow, Result

# The kinds of errors in which one unit can decide an estimate.
BY_UNITS = ("cluster", "cr3", "hac", "driscoll-kraay")

MAY_BE_LONE = "a saved model cannot tell if this rests on one cluster or time. Fit it again"
MAY_BE_THIN = "a saved model cannot tell if too few rows decide this. Fit it again"
FREEDOM_NOT_SAVED = (
    "its degrees of freedom come from the training rows, which a saved model lacks. "
    "Fit it again, or save a fit that names its --std-errors"
)


@dataclass(frozen=True)
class SavedTests:
    """What a loaded model's table of coefficients still tells of its tests."""

    result: Result

    @classmethod
    def of(cls, result: Result) -> "SavedTests | None":
        """None if the model has lost nothing that its tests need."""
        covariance = result.covariance
        if covariance is None or covariance.is_exact_fit:
            return None
        if covariance.reliance or covariance.thin:
            return None
        saved = cls(result)
        return saved if saved._is_adjusted or saved._is_by_units else None

    @property
    def doubt(self) -> str:
        """What is wrong with the combinations that may be lone."""
        return MAY_BE_THIN if self.result.summary.has_finding(FEW_ROWS) else MAY_BE_LONE

    def may_be_lone(self, rows: Floats) -> Mask:
        """The combinations that might rest on one unit. Those of tested coefficients do not."""
        if not self._is_by_units:
            return np.zeros(len(rows), bool)
        is_untested = [row.p_value is None for row in table_rows(self.result)]
        is_doubtful = np.count_nonzero(rows[:, is_untested], axis=1) > 0
        if self.result.summary.has_finding(EARLIER_RELEASE):  # which tested every coefficient
            is_doubtful |= np.count_nonzero(rows, axis=1) > 1
        return is_doubtful

    def freedoms(self, rows: Floats) -> Floats:
        """The degrees of freedom of each combination by itself, or NaN if they are lost."""
        if (shared := self._shared_freedom) is not None:
            return np.full(len(rows), shared)
        table = table_rows(self.result)
        freedoms = np.full(len(rows), np.nan)
        for at in np.flatnonzero(np.count_nonzero(rows, axis=1) == 1):
            (coefficient,) = np.flatnonzero(rows[at])
            freedoms[at] = self._freedom_behind(table[coefficient])
        return freedoms

    def joint_freedom(self, rows: Floats) -> float | None:
        """The degrees of freedom of their Wald test. None if the fit's own test is lost."""
        if len(rows) == 1:
            freedom = float(self.freedoms(rows)[0])
            return None if np.isnan(freedom) else freedom
        shared = self._shared_freedom
        if shared is not None and self._is_adjusted and not may_invert(len(rows), shared):
            return None
        return shared

    @property
    def _is_adjusted(self) -> bool:
        return self.result.summary.statistics.get("adjusted_tests", False)

    @property
    def _is_by_units(self) -> bool:
        summary = self.result.summary
        return summary.std_errors in BY_UNITS or summary.has_finding(FEW_ROWS)

    @property
    def _shared_freedom(self) -> float | None:
        """That of every test, if they all have the same."""
        covariance = self.result.covariance
        assert covariance
        return covariance.even_freedom if self._is_adjusted else covariance.degrees_of_freedom

    def _freedom_behind(self, row: CoefficientRow) -> float:
        """The degrees of freedom that give this coefficient's interval its width."""
        if not row.std_error or row.ci_low is None or row.ci_high is None:
            return np.nan
        critical_value = (row.ci_high - row.ci_low) / (2 * row.std_error)
        return float(special.stdtridf((1 + self.result.summary.confidence) / 2, critical_value))
