"""Under others' parallelism: no hang, the same answers, and no thread setting left changed."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import column, simulated
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import leastwise as lw
from leastwise.core.parallel import thread_count

X, Y = simulated(150_000, 30)
FRAME = pd.DataFrame(X).assign(y=Y)


def fit_arrays(_=None):
    return lw.LassoCV(alphas=5).fit(X, Y).coef_


def fit_frame(_=None):
    return column(lw.fit(FRAME, target="y", std_errors="hc3"), "std_error")


def test_grid_search_workers_do_not_oversubscribe():
    scoring = {"fit": "r2", "threads": lambda *_: thread_count()}
    search = GridSearchCV(lw.Ridge(), {"alpha": [1, 1e6]}, cv=2, n_jobs=2, scoring=scoring, refit="fit").fit(X, Y)
    assert search.best_params_ == {"alpha": 1}
    assert search.cv_results_["mean_test_threads"].max() <= max(1, multiprocessing.cpu_count() // 2)


@pytest.mark.parametrize("job", [fit_arrays, fit_frame])
def test_concurrent_threads(job):
    expected, pools, threads = job(), threadpool_info(), threading.active_count()
    with ThreadPoolExecutor(4) as pool:
        assert all(np.allclose(answer, expected, rtol=1e-12, atol=0) for answer in pool.map(job, range(8)))
    assert (threadpool_info(), threading.active_count()) == (pools, threads)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("job", [fit_arrays, fit_frame])
def test_forked_workers_after_a_fit_in_the_parent(job):
    expected = job()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(np.array_equal(answer, expected) for answer in pool.map_async(job, range(2)).get(timeout=60))
