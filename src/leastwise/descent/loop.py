"""The one loop over epochs, for a single run or for many that share their passes over the rows."""

import math
import time

import numpy as np

from leastwise.descent.backends import Iterates
from leastwise.descent.batches import Advance, Batches, RowOrder
from leastwise.descent.optimality_gap import Errors, OptimalityGap
from leastwise.descent.schedule import Schedule
from leastwise.descent.stopping import Referee, StopRule
from leastwise.descent.trajectory import Epoch, FinalSettings, Trajectory


def descend(
    batches: Batches,
    optimality_gap: OptimalityGap,
    schedule: Schedule,
    rule: StopRule,
    order: RowOrder,
    advance: Advance,
    start: Iterates | None = None,
) -> list[Trajectory]:
    """Make a run for each of the schedule's rates, until every one has stopped.

    They begin at zero weights, unless there is a `start` to continue, which is updated in place.
    """
    iterates = start or Iterates.zeros(len(schedule.current.rates), len(optimality_gap.optimum))
    runs = [
        Trajectory(adapted=schedule.adapts, latest_excess=errors.excess)
        for errors in optimality_gap.measure(iterates.weights)
    ]
    active = runs  # those that have not stopped, in the order of the iterates' rows
    referee = Referee(rule, optimality_gap, can_overshoot=schedule.can_overshoot)
    began = time.perf_counter()

    with np.errstate(all="ignore"):  # a diverging run overflows, and is then judged for it
        for epoch in range(1, rule.epochs + 1):
            settings = schedule.next_settings(iterates)
            batches.epoch(iterates, order, settings, advance)
            measured = optimality_gap.measure(iterates.weights)
            seconds = time.perf_counter() - began
            # A schedule that adapts has only one run.
            schedule.observe(improved=measured[0].excess < active[0].latest_excess)

            going = []
            for place, errors in enumerate(measured):
                run = active[place]
                run.history.append(_history_entry(epoch, seconds, errors, optimality_gap))
                status = referee.verdict(run, errors, settings, place)
                run.note(errors.excess, iterates.weights[place], is_last=status is not None)
                if status is None:
                    going.append(place)
                else:
                    run.status = status
                    run.final_settings = FinalSettings.of(settings, place, batches.count)

            if not going:
                break
            if len(going) < len(active):
                active = [active[place] for place in going]
                iterates = iterates.take(going)
                schedule.keep(going)
    return runs


def _history_entry(epoch: int, seconds: float, errors: Errors, gap: OptimalityGap) -> Epoch:
    train_rmse = math.sqrt(errors.training)
    validation_rmse = None if errors.validation is None else math.sqrt(errors.validation)
    distance = gap.distance(errors.excess)
    # By position, since keywords would slow a line that runs for every epoch of every run.
    return Epoch(epoch, train_rmse, validation_rmse, seconds, distance)
