"""Racing contenders fairly, and writing down the result."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from leastwise.support.wording import duration

US = "Leastwise"
COMMAND = str(Path(sys.executable).with_name("leastwise"))
HEADER = ["Job", US, "Peers", "Speed-up", "Target"]


def race(contenders, agree=1e-6, rounds=5, budget=20.0):
    """Each contender's median seconds, interleaved. Its warm-up's answer must agree with ours."""
    answers, first = {}, {}
    for name, run in contenders.items():
        start = time.perf_counter()
        answers[name] = run()
        first[name] = time.perf_counter() - start
    for name, answer in answers.items():
        if agree is not None and answer is not None:
            ours, theirs = np.ravel(answers[US]), np.ravel(answer)
            gap = np.abs(theirs - ours).max() / np.abs(ours).max()
            assert gap <= agree, f"{name} differs from {US} by {gap:.1e}"
    # A peer that would use up the budget in one go is timed by its first run alone.
    samples = {
        name: [first[name]] if name != US and first[name] > budget / 2 else []
        for name in contenders
    }
    timed = [name for name in contenders if not samples[name]]
    for round_number in range(rounds):
        for name in timed:
            if round_number < 2 or sum(samples[name]) < budget / 2:
                samples[name].append(_time(contenders[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def _time(run):
    time.sleep(0.15)  # the last contender's idle threads spin for a while, and would slow this one
    times = []
    while sum(times) < 0.05:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def row(job, times, target=1, against=None):
    """A table row: our speed-up over the named peer, or else the fastest."""
    peers = {name: seconds for name, seconds in times.items() if name != US}
    ratio = (peers[against] if against else min(peers.values())) / times[US]
    listed = ", ".join(f"{name} {duration(peers[name])}" for name in sorted(peers, key=peers.get))
    goal = (
        f"{target:g}×"
        + (f" {against}" if against else "")
        + ("" if ratio >= target else ", **missed**")
    )
    return [job, duration(times[US]), listed, f"{float(f'{ratio:.3g}'):g}×", goal]


def process(*arguments):
    """A contender that is a whole process."""

    def run():
        subprocess.run([str(argument) for argument in arguments], check=True, capture_output=True)

    return run


def peak_memory(*arguments):
    """The seconds that a process takes, and the most megabytes that it holds."""
    # Through a small go-between, because a child starts with its parent's peak.
    script = (
        "import resource as r, subprocess as s, sys; "
        "s.run(sys.argv[1:], check=True, capture_output=True); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", script, *map(str, arguments)],
        check=True,
        stdout=subprocess.PIPE,
    )
    return time.perf_counter() - start, int(done.stdout) / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def elsewhere(python, module, *arguments):
    """The rows that a suite prints as JSON, run in a process or an environment of its own."""
    return json.loads(
        subprocess.run(
            [python, "-m", module, *arguments], check=True, stdout=subprocess.PIPE
        ).stdout
    )


def simulated(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    X += 3
    return X, X @ random.standard_normal(columns) + random.standard_normal(rows)


def shape(rows, columns):
    return f"{rows:,} × {columns:,}"
