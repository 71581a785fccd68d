"""One sweep of a block that applies the rules of `outliers`, `influence` and `levers` to it."""

from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.identity import Identity
from leastwise.core.weights import precisions_of
from leastwise.diagnostics.forward_search import LEAST_BOUND
from leastwise.diagnostics.influence import cooks_distance, is_influential
from leastwise.diagnostics.levers import Lever
from leastwise.diagnostics.outliers import (
    BulkRule,
    OutlierRule,
    externally_studentised,
    internally_studentised,
)
from leastwise.diagnostics.residuals import lightest_levels
from leastwise.diagnostics.suspects import MOST_KEPT, InLevel, LightRows, Suspect, Suspects
from leastwise.inference.estimating_equations import EstimatingEquations

NEAR_CUTOFF = 0.9  # a modest leverage cannot lift a smaller residual past the cutoff


@dataclass(frozen=True, slots=True)
class UnusualRows:
    outliers: Suspects = field(default_factory=Suspects)  # each by itself, from the model's fit
    apart_from_bulk: Suspects = field(default_factory=Suspects)
    influential: Suspects = field(default_factory=Suspects)
    levers: tuple[Lever, ...] = ()  # there can be few more than there are coefficients
    light: LightRows = field(default_factory=LightRows)  # by Huber's loss or MM

    @property
    def is_any(self) -> bool:
        """Levers do not count, since a level with one row is among them."""
        return bool(self.outliers.count or self.apart_from_bulk.count or self.influential.count)

    def merge(self, other: "UnusualRows") -> "UnusualRows":
        return UnusualRows(
            outliers=self.outliers.merge(other.outliers),
            apart_from_bulk=self.apart_from_bulk.merge(other.apart_from_bulk),
            influential=self.influential.merge(other.influential),
            levers=self.levers + other.levers,
            light=self.light.merge(other.light),
        )


@dataclass(frozen=True, slots=True)
class RowScreen:
    equations: EstimatingEquations
    outlier_rule: OutlierRule
    bulk_rule: BulkRule | None
    least_variance: float  # that the noise is taken to have, however well the other rows fit
    least_lever: float  # as a leverage
    every_leverage: bool  # if not, only rows with a large residual get theirs computed
    level_weights: tuple[Floats, ...] = ()  # for each absorbed factor
    compiled: bool = False  # whether the fit is large enough to have loaded numba

    def __call__(self, block: Block, identity: Identity, residuals: Floats) -> UnusualRows:
        apart_from_bulk = Suspects()
        if self.bulk_rule:
            far_rows = self.bulk_rule.far_rows(block, compiled=self.compiled)
            apart_from_bulk = self._outliers(block, identity, residuals, *far_rows)

        equations = self.equations
        freedom = equations.degrees_of_freedom
        deviation = np.sqrt(equations.noise_variance)
        raw = residuals
        if block.weights is not None or self.level_weights:
            residuals = residuals * np.sqrt(self._precisions(block))
        if not self.every_leverage:
            cutoff = internally_studentised(self.outlier_rule.bound, freedom)
            least = NEAR_CUTOFF * cutoff * deviation
            rows = np.flatnonzero((residuals > least) | (residuals < -least))
            if not len(rows):
                return UnusualRows(apart_from_bulk=apart_from_bulk)
            block = block.take(rows)
            identity = identity.take(rows)
            raw = raw[rows]
            residuals = residuals[rows]

        columns = equations.matrix_columns
        compiled = self.compiled and self.every_leverage  # a few rows need no kernel
        variances = equations.bread.mean_variances(block, columns, compiled=compiled)
        leverages = self._precisions(block) * variances
        is_free = leverages < FULL_LEVERAGE
        adjusted = np.abs(residuals) * is_free / np.sqrt(np.where(is_free, 1 - leverages, 1.0))
        rows = np.flatnonzero(adjusted > LEAST_BOUND * np.sqrt(self.least_variance))
        internal = adjusted[rows] / deviation
        external = externally_studentised(internal, freedom)
        is_outlier = external > self.outlier_rule.bound
        if is_outlier.any():
            far = block.take(rows[is_outlier])
            is_outlier[is_outlier] = self.outlier_rule.flags(external[is_outlier], far)
        moves_fit = is_influential(internal, leverages[rows], equations)
        distances = cooks_distance(internal, leverages[rows], equations.bread.rank)

        is_lever = leverages >= self.least_lever
        is_lever[rows[moves_fit]] = False  # it is named already
        return UnusualRows(
            outliers=self._outliers(block, identity, raw, rows[is_outlier], external[is_outlier]),
            apart_from_bulk=apart_from_bulk,
            influential=self._suspects(block, identity, rows[moves_fit], distances[moves_fit]),
            levers=self._levers(block, identity, np.flatnonzero(is_lever), residuals),
        )

    def _levers(
        self, block: Block, identity: Identity, rows: Integers, residuals: Floats
    ) -> tuple[Lever, ...]:
        if not len(rows):
            return ()
        equations = self.equations
        chosen = block.take(rows)
        roots = np.sqrt(self._precisions(chosen))
        whitened = equations.bread.whiten(chosen, equations.matrix_columns) * roots[:, None]
        return tuple(
            Lever(
                row=self._suspect(block, identity, row, size=min(point @ point, 1.0)),
                whitened=point,
                residual=float(residuals[row]),
            )
            for row, point in zip(rows, whitened, strict=True)
        )

    def _precisions(self, block: Block) -> Floats:
        """Raised by what absorbed effects take from a row's variance, beyond what a constant does.

        The formulas for leaving out a row then hold as they stand. Of several factors only the one
        that takes most is counted, which errs towards naming no row.
        """
        precisions = precisions_of(block, self.equations.by_frequency)
        if not self.level_weights:
            return precisions
        of_constant = 1 / self.level_weights[0].sum()
        lightest = lightest_levels(self.level_weights, block.levels)
        # Fractional frequencies can leave a level with no whole observation to leave out.
        lightest = np.where(lightest > precisions, lightest, np.inf)
        return precisions / (1 - precisions * (1 / lightest - of_constant))

    def _outliers(
        self, block: Block, identity: Identity, residuals: Floats, rows: Integers, sizes: Floats
    ) -> Suspects:
        """The formula for leaving them out does not hold with absorbed effects or instruments."""
        suspects = self._suspects(block, identity, rows, sizes)
        if not len(rows) or self.level_weights or self.equations.bread.stand_in:
            return suspects
        from leastwise.diagnostics.leaving_out import RowSet

        return replace(suspects, together=RowSet.of(block, rows, residuals[rows], self.equations))

    def _suspects(
        self, block: Block, identity: Identity, rows: Integers, sizes: Floats
    ) -> Suspects:
        largest_first = np.argsort(-sizes, kind="stable")[:MOST_KEPT]
        worst = [self._suspect(block, identity, rows[at], sizes[at]) for at in largest_first]
        return Suspects(count=len(rows), worst=worst)

    def _suspect(self, block: Block, identity: Identity, row: int, size: float) -> Suspect:
        file, number = identity.place(row)
        alone = block.take(np.array([row]))
        precision = precisions_of(alone, self.equations.by_frequency)[0]
        levels = tuple(
            InLevel(code=int(codes[row]), share=float(precision / weights[codes[row]]))
            for weights, codes in zip(self.level_weights, block.levels, strict=True)
        )
        values = alone.dense[0]
        return Suspect(float(size), file=file, number=number, values=values, levels=levels)
