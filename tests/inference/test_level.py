"""Default errors reject a true null at 5% in at most 8% of runs, and still find what is there."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import leastwise as lw

RUNS = 200
MOST_REJECTED = 0.08


def simulate(make_columns, runs=RUNS, **options):
    """The results of y ~ d, on seeded tables."""
    random = np.random.default_rng(0)
    tables = (pl.DataFrame(make_columns(random)) for _ in range(runs))
    options |= {"folds": 0, "no_checks": True}
    return [lw.fit(table, "y ~ d", **options).to_dict() for table in tables]


def rejected(results):
    """The share of runs that find d. Every one must have a test."""
    return np.mean([result["variables"][0]["p_value"] < 0.05 for result in results])


def treated_clusters(random, sizes, treated, effect=0.0):
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    d = (cluster < treated) * 1.0
    noise = random.normal(size=len(sizes))[cluster] + random.normal(size=len(d))
    return {"g": cluster, "d": d, "y": effect * d + noise}


def noisy_group(random, rows, members, ratio):
    d = np.arange(rows) < members
    return {"d": d * 1.0, "y": random.normal(size=rows) * np.where(d, ratio, 1)}


def noisy_tail(random):
    d = random.lognormal(size=100)
    return {"d": d, "y": random.normal(size=100) * d**0.3}


def small_levels(random):
    level = np.repeat(np.arange(30), 4)
    spreads = random.lognormal(sigma=0.7, size=30)
    return {"d": [f"n{at}" for at in level], "y": random.normal(size=120) * spreads[level]}


def autocorrelated(random):
    d, y = lfilter([1], [1, -0.5], random.normal(size=(2, 100)))
    return {"t": np.arange(100), "d": d, "y": y}


def common_shocks(random):
    time = np.repeat(np.arange(20), 10)
    d, shocks = random.normal(size=(2, 20))
    return {"t": time, "d": d[time], "y": shocks[time] + random.normal(size=200)}


NULLS = {
    "2 of 25 clusters": (partial(treated_clusters, sizes=[10] * 25, treated=2), {"cluster": "g"}),
    "unequal clusters": (
        partial(treated_clusters, sizes=[200, 100, 50, 20, 10, 5, 5, 5], treated=3),
        {"cluster": "g"},
    ),
    "40 of 400 noisier": (partial(noisy_group, rows=400, members=40, ratio=1.45), {}),
    "noisy tail": (noisy_tail, {}),
    "30 small levels": (small_levels, {}),
    "common shocks": (common_shocks, {"time": "t"}),
    "autocorrelated": (autocorrelated, {"time": "t"}),
}


@pytest.mark.parametrize("case", NULLS)
def test_a_true_null_is_seldom_rejected(case):
    make_columns, options = NULLS[case]
    assert rejected(simulate(make_columns, **options)) <= MOST_REJECTED


def test_many_even_clusters_keep_the_textbooks_power():
    make_columns = partial(treated_clusters, sizes=[8] * 50, treated=25, effect=0.8)
    textbook = rejected(simulate(make_columns, 60, cluster="g", std_errors="cluster"))
    assert rejected(simulate(make_columns, 60, cluster="g")) >= textbook - 0.05


def test_even_noise_mostly_keeps_classical_errors():
    results = simulate(partial(noisy_group, rows=400, members=40, ratio=1.0), 100)
    assert np.mean([result["std_errors"] == "classical" for result in results]) >= 0.85
