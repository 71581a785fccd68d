"""What the first look and the second read need of a fit by another loss than the square."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity
from leastwise.diagnostics.bulk import Bulk
from leastwise.diagnostics.by_loss.down_weighted import WeightScreen
from leastwise.diagnostics.by_loss.pull import for_far_rows
from leastwise.diagnostics.by_loss.scores import Scores, Scoring
from leastwise.diagnostics.forward_search import outlier_bound
from leastwise.diagnostics.heteroscedasticity import Heteroscedasticity
from leastwise.diagnostics.outliers import BulkRule, OutlierRule
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.row_screen import RowScreen, UnusualRows
from leastwise.figures import LossRecord
from leastwise.fitting.data.protocol import TrainingData, distinct_rows
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.least_squares.method import least_squares_equations
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.options import ModelOptions
from leastwise.results import loss_function

# The median of the absolute residuals is 37% as efficient as their standard deviation.
SCALE_EFFICIENCY = 0.37
# With fewer rows to a coefficient, a fit can hug some of them, and understate the scale.
AMPLE_ROWS = 5
SURELY_OUTLYING = 100.0  # scales, even then
NO_BOUND = 1e100  # no studentised residual reaches it, and its square is finite


class LossLook(NamedTuple):
    scoring: Scoring
    # Those of least squares, which give the leverages, and from which the bulk is searched for.
    plain: EstimatingEquations
    rows: int  # that trained the model
    flags: str  # that choose this loss
    resists_leverage: bool
    lists_rows: bool  # whether the down-weighted rows are wanted, and there can be any

    def far_rule(self, bulk: Bulk, uneven: Heteroscedasticity | None) -> BulkRule:
        """Finds the outliers that have a high leverage too."""
        return for_far_rows(BulkRule.of(bulk, uneven, self.rows), bulk)

    def telling_scores(
        self, data: TrainingData, rows: Residuals, bulk: Bulk | None
    ) -> Scores | None:
        """Without the rows that the fit ignores, nor outliers whose leverage would hide a curve.

        None if the scores cannot show a pattern.
        """
        rows = distinct_rows(data, rows)
        if not self.scoring.can_show_patterns(rows):
            return None
        is_kept = self.scoring.weights(rows) > 0
        if bulk:
            far_rows, _ = self.far_rule(bulk, None).far_rows(rows.sample.block)
            is_kept[far_rows] = False
        return self.scoring.of(rows.only(is_kept))


def look_at_loss(data: TrainingData, estimate: Estimate, options: ModelOptions) -> LossLook:
    record = estimate.loss
    assert record
    return LossLook(
        scoring=Scoring.of_fit(
            record, loss_function(record), estimate.coefficients, data.by_frequency
        ),
        plain=least_squares_equations(data, estimate),
        rows=estimate.moments.rows,
        flags=_flags(record),
        resists_leverage=record["kind"] == "mm",
        lists_rows="scale" in record and not options.no_checks,
    )


def _flags(record: LossRecord) -> str:
    if "quantile" in record:
        return f"--quantile {record['quantile']!r}"
    return f"--loss {record['kind']}"


@dataclass(frozen=True, slots=True)
class LossScreen:
    """Finds a block's light rows, and those of high leverage."""

    weights: WeightScreen | None
    levers: RowScreen | None

    def __call__(self, block: Block, identity: Identity, residuals: Floats) -> UnusualRows:
        found = self.levers(block, identity, residuals) if self.levers else UnusualRows()
        if self.weights is None:
            return found
        return replace(found, light=self.weights(block, identity, residuals))


def loss_screen(look: LossLook, plain: RowScreen | None, bulk: Bulk | None) -> LossScreen | None:
    """`plain` is how least squares would screen the rows. Only its leverages serve here."""
    levers = None
    if plain:
        far_rule = None
        if plain.bulk_rule and bulk and not look.resists_leverage:
            far_rule = for_far_rows(plain.bulk_rule, bulk)
        levers = replace(plain, outlier_rule=OutlierRule(NO_BOUND), bulk_rule=far_rule)
    weights = None
    if look.lists_rows:
        weights = WeightScreen(look.scoring, bound=_bound_in_scales(look))
    return LossScreen(weights=weights, levers=levers) if weights or levers else None


def _bound_in_scales(look: LossLook) -> float:
    """Past which a row is called an outlier."""
    plain = look.plain
    bound = outlier_bound(look.rows, max(SCALE_EFFICIENCY * plain.degrees_of_freedom, 1))
    is_ample = plain.observations >= AMPLE_ROWS * plain.bread.rank
    return bound if is_ample else max(bound, SURELY_OUTLYING)
