"""One sweep of a block that applies the rules of `outliers` and of `influence` to every row."""

from dataclasses import dataclass, field

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity
from leastwise.core.weights import precisions_of
from leastwise.diagnostics.influence import cooks_distance, is_influential
from leastwise.diagnostics.outliers import OutlierRule
from leastwise.diagnostics.suspects import MOST_KEPT, Suspect, Suspects
from leastwise.inference.estimating_equations import FULL_LEVERAGE, EstimatingEquations

NEAR_CUTOFF = 0.9  # a modest leverage cannot lift a smaller residual past the cutoff


@dataclass(frozen=True, slots=True)
class UnusualRows:
    outliers: Suspects = field(default_factory=Suspects)
    influential: Suspects = field(default_factory=Suspects)

    def merge(self, other: "UnusualRows") -> "UnusualRows":
        return UnusualRows(
            outliers=self.outliers.merge(other.outliers),
            influential=self.influential.merge(other.influential),
        )


@dataclass(frozen=True, slots=True)
class RowScreen:
    equations: EstimatingEquations
    outlier_rule: OutlierRule
    every_leverage: bool  # if not, only rows with a large residual get theirs computed

    def __call__(
        self, block: Block, identity: Identity, fitted: Floats, residuals: Floats
    ) -> UnusualRows:
        equations = self.equations
        precisions = precisions_of(block, equations.by_frequency)
        if block.weights is None:
            sizes = np.abs(residuals) * equations.noise_variance**-0.5
        else:
            sizes = np.abs(residuals) * np.sqrt(precisions / equations.noise_variance)

        if self.every_leverage:
            rows = np.arange(len(block))
            candidates = block
        else:
            rows = np.flatnonzero(sizes > NEAR_CUTOFF * self.outlier_rule.cutoff)
            candidates = block.take(rows)
        variances = equations.bread.mean_variances(candidates, equations.matrix_columns)
        leverages = precisions[rows] * variances
        is_free = leverages < FULL_LEVERAGE
        rows = rows[is_free]
        leverages = leverages[is_free]
        studentised = sizes[rows] / np.sqrt(1 - leverages)
        distances = cooks_distance(studentised, leverages, equations.bread.rank)

        def suspects(statistic: Floats, is_flagged: Mask) -> Suspects:
            largest_first = np.argsort(-statistic[is_flagged], kind="stable")
            worst = []
            for at in np.flatnonzero(is_flagged)[largest_first[:MOST_KEPT]]:
                file, number = identity.place(rows[at])
                values = block.dense[rows[at]].copy()
                worst.append(Suspect(float(statistic[at]), file=file, number=number, values=values))
            return Suspects(count=int(is_flagged.sum()), worst=worst)

        return UnusualRows(
            outliers=suspects(studentised, self.outlier_rule.flags(studentised, fitted[rows])),
            influential=suspects(distances, is_influential(distances, studentised)),
        )
