"""The one loop: row order, schedule, history and stopping, for one run or for many that share their passes."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.descent.backends import State
from leastwise.descent.batches import Batches, RowOrder, StepSettings
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.schedule import Fixed

Status = Literal["converged", "completed", "diverged", "epoch_limit"]

NEAR_OPTIMUM = 0.1**2  # a tenth of a standard error
BLOWN_UP = 1e8  # times the error at the start; a row far from the others can cause a passing spike below this


class Epoch(NamedTuple):
    epoch: int
    train_rmse: float
    validation_rmse: float | None
    seconds: float  # since the first epoch began
    distance: float | None  # from the optimum, in standard errors


@dataclass(frozen=True, slots=True)
class Rule:
    """When to stop. `factor` applies to RMSE; without one, `optimum` means a tenth of a standard error."""

    kind: str
    epochs: int
    factor: float | None
    patience: int

    def allowed_excess(self, optimality_gap: OptimalityGap) -> float:
        allowed = (
            (self.factor**2 - 1) * optimality_gap.best_error
            if self.factor
            else NEAR_OPTIMUM * optimality_gap.noise
        )
        return max(allowed, optimality_gap.floor)

    def allowed_validation_error(self, optimality_gap: OptimalityGap) -> float:
        return (self.factor or 1.0) ** 2 * (
            optimality_gap.best_validation_error or 0.0
        ) + optimality_gap.floor


@dataclass(slots=True)
class Run:
    status: Status = "epoch_limit"
    history: list[Epoch] = field(default_factory=list)
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    excess: float = math.inf  # of `weights`
    step_settings: StepSettings | None = None  # of its last epoch
    was_fixed: bool = True  # whether every epoch had that pace
    least_error: float = math.inf  # on the validation rows, and the epoch that reached it
    best_epoch: int = 0


def descend(
    batches: Batches,
    optimality_gap: OptimalityGap,
    schedule: Fixed,
    rule: Rule,
    order: RowOrder,
    advance: Callable[[float], None],
    state: State | None = None,
) -> list[Run]:
    """A run for each of the schedule's rates, from zero weights unless a state is given to continue."""
    state = state or State.zeros(len(schedule.current.rates), len(optimality_gap.optimum))
    active = runs = [
        Run(excess=excess, was_fixed=type(schedule) is Fixed)
        for excess, _, _ in optimality_gap.measure(state.weights)
    ]
    judge, excesses, began = (
        _Judge(optimality_gap, rule),
        [run.excess for run in runs],
        time.perf_counter(),
    )
    with np.errstate(all="ignore"):  # a diverging run overflows, and is then judged for it
        for epoch in range(1, rule.epochs + 1):
            step_settings = schedule.step_settings(state)
            batches.epoch(state, order, step_settings, advance)
            measured, seconds, going = (
                optimality_gap.measure(state.weights),
                time.perf_counter() - began,
                [],
            )
            schedule.observe(measured[0][0] < excesses[0])
            for at, (excess, training, validation) in enumerate(measured):
                run = active[at]
                distance = (
                    math.sqrt(excess / optimality_gap.noise) if optimality_gap.noise else None
                )
                run.history.append(
                    Epoch(
                        epoch,
                        math.sqrt(training),
                        validation and math.sqrt(validation),
                        seconds,
                        distance,
                    )
                )
                rising = excess > excesses[at] and excess > optimality_gap.floor
                status = judge(
                    run,
                    excess,
                    training,
                    validation,
                    rising and schedule.is_given and judge.is_unstable(step_settings, at),
                )
                if run.best_epoch == epoch or (status and not run.best_epoch):
                    run.weights, run.excess = state.weights[at].copy(), excess
                if status:
                    run.status, run.step_settings = (
                        status,
                        step_settings._replace(rates=step_settings.rates[at : at + 1]),
                    )
                else:
                    going.append(at)
            if not going:
                break
            excesses = [measured[at][0] for at in going]
            if len(going) < len(active):
                active, state = (
                    [active[at] for at in going],
                    State(state.weights[going], state.velocity[going]),
                )
                schedule.keep(going)
    return runs


class _Judge:
    def __init__(self, optimality_gap: OptimalityGap, rule: Rule) -> None:
        self.optimality_gap, self.rule = optimality_gap, rule
        self.allowed_excess = (
            rule.allowed_excess(optimality_gap) if rule.kind == "optimum" else -1.0
        )
        self.allowed_error = (
            rule.allowed_validation_error(optimality_gap) if rule.kind == "direct" else -1.0
        )

    def is_unstable(self, step_settings: StepSettings, run: int) -> bool:
        """Past this rate even exact gradients overshoot by more at every step, so there is no need to wait and see."""
        return bool(
            step_settings.rates[run] * self.optimality_gap.steepest
            > 2 * (1 + step_settings.momentum)
        )

    def __call__(
        self, run: Run, excess: float, training: float, validation: float | None, is_doomed: bool
    ) -> Status | None:
        epoch, start = len(run.history), self.optimality_gap.starting_error
        if is_doomed or not training <= BLOWN_UP * start:
            return "diverged"
        if excess <= self.allowed_excess or (
            validation is not None and validation <= self.allowed_error
        ):
            return "converged"
        if self.rule.kind == "patience" and validation is not None:
            if validation < run.least_error:
                run.least_error, run.best_epoch = validation, epoch
            if epoch - run.best_epoch >= self.rule.patience:
                return (
                    "converged"
                    if run.history[run.best_epoch - 1].train_rmse ** 2 <= start * (1 + 1e-9)
                    else "diverged"
                )
        if epoch < self.rule.epochs:
            return None
        if (
            training > start * (1 + 1e-9) and self.rule.kind != "partial"
        ):  # one small chunk may well mislead
            return "diverged"
        return "completed" if self.rule.kind in ("never", "partial") else "epoch_limit"
