"""Overfitting and underfitting: how does the error on held-out rows compare?"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.design.terms import Factor
from leastwise.diagnostics.thresholds import ALARM_RATE, correlation_margin
from leastwise.findings import Finding
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.prediction_error import PredictionError
from leastwise.support.wording import figure

OVERFITTING_RATIO = 1.5  # of held-out RMSE to training RMSE
EXPLAINS_LITTLE = 0.1  # as training R²
ROUNDING = 1e-20  # of the squared error of the mean: an exact fit's errors have no meaningful ratio

# On a handful of rows even the true model has twice the error on held-out rows, and one far row
# does the same to any model. So overfitting also takes slopes that may be fitting only noise.
FEWEST_IDLE_SLOPES = 6
IDLE_WITHIN = 2.0  # standard errors of zero
# Later rows may simply differ from earlier ones. In time order, idle slopes must be this common.
IDLE_PER_ROW_IN_TIME = 0.1


class Generalisation(NamedTuple):
    """A fit's errors, on the fitted scale."""

    training: PredictionError
    held_out: PredictionError
    beats_mean: bool  # on the held-out rows, by more than chance
    in_time: bool  # whether the held-out rows are later ones

    @property
    def held_out_r_squared(self) -> float | None:
        """Against predicting the training rows' mean. None if the target does not vary."""
        if self.held_out.r_squared() is None or not self.held_out.baseline_error:
            return None
        return 1 - self.held_out.squared_error / self.held_out.baseline_error


def count_idle_slopes(slopes: Floats, equations: EstimatingEquations | None) -> int:
    """The slopes in use that the rows do not show to be needed: all, for a fit with no tests."""
    is_idle = slopes != 0
    if equations and equations.classical:
        is_idle &= np.abs(slopes) < IDLE_WITHIN * equations.classical.slope_errors()
    return int(is_idle.sum())


def check_generalisation(
    found: Generalisation, target: Factor, idle_slopes: int, can_penalise: bool
) -> Iterator[Finding]:
    held_out_r_squared = found.held_out_r_squared
    if held_out_r_squared is None or 1 - held_out_r_squared <= ROUNDING:
        return
    loses_to_mean = held_out_r_squared <= 0
    r_squared = found.training.r_squared() or 0.0
    rows = found.training.target.rows
    if loses_to_mean and explains_little(r_squared, rows):
        message = (
            "The model underfits: on held-out rows it does no better than predicting the mean. "
            "Try other features, products or transforms."
        )
        yield Finding("underfitting", message)
    elif has_room_to_overfit(idle_slopes, r_squared, rows, in_time=found.in_time):
        ratio = 1.0 if loses_to_mean else OVERFITTING_RATIO
        if _ratio_p_value(found, ratio) < ALARM_RATE:
            yield _overfitting_finding(found, target, loses_to_mean, can_penalise)


def explains_little(r_squared: float, rows: float) -> bool:
    """Whether R² is small, on enough rows to show it."""
    r_squared = max(r_squared, 0.0)
    if r_squared >= EXPLAINS_LITTLE:
        return False
    shortfall = math.atanh(EXPLAINS_LITTLE**0.5) - math.atanh(r_squared**0.5)
    return shortfall > correlation_margin(rows)


def has_room_to_overfit(idle_slopes: int, r_squared: float, rows: float, *, in_time: bool) -> bool:
    """Whether the fit explains something of its training rows, with enough slopes to spare."""
    if in_time and idle_slopes < IDLE_PER_ROW_IN_TIME * rows:
        return False
    return idle_slopes >= FEWEST_IDLE_SLOPES and r_squared > EXPLAINS_LITTLE


def _ratio_p_value(found: Generalisation, ratio: float) -> float:
    """Of an F test that held-out RMSE is no more than this multiple of training RMSE."""
    inverse = (ratio * found.training.rmse() / found.held_out.rmse()) ** 2
    return float(special.fdtr(found.training.target.rows, found.held_out.target.rows, inverse))


def _overfitting_finding(
    found: Generalisation, target: Factor, loses_to_mean: bool, can_penalise: bool
) -> Finding:
    scale = f" of {target.name()}" if target.is_transformed else ""
    claim = (
        f"The model overfits: its RMSE{scale} is {figure(found.training.rmse())} on the training "
        f"rows but {figure(found.held_out.rmse())} on held-out rows"
    )
    if loses_to_mean:
        claim += f", no better than predicting the mean ({figure(found.held_out.baseline_rmse())})"
    advice = "--penalty ridge, or fewer features" if can_penalise else "fewer features or more rows"
    return Finding("overfitting", f"{claim}. Try {advice}.")
