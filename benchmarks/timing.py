"""Racing contenders fairly, and writing down the result."""

import functools
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from leastwise.support.wording import duration

US = "Leastwise"
COMMAND = str(Path(sys.executable).with_name("leastwise"))
HEADER = ["Job", US, "Peers", "Speed-up", "Target"]
BY_DEFAULT = "by default"
WITH_DEFAULT = [*HEADER, "With folds and checks"]
BARE = {"folds": 0, "no_checks": True}  # for a race with peers that have neither
MANY_CORES = 16

FEWEST_ROUNDS = 3
MOST_ROUNDS = 7
BUDGET = 0.6  # seconds for a row, past which it gets no more than the fewest rounds
SHORTEST_SAMPLE = 0.02  # seconds. A quicker job is repeated within its turn
GLANCE = 0.01  # seconds between looks at whether the other threads are idle
MOST_GLANCES = 25

SMOKE_VARIABLE = "BENCHMARKS_SMOKE"  # in the environment, so that child processes see it
SMOKE_SHRINKAGE = 100
SMOKE_FLOOR = 600  # rows, enough for two rolling windows


def is_smoke():
    return SMOKE_VARIABLE in os.environ


def scaled(count, floor=SMOKE_FLOOR):
    """The count itself or, in a smoke run, a hundredth of it, down to the floor."""
    return min(count, max(floor, count // SMOKE_SHRINKAGE)) if is_smoke() else count


def race(contenders, agree=1e-6):
    """Each contender's median seconds, interleaved, after a warm-up whose answers must agree."""
    answers = {}
    warm_ups = {}
    for name, run in contenders.items():
        start = time.perf_counter()
        answers[name] = run()
        warm_ups[name] = time.perf_counter() - start
    if agree is not None:
        _check(answers, agree)
    if is_smoke():
        return warm_ups
    answers.clear()
    samples = {name: [] for name in contenders}
    deadline = time.perf_counter() + BUDGET
    for done in range(MOST_ROUNDS):
        if done >= FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        for name, run in contenders.items():
            samples[name].append(_time(run))
    return {name: statistics.median(times) for name, times in samples.items()}


def _check(answers, agree):
    for name, answer in answers.items():
        if answer is not None:
            ours = np.ravel(answers[US])
            gap = np.abs(np.ravel(answer) - ours).max() / np.abs(ours).max()
            assert gap <= agree, f"{name} differs from {US} by {gap:.1e}"


def _time(run):
    _wait_for_quiet()
    times = []
    while sum(times) < SHORTEST_SAMPLE:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _wait_for_quiet():
    """The last contender's idle threads spin for a while, and would slow the next."""
    for _ in range(MOST_GLANCES):
        before = time.process_time()
        time.sleep(GLANCE)
        if time.process_time() - before < GLANCE / 5:
            return


def row(job, times, target=1, against=None):
    """A table row: our speed-up over the named peer, or else the fastest."""
    peers = {name: seconds for name, seconds in times.items() if name != US}
    if not peers:
        return [job, duration(times[US]), "", "", ""]
    ratio = (peers[against] if against else min(peers.values())) / times[US]
    listed = ", ".join(f"{name} {duration(peers[name])}" for name in sorted(peers, key=peers.get))
    goal = (
        f"{target:g}×"
        + (f" {against}" if against else "")
        + ("" if ratio >= target else ", **missed**")
    )
    return [job, duration(times[US]), listed, f"{float(f'{ratio:.3g}'):g}×", goal]


def row_with_default(job, times, target=1):
    """A row for a bare fit, which ends with our time by default."""
    raced = {name: seconds for name, seconds in times.items() if name != BY_DEFAULT}
    return [*row(job, raced, target), duration(times[BY_DEFAULT])]


def growth(job, larger, smaller, most):
    """A row for how many times longer the larger job takes."""
    times = race({US: larger, "smaller": smaller}, agree=None)
    ratio = times[US] / times["smaller"]
    missed = "" if ratio <= most else ", **missed**"
    return [job, duration(times[US]), "", f"{ratio:.2f}× the time", f"at most {most:g}×{missed}"]


def needs_many_cores(job, goal):
    return [job, f"Not timed: it needs {MANY_CORES} cores", "", "", goal]


def process(*arguments):
    """A contender that is a whole process."""

    def run():
        done = subprocess.run(
            list(map(str, arguments)), capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{arguments} failed:\n{done.stderr}"

    return run


def peak_memory(*arguments):
    """The most megabytes that a process holds."""
    # Through a small go-between, because a child starts with its parent's peak.
    script = (
        "import resource as r, subprocess as s, sys; "
        "s.run(sys.argv[1:], check=True, capture_output=True); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", script, *map(str, arguments)],
        check=True,
        stdout=subprocess.PIPE,
    )
    return int(done.stdout) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def elsewhere(python, module, *arguments):
    """The rows that a suite prints as JSON, run in a process or an environment of its own."""
    return json.loads(
        subprocess.run(
            [python, "-m", module, *arguments], check=True, stdout=subprocess.PIPE
        ).stdout
    )


@functools.lru_cache(maxsize=6)
def simulated(rows, columns, seed=0):
    """Suites share these arrays, so copy them before changing them."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((scaled(rows), columns))
    X += 3
    return X, X @ random.standard_normal(columns) + random.standard_normal(len(X))


def as_table(X, y):
    return pl.from_numpy(X, [f"x{at}" for at in range(X.shape[1])], orient="row").with_columns(y=y)


def simulated_frame(rows, columns, seed=0):
    return as_table(*simulated(rows, columns, seed))


def mixed_frame(rows, columns=9, categories=2, levels=7):
    """A pandas frame of numbers and of categories in text."""
    X, y = simulated(rows, columns, seed=3)
    random = np.random.default_rng(3)
    names = np.array([f"level {at}" for at in range(levels)])
    chosen = {f"c{at}": names[random.integers(0, levels, len(y))] for at in range(categories)}
    return as_table(X.round(4), y).drop("y").to_pandas().assign(**chosen, y=y.round(4))


def shape(rows, columns):
    return f"{rows:,} × {columns:,}"
