"""Which rules the second read applies to each row, to find the unusual ones."""

from leastwise.diagnostics.bulk import LEAST_FREEDOM
from leastwise.diagnostics.influence import needs_every_leverage
from leastwise.diagnostics.levers import least_leverage
from leastwise.diagnostics.outliers import BulkRule, OutlierRule, outlier_rule
from leastwise.diagnostics.row_screen import RowScreen
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Screen
from leastwise.inference.estimating_equations import EstimatingEquations


def choose_screen(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook,
    equations: EstimatingEquations | None,
    *,
    compiled: bool,
) -> Screen | None:
    """None if no row is to be named. Another loss builds on the leverages of least squares."""
    look = first_look.by_loss
    plain = look.plain if look else equations
    screen = None
    if first_look.is_checked and plain and _can_judge_rows(plain):
        screen = _row_screen(data, estimate, first_look, plain, compiled=compiled)
    if look is None:
        return screen
    from leastwise.fitting.by_loss.look import loss_screen

    return loss_screen(look, screen, first_look.bulk)


def _can_judge_rows(equations: EstimatingEquations) -> bool:
    return equations.classical is not None and equations.degrees_of_freedom >= LEAST_FREEDOM


def _row_screen(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook,
    equations: EstimatingEquations,
    *,
    compiled: bool,
) -> RowScreen:
    residuals = first_look.residuals
    rows = estimate.moments.rows
    if first_look.sample.is_whole:
        every_leverage = len(residuals) == rows
    else:
        ranges = data.encoder.summary.ranges
        every_leverage = needs_every_leverage(estimate.design, estimate.moments, ranges)
    if within := first_look.within:
        panel = data.dataset and data.dataset.panel
        assert panel
        return RowScreen(
            equations=equations,
            outlier_rule=OutlierRule(within.outlier_bound),
            bulk_rule=None,
            least_variance=within.least_variance,
            least_lever=least_leverage(equations),
            every_leverage=every_leverage,
            level_weights=panel.weights,
            compiled=compiled,
        )
    uneven = first_look.heteroscedasticity
    bulk = first_look.bulk
    freedom_without_row = equations.degrees_of_freedom - 1
    return RowScreen(
        equations=equations,
        outlier_rule=outlier_rule(first_look.without_outliers, uneven, rows, freedom_without_row),
        bulk_rule=BulkRule.of(bulk, uneven, rows) if bulk else None,
        least_variance=residuals.least_variance,
        least_lever=least_leverage(equations),
        every_leverage=every_leverage,
        compiled=compiled,
    )
