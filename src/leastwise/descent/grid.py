"""A grid of batch sizes and rates. Rates share each pass over the rows, and batch sizes share the cores."""

import re
import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.descent.loop import Rule, Run, descend
from leastwise.descent.problem import DescentProblem
from leastwise.descent.schedule import Fixed
from leastwise.errors import OptionError
from leastwise.parallel.threads import result_of, thread_count
from leastwise.support.arguments import check_number, check_whole
from leastwise.support.progress import Progress
from leastwise.support.wording import quoted

MAX_RUNS = 2_000
DEFAULT_SIZES = (8, 32, 128, 512, "full")
DEFAULT_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
RATES_PER_PASS = 32  # more would push their weights out of the fastest cache


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    batch_size: int
    rate: float
    run: Run

    def seconds(self) -> float:
        return self.run.history[-1].seconds

    def error(self) -> float:
        kept = self.run.history[self.run.best_epoch - 1]
        return kept.train_rmse if kept.validation_rmse is None else kept.validation_rmse


def batch_sizes(given: Any) -> list[int | str]:
    """From a list, or text such as "8,128,full" or "8..512", which doubles."""

    def expand(text: str) -> list[Any]:
        if doubling := re.fullmatch(r"(\d+)\.\.(\d+)", text):
            first, last = map(int, doubling.groups())
            return [first << step for step in range(63) if 0 < first << step <= last]
        return _steps(text, int) if text != "full" else [text]

    sizes = _values("batch_sizes", DEFAULT_SIZES if given is None else given, expand)
    for size in sizes:
        if size != "full":
            check_whole("Each batch size, unless full,", size, 1)
    return sizes


def learning_rates(given: Any) -> list[float]:
    """From a list, or text such as "0.01,0.1", "0.001..1:7" in equal ratios, or "0.005:0.015:0.001" in steps."""

    def expand(text: str) -> list[float]:
        if not (spread := re.fullmatch(r"(.+?)\.\.([^:]+)(?::(\d{1,4}))?", text)):
            return _steps(text, float)
        first, last = float(spread[1]), float(spread[2])
        if not 0 < first < last < np.inf:
            raise ValueError
        count = int(spread[3] or round(2 * (np.log10(last) - np.log10(first))) + 1)
        return [float(f"{rate:.3g}") for rate in np.geomspace(first, last, count)]

    rates = _values("learning_rates", DEFAULT_RATES if given is None else given, expand)
    for rate in rates:
        check_number("Each learning rate", rate, 0, ends="()")
    return sorted(set(map(float, rates)))


def _steps(text: str, parse: Callable[[str], Any]) -> list[Any]:
    if ":" not in text:
        return [parse(text)]
    first, last, step = map(parse, text.split(":"))
    if not (step > 0 and 0 <= (last - first) / step < MAX_RUNS):
        raise ValueError
    return [
        round(first + step * count, 12) for count in range(int((last - first) / step + 1e-9) + 1)
    ]


def _values(name: str, given: Any, expand: Callable[[str], list[Any]]) -> list[Any]:
    entries = (
        given.split(",")
        if isinstance(given, str)
        else given
        if isinstance(given, Iterable)
        else [given]
    )
    try:
        values = [
            value
            for entry in entries
            for value in (expand(entry.strip()) if isinstance(entry, str) else [entry])
        ]
    except ValueError:
        values = []
    if not values:
        raise OptionError(
            f"{name} cannot be {quoted(given)}. Give a list like 8,32, or a range like 8..512 or 10:50:10."
        )
    return values


def run_grid(
    descent_problem: DescentProblem,
    rule: Rule,
    sizes: list[int | str],
    rates: list[float],
    threads: int | None,
    quiet: bool,
) -> list[Cell]:
    count = descent_problem.batches.count
    batches = sorted({count if isinstance(size, str) else min(int(size), count) for size in sizes})
    if len(batches) * len(rates) > MAX_RUNS:
        raise OptionError(
            f"The grid has {len(batches) * len(rates):,} runs; the limit is {MAX_RUNS:,}. Thin it out."
        )
    threads = (
        thread_count(threads) if descent_problem.options.backend == "native" else 1
    )  # a framework threads itself
    groups = min(len(rates), max(-(-threads // len(batches)), -(-len(rates) // RATES_PER_PASS)))
    passes = [(size, rates[group::groups]) for size in reversed(batches) for group in range(groups)]

    with (
        ThreadPoolExecutor(threads) as pool,
        Progress("Sweeping", len(passes) * rule.epochs, "epochs", quiet) as progress,
    ):

        def share_a_pass(size: int, some: list[float]) -> list[Cell]:
            runs = _descend(descent_problem, rule, size, some, progress.advance)
            progress.advance(rule.epochs - max(len(run.history) for run in runs))
            return [Cell(size, rate, run) for rate, run in zip(some, runs, strict=True)]

        if threads == 1:
            cells = [cell for one in passes for cell in share_a_pass(*one)]
        else:
            cells = [
                cell
                for future in [pool.submit(share_a_pass, *one) for one in passes]
                for cell in result_of(future)
            ]
    for size in batches:
        alone = _seconds_per_epoch(descent_problem, size)
        for run in (cell.run for cell in cells if cell.batch_size == size):
            run.history = [epoch._replace(seconds=epoch.epoch * alone) for epoch in run.history]
    return sorted(cells, key=lambda cell: (cell.batch_size, cell.rate))


def _descend(
    descent_problem: DescentProblem,
    rule: Rule,
    size: int,
    rates: list[float],
    advance: Callable[[float], None],
) -> list[Run]:
    schedule = Fixed(size, np.array(rates), descent_problem.options.momentum or 0.0)
    return descend(
        descent_problem.batches,
        descent_problem.optimality_gap,
        schedule,
        rule,
        descent_problem.order(),
        advance,
    )


def _seconds_per_epoch(descent_problem: DescentProblem, size: int) -> float:
    """What one run takes when it has the loop and the machine to itself. The rate makes no difference to that."""
    epochs = max(1, min(15, 300_000 // descent_problem.batches.count))
    (run,) = _descend(
        descent_problem, Rule("partial", epochs, None, 0), size, [0.0], lambda _: None
    )
    return statistics.median(
        later - earlier
        for earlier, later in pairwise([0.0, *(epoch.seconds for epoch in run.history)])
    )
