"""Tests and intervals that hold however weak the instruments are.

Once the endogenous slope is given, the other slopes are those of least squares, whose tests are
safe. So a claim is safe if it holds at every slope in the Anderson-Rubin interval. That is the
projection method (Dufour, 1997).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import as_matrix
from leastwise.inference.covariance import Covariance
from leastwise.inference.hypotheses import Combinations, Estimates, FTest, Wald
from leastwise.inference.row_bases import orthonormal_basis


class AllowedSlopes(NamedTuple):
    """A bounded Anderson-Rubin interval for the only endogenous slope."""

    position: int  # among the slopes
    low: float
    high: float
    test_of_zero: FTest
    bread: Covariance  # of two-stage least squares
    residual_sum: Callable[[Floats], float]  # at any slopes

    @property
    def moves(self) -> Floats:
        """How far each slope goes when the endogenous one rises by one, and the rest refit."""
        roots = self.bread.root[1:]
        products = roots @ roots[self.position]
        return products / products[self.position]


@dataclass(frozen=True)
class ProjectedWald(Wald):
    """Without `allowed`, nothing bounds the slopes, and there is no test or interval."""

    allowed: AllowedSlopes | None

    def estimate(self, combinations: Combinations, level: float) -> Estimates:
        """The limits are convex in the endogenous slope, so its two ends give the widest."""
        usual = super().estimate(combinations, level)
        unknown = np.full(len(combinations), np.nan)
        allowed = self.allowed
        if allowed is None:
            return usual._replace(p_values=unknown, lows=unknown, highs=unknown)
        at_low = self._given(allowed.low).estimate(combinations, level)
        at_high = self._given(allowed.high).estimate(combinations, level)
        return usual._replace(
            p_values=unknown,
            lows=np.minimum(at_low.lows, at_high.lows),
            highs=np.maximum(at_low.highs, at_high.highs),
        )

    def test(self, combinations: Combinations) -> FTest:
        """Anderson and Rubin's for the endogenous slope. For others, the weakest that it allows."""
        untested = FTest(len(combinations))
        allowed = self.allowed
        if allowed is None or super().test(combinations).p_value is None:
            return untested
        if allowed.position in combinations.positions:
            is_alone = len(combinations.positions) == 1
            return allowed.test_of_zero if is_alone else untested
        slopes = (allowed.low, allowed.high, self._nearest_to_zero(combinations))
        tests = [self._given(slope).test(combinations) for slope in slopes]
        if any(test.p_value is None for test in tests):
            return untested
        return max(tests, key=lambda test: test.p_value or 0.0)

    def test_beyond(self, larger: Combinations, smaller: Combinations) -> FTest:
        """A term in a product is tested at a mean that the usual covariance picks, so not here."""
        return FTest(max(len(larger) - len(smaller), 0)) if len(smaller) else self.test(larger)

    def _given(self, slope: float) -> Wald:
        """As if the endogenous slope were known to be this."""
        allowed = self.allowed
        covariance = self.covariance
        assert allowed
        assert covariance
        moves = allowed.moves
        slopes = self.slopes + moves * (slope - self.slopes[allowed.position])
        noise_ratio = np.sqrt(allowed.residual_sum(slopes) / allowed.residual_sum(self.slopes))
        root = as_matrix(covariance.root).copy()
        root[1:] -= np.outer(moves, root[1 + allowed.position])
        return Wald(slopes, replace(covariance, root=root * noise_ratio))

    def _nearest_to_zero(self, combinations: Combinations) -> float:
        """The allowed slope at which these combinations are fewest standard errors from zero."""
        allowed = self.allowed
        assert allowed
        at_low = self._given(allowed.low)
        assert at_low.covariance
        basis = orthonormal_basis(combinations.apply(at_low.covariance.root[1:]))
        if basis is None:
            return allowed.low
        values = basis.whiten(combinations.apply(at_low.slopes))
        moves = basis.whiten(combinations.apply(allowed.moves))
        step = -(values @ moves) / (moves @ moves) if moves.any() else 0.0
        return float(np.clip(allowed.low + step, allowed.low, allowed.high))
