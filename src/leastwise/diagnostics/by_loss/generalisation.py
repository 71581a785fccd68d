"""Overfitting and underfitting, by the fit's own loss.

One outlier can swamp a mean loss, but it costs a constant as much as it costs the model. So what
is compared is the model's gain over a constant: on the training rows, and on held-out ones.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from scipy import special

from leastwise.design.terms import Factor
from leastwise.diagnostics.generalisation import (
    OVERFITTING_RATIO,
    explains_little,
    has_room_to_overfit,
)
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.figures import LOSS_NAMES, LossRecord
from leastwise.findings import Finding
from leastwise.inference.loss_error import LossError
from leastwise.support.wording import figure


class Losses(NamedTuple):
    record: LossRecord
    training: LossError
    held_out: LossError
    has_same_rows: bool  # as under cross-validation in random folds
    in_time: bool

    def as_squares(self, ratio: float) -> float:
        """A ratio of losses as one of squared errors. The pinball loss grows only as the error."""
        return ratio**2 if "quantile" in self.record else ratio


def check_losses(found: Losses, target: Factor, idle_slopes: int) -> Iterator[Finding]:
    training = found.training
    share_gained = training.share_gained
    if share_gained is None or not training.model.loss > 0:
        return
    r_squared = 1 - found.as_squares(1 - share_gained)
    loses_to_constant = found.held_out.gain <= 0
    name = LOSS_NAMES[found.record["kind"]]
    if loses_to_constant and explains_little(r_squared, training.observations):
        message = (
            f"The model underfits: on held-out rows its {name} is no lower than a constant's. "
            "Try other features, products or transforms."
        )
        yield Finding("underfitting", message)
        return

    if not has_room_to_overfit(
        idle_slopes, r_squared, training.observations, in_time=found.in_time
    ):
        return
    if _p_value(found, ratio=1.0 if loses_to_constant else OVERFITTING_RATIO) < ALARM_RATE:
        scale = f" in {target.name()}" if target.is_transformed else ""
        message = (
            f"The model overfits: its mean {name}{scale} is {_against_constant(training)} on the "
            f"training rows, but {_against_constant(found.held_out)} on held-out rows. "
            "Try fewer features or more rows."
        )
        yield Finding("overfitting", message)


def _p_value(found: Losses, ratio: float) -> float:
    """That the gain which held-out rows lose raises the errors by no more than this ratio."""
    training = found.training
    held_out = found.held_out
    lost = training.gain / training.loss_weight - held_out.gain / held_out.loss_weight
    if lost <= 0:
        return 1.0
    growth = found.as_squares(1 + lost * training.loss_weight / training.model.loss)
    p_value = float(special.fdtr(training.observations, held_out.observations, ratio**2 / growth))
    if found.has_same_rows:
        return p_value
    # Other rows may simply offer less to gain.
    std_error = math.hypot(_gain_error(training), _gain_error(held_out))
    return max(p_value, float(special.ndtr(-lost / std_error)) if std_error else 0.0)


def _gain_error(error: LossError) -> float:
    """The standard error of the mean gain."""
    spread = max(0.0, error.gain_squares - error.gain * (error.gain / error.observations))
    return math.sqrt(spread) / error.loss_weight


def _against_constant(error: LossError) -> str:
    ours = figure(error.model.loss / error.loss_weight)
    return f"{ours} (a constant's is {figure(error.constant.loss / error.loss_weight)})"
