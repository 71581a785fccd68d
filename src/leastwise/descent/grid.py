"""A run for every pair of a batch size and a rate.

Rates share each pass over the rows, and batch sizes share the cores.
"""

import math
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leastwise.descent.batches import Advance, ignore_progress
from leastwise.descent.loop import descend
from leastwise.descent.problem import DescentProblem
from leastwise.descent.ranges import MAX_RUNS
from leastwise.descent.schedule import Schedule, rows_per_batch
from leastwise.descent.stopping import StopRule
from leastwise.descent.trajectory import Trajectory
from leastwise.errors import OptionError
from leastwise.parallel.threads import result_of, thread_count
from leastwise.support.progress import Progress

RATES_PER_PASS = 32  # more would push their weights out of the fastest cache

# An epoch is timed over about this many rows in all, but at least once.
TIMED_ROWS = 300_000
MAX_TIMED_EPOCHS = 15


@dataclass(frozen=True, slots=True, eq=False)
class GridPoint:
    """A batch size and a rate, and the run that they gave."""

    batch_size: int
    rate: float
    run: Trajectory

    def seconds(self) -> float:
        """How long the run would take alone."""
        return self.run.history[-1].seconds

    def error(self) -> float:
        """The RMSE of the weights that the run keeps: on the validation rows, if there are any."""
        kept = self.run.kept_epoch
        return kept.train_rmse if kept.validation_rmse is None else kept.validation_rmse


class _RunGroup(NamedTuple):
    """Runs that share their passes over the rows."""

    batch_size: int
    rates: list[float]


def run_grid(
    problem: DescentProblem,
    rule: StopRule,
    batch_sizes: list[int | str],
    rates: list[float],
    *,
    threads: int | None,
    quiet: bool,
) -> list[GridPoint]:
    """Every point of the grid, by batch size and then by rate."""
    sizes = sorted({rows_per_batch(size, problem.batches.count) for size in batch_sizes})
    runs = len(sizes) * len(rates)
    if runs > MAX_RUNS:
        raise OptionError(f"The grid has {runs:,} runs; the limit is {MAX_RUNS:,}. Thin it out.")

    # A framework has threads of its own.
    threads = thread_count(threads) if problem.options.backend == "native" else 1
    groups = _group_runs(sizes, rates, threads)
    points = _run_groups(problem, rule, groups, threads, quiet=quiet)

    # Runs that shared passes and cores cannot be timed apart, so each size is timed alone.
    for size in sizes:
        seconds_per_epoch = _seconds_per_epoch(problem, size)
        for point in points:
            if point.batch_size == size:
                _retime(point.run, seconds_per_epoch)
    return sorted(points, key=lambda point: (point.batch_size, point.rate))


def _group_runs(sizes: list[int], rates: list[float], threads: int) -> list[_RunGroup]:
    """Deal each size's rates into as few groups as keep every thread busy and fit in cache."""
    to_fill_threads = math.ceil(threads / len(sizes))
    to_fit_cache = math.ceil(len(rates) / RATES_PER_PASS)
    per_size = min(len(rates), max(to_fill_threads, to_fit_cache))
    return [
        _RunGroup(batch_size=size, rates=rates[first::per_size])
        for size in reversed(sizes)
        for first in range(per_size)
    ]


def _run_groups(
    problem: DescentProblem, rule: StopRule, groups: list[_RunGroup], threads: int, *, quiet: bool
) -> list[GridPoint]:
    with (
        ThreadPoolExecutor(threads) as pool,
        Progress("Sweeping", len(groups) * rule.epochs, "epochs", quiet=quiet) as progress,
    ):

        def run_group(group: _RunGroup) -> list[GridPoint]:
            runs = _descend(problem, rule, group, progress.advance)
            unused_epochs = rule.epochs - max(len(run.history) for run in runs)
            progress.advance(unused_epochs)
            return [
                GridPoint(batch_size=group.batch_size, rate=rate, run=run)
                for rate, run in zip(group.rates, runs, strict=True)
            ]

        if threads == 1:
            return [point for group in groups for point in run_group(group)]
        futures = [pool.submit(run_group, group) for group in groups]
        return [point for future in futures for point in result_of(future)]


def _descend(
    problem: DescentProblem, rule: StopRule, group: _RunGroup, advance: Advance
) -> list[Trajectory]:
    momentum = problem.options.momentum or 0.0
    schedule = Schedule(group.batch_size, np.array(group.rates), momentum)
    order = problem.row_order()
    return descend(problem.batches, problem.optimality_gap, schedule, rule, order, advance)


def _seconds_per_epoch(problem: DescentProblem, batch_size: int) -> float:
    """The median time of an epoch, for a run that has the loop and the machine to itself."""
    epochs = max(1, min(MAX_TIMED_EPOCHS, TIMED_ROWS // problem.batches.count))
    standing_still = _RunGroup(batch_size, rates=[0.0])  # the rate makes no difference to the time
    (run,) = _descend(problem, StopRule("partial", epochs), standing_still, ignore_progress)
    times = [0.0, *(epoch.seconds for epoch in run.history)]
    return statistics.median(later - earlier for earlier, later in pairwise(times))


def _retime(run: Trajectory, seconds_per_epoch: float) -> None:
    run.history = [entry._replace(seconds=entry.epoch * seconds_per_epoch) for entry in run.history]
