"""What the user is told when a run diverges, or runs out of epochs."""

import math

from leastwise.descent.batches import Batches
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.schedule import stable_rate
from leastwise.descent.stopping import StopRule
from leastwise.descent.trajectory import Trajectory
from leastwise.errors import DivergenceError
from leastwise.support.wording import counted, figure

# Conjugate steps may end on any momentum, but only one in [0, 1) has a stable rate.
MAX_STABLE_MOMENTUM = 0.999


def divergence_error(
    run: Trajectory, batches: Batches, optimality_gap: OptimalityGap, *, rate_was_auto: bool
) -> DivergenceError:
    """The error for a run that diverged. It names a rate that would not."""
    settings = run.final_settings
    assert settings is not None
    momentum = min(max(settings.momentum, 0.0), MAX_STABLE_MOMENTUM)
    stable = stable_rate(settings.batch_size, momentum, batches, optimality_gap)

    first_rmse = math.sqrt(optimality_gap.starting_error)
    last_rmse = run.history[-1].train_rmse
    if math.isfinite(last_rmse):
        growth = f"went from {figure(first_rmse)} to {figure(last_rmse)}"
    else:
        growth = "overflowed"

    if rate_was_auto:
        advice = (
            "The columns are too unequal, or too nearly collinear. "
            "Use --scale standard, or the direct solver."
        )
    else:
        advice = (
            f"A rate of {stable:g} is stable here. "
            f"Use --learning-rate {stable:g}, or leave the rate on auto."
        )

    epochs = len(run.history)
    return DivergenceError(
        f"Descent diverged in epoch {epochs}: at rate {settings.rate:g} with batches of "
        f"{settings.batch_size:,}, training RMSE {growth}.\n{advice}",
        {
            "status": "diverged",
            "epochs": epochs,
            "stable_rate": stable,
            "history": run.history_records(),
        },
    )


def shortfall_message(run: Trajectory, rule: StopRule, optimality_gap: OptimalityGap) -> str:
    """How far off a run is that missed its stop rule."""
    last = run.history[-1]
    if rule.kind == "direct":
        reached = figure(last.validation_rmse, 6)
        best = figure(math.sqrt(optimality_gap.best_validation_error or 0), 6)
        shortfall = f"validation RMSE is {reached}, against the direct solution's {best}"
    else:
        reached = figure(last.train_rmse, 6)
        best = figure(math.sqrt(optimality_gap.best_error), 6)
        shortfall = f"training RMSE is {reached}, against {best} at the optimum"
    if last.distance is not None:
        distance = figure(last.distance, 3)
        shortfall += f", and the weights are {distance} standard errors from the optimum"
    return (
        f"Descent did not meet its stop rule ({rule.kind}) in {counted(rule.epochs, 'epoch')}: "
        f"{shortfall}. "
        "Allow more epochs, or leave the batch size, rate and scale at their defaults."
    )
