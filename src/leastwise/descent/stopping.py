"""When a run stops, and whether it has converged or diverged."""

import math
from dataclasses import dataclass
from typing import Literal

from leastwise.descent.batches import StepSettings
from leastwise.descent.optimality_gap import Errors, OptimalityGap
from leastwise.descent.trajectory import Status, Trajectory
from leastwise.options import StopKind, TrainingOptions

RuleKind = StopKind | Literal["partial"]

STOPS_THAT_VALIDATE = ("direct", "patience")

USUAL_FACTOR = 1.001  # times the direct solution's RMSE
FIXED_EPOCHS = 100  # for a run that never stops early

# Unless the user sets it, the limit on epochs is a budget of rows over the rows of one epoch.
MAX_DEFAULT_EPOCHS = 10_000
MAX_CHARGED_ROWS = 1e6  # a longer epoch counts as this long, so that large data still gets some

# A run has blown up at this many times its starting error. A row far from the others can cause a
# passing spike below this.
BLOWN_UP = 1e8
ROUNDING_MARGIN = 1 + 1e-9  # an error within this factor of the starting error is no worse


@dataclass(frozen=True, slots=True)
class StopRule:
    """When to stop. The kinds are:

    optimum   when the training RMSE is within `factor` of the optimum's or, with no factor, when
              the weights are within a tenth of a standard error of it
    direct    when the validation RMSE is within `factor` of the direct solution's
    patience  when the validation error has not improved for `patience` epochs
    never     after `epochs`
    partial   the same, but it is no failure to end with a larger error than zero weights have
    """

    kind: RuleKind
    epochs: int  # the most to run
    factor: float | None = None
    patience: int = 0

    @classmethod
    def of(
        cls,
        options: TrainingOptions,
        *,
        default_kind: StopKind,
        rate_is_fixed: bool,
        rows: int,
        row_budget: float,
    ) -> "StopRule":
        """The rule that the options ask for, with defaults for what they leave open."""
        kind = options.stop or default_kind
        default_factor = USUAL_FACTOR if rate_is_fixed or kind == "direct" else None
        return cls(
            kind=kind,
            epochs=options.epochs or _default_epochs(kind, rows, row_budget),
            factor=options.stop_factor or default_factor,
            patience=options.patience,
        )

    def allowed_excess(self, gap: OptimalityGap) -> float:
        """The excess at which a run has converged. For most kinds, none is low enough."""
        if self.kind != "optimum":
            return -math.inf
        if not self.factor:
            return gap.negligible_excess
        return max((self.factor**2 - 1) * gap.best_error, gap.floor)

    def allowed_validation_error(self, gap: OptimalityGap) -> float:
        """The same for the validation error."""
        if self.kind != "direct":
            return -math.inf
        factor = self.factor or 1.0
        return factor**2 * (gap.best_validation_error or 0.0) + gap.floor


def _default_epochs(kind: StopKind, rows: int, row_budget: float) -> int:
    """The limit falls as the rows grow, so that a lost cause ends."""
    if kind == "never":
        return FIXED_EPOCHS
    affordable = row_budget / min(rows, MAX_CHARGED_ROWS)
    return int(min(MAX_DEFAULT_EPOCHS, affordable))


class Referee:
    """Applies a stop rule to each run, after each epoch."""

    def __init__(
        self, rule: StopRule, optimality_gap: OptimalityGap, *, can_overshoot: bool
    ) -> None:
        self.rule = rule
        self.can_overshoot = can_overshoot
        self.optimality_gap = optimality_gap
        self.allowed_excess = rule.allowed_excess(optimality_gap)
        self.allowed_validation_error = rule.allowed_validation_error(optimality_gap)
        self.blown_up_error = BLOWN_UP * optimality_gap.starting_error
        self.no_worse_error = optimality_gap.starting_error * ROUNDING_MARGIN

    def verdict(
        self, run: Trajectory, errors: Errors, settings: StepSettings, place: int
    ) -> Status | None:
        """How the run ends with its latest epoch, or None if it goes on.

        `place` is that of the run's rate among the settings.
        """
        if self.can_overshoot and self._is_overshooting(run, errors, settings, place):
            return "diverged"
        if math.isnan(errors.training) or errors.training > self.blown_up_error:
            return "diverged"
        if errors.excess <= self.allowed_excess:
            return "converged"
        if errors.validation is not None:
            if errors.validation <= self.allowed_validation_error:
                return "converged"
            if self.rule.kind == "patience" and self._patience_ends(run, errors.validation):
                is_no_worse = run.kept_epoch.train_rmse**2 <= self.no_worse_error
                return "converged" if is_no_worse else "diverged"
        if len(run.history) < self.rule.epochs:
            return None
        return self._verdict_at_limit(errors)

    def _is_overshooting(
        self, run: Trajectory, errors: Errors, settings: StepSettings, place: int
    ) -> bool:
        """Whether the excess rose, at a rate above 2 (1 + momentum) / the largest curvature.

        Past that rate even exact gradients overshoot by more at every step, so there is no need
        to wait and see.
        """
        gap = self.optimality_gap
        is_rising = errors.excess > run.latest_excess and errors.excess > gap.floor
        if not is_rising:
            return False
        return bool(settings.rates[place] * gap.steepest > 2 * (1 + settings.momentum))

    def _patience_ends(self, run: Trajectory, validation_error: float) -> bool:
        """Note the latest epoch if it is the run's best, and say if the best is too long ago."""
        epoch = len(run.history)
        if validation_error < run.best_validation_error:
            run.best_validation_error = validation_error
            run.best_epoch = epoch
        return epoch - (run.best_epoch or 0) >= self.rule.patience

    def _verdict_at_limit(self, errors: Errors) -> Status:
        if self.rule.kind == "partial":  # one small chunk may well mislead
            return "completed"
        if errors.training > self.no_worse_error:
            return "diverged"
        return "completed" if self.rule.kind == "never" else "epoch_limit"
