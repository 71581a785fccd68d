"""Anderson and Rubin's (1949) test of one endogenous slope, and the slopes that it accepts.

At the true slope b, the excluded instruments explain nothing of y − b x, however weak they are. Its
projections p on them are linear in b, and their covariance V is quadratic under every sandwich. So
the accepted set, where pᵀV⁻¹p is below a limit c, ends where c V − ppᵀ is singular.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import as_matrix
from leastwise.inference.hypotheses import FTest, Wald, may_invert, pooled_freedoms
from leastwise.inference.instruments.auxiliary import tested_freedom


@dataclass(frozen=True)
class AndersonRubin:
    """Polynomials in t, lowest power first, for the slope that is t steps below the estimate."""

    estimate: float
    step: float
    projections: Floats
    covariances: Floats
    instruments: int
    freedoms: tuple[float, float]  # of F

    @classmethod
    def of(
        cls,
        estimate: float,
        step: float,
        *,
        at_estimate: Wald,
        one_step_lower: Wald,
        first_stage: Wald,
        is_classical: bool,
    ) -> "AndersonRubin":
        """From three regressions on the instruments, each of which must have a test."""
        constant = _variances(at_estimate)
        quadratic = _variances(first_stage) * step * step
        linear = _variances(one_step_lower) - constant - quadratic
        count = len(constant)
        covariance = at_estimate.covariance
        assert covariance
        adjustment = covariance.reliance.adjustment if covariance.reliance else None
        freedom = tested_freedom(at_estimate)
        size = math.sqrt(np.trace(constant))  # so that the target's units decide nothing
        test = cls(
            estimate=estimate,
            step=step,
            projections=np.array([at_estimate.slopes, step * first_stage.slopes]) / size,
            covariances=np.array([constant, linear, quadratic]) / size**2,
            instruments=count,
            freedoms=(count, freedom),
        )
        if adjustment and not may_invert(count, freedom):
            # One reference serves every slope: the stricter of those near the estimate and far off.
            ends = [pooled_freedoms(end, freedom, covariance.rank) for end in (constant, quadratic)]
            return replace(test._pooled(), freedoms=min(ends))
        return test._pooled() if is_classical else test

    def test(self, slope: float) -> FTest:
        """That this is the true slope."""
        f_value = self._f_value((self.estimate - slope) / self.step)
        return FTest(self.instruments, f_value, float(special.fdtrc(*self.freedoms, f_value)))

    def accepted(self, level: float) -> list[tuple[float, float]]:
        """The confidence set as pieces in rising order, whose ends may be infinite."""
        critical = float(special.fdtri(*self.freedoms, level))
        ends = [-math.inf, *self._crossings(critical * self.instruments), math.inf]
        pieces: list[tuple[float, float]] = []
        for low, high in pairwise(ends):
            between = math.tan((math.atan(low) + math.atan(high)) / 2)  # an end may be infinite
            if self._f_value(between) <= critical:
                joins_last = bool(pieces) and pieces[-1][1] == low
                start = pieces.pop()[0] if joins_last else low
                pieces.append((start, high))
        slopes = np.sort(self.estimate - self.step * np.reshape(pieces, (-1, 2)))
        return sorted((low, high) for low, high in slopes.tolist())

    def _f_value(self, steps: float) -> float:
        projections = self.projections[0] + steps * self.projections[1]
        covariance = np.tensordot([1.0, steps, steps**2], self.covariances, axes=1)
        distance = projections @ np.linalg.lstsq(covariance, projections)[0]
        return abs(float(distance)) / self.instruments

    def _crossings(self, limit: float) -> list[float]:
        """The real t at which limit · V − ppᵀ is singular, as eigenvalues of a companion matrix."""
        at_estimate, change = self.projections
        mixed = np.outer(at_estimate, change)
        products = [np.outer(at_estimate, at_estimate), mixed + mixed.T, np.outer(change, change)]
        constant, linear, quadratic = limit * self.covariances - products
        count = len(constant)
        lower_rows = -np.linalg.solve(quadratic, np.hstack([constant, linear]))
        roots = np.linalg.eigvals(np.vstack([np.eye(count, 2 * count, count), lower_rows]))
        return sorted(roots.real[roots.imag == 0].tolist())

    def _pooled(self) -> "AndersonRubin":
        """With the mean variance in every direction. Only the plane of p then matters."""
        projections = np.linalg.qr(self.projections.T).R.T
        variances = np.trace(self.covariances, axis1=1, axis2=2) / self.instruments
        covariances = np.multiply.outer(variances, np.eye(projections.shape[1]))
        return replace(self, projections=projections, covariances=covariances)


def _variances(wald: Wald) -> Floats:
    assert wald.covariance
    roots = as_matrix(wald.covariance.root[1:])
    return roots @ roots.T
