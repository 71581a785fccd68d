"""Under others' parallelism: no hang, the same answers, and no thread setting left changed."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import column, simulated, simulated_table
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import leastwise as lw
from leastwise.parallel.threads import thread_count

X, Y = simulated(150_000, 30)
FRAME = pd.DataFrame(X).assign(y=Y)


def fit_arrays(_=None):
    return lw.LassoCV(alphas=5).fit(X, Y).coef_


def fit_frame(_=None):
    return column(lw.fit(FRAME, target="y", std_errors="hc3"), "std_error")


def fit_text(_=None):
    frame = simulated_table(300)
    model = lw.fit(frame, target="y")
    return np.append(model.coefficients.estimate, model.predict(frame).prediction)


def test_grid_search_workers_do_not_oversubscribe():
    scoring = {"fit": "r2", "threads": lambda *_: thread_count()}
    search = GridSearchCV(
        lw.Ridge(), {"alpha": [1, 1e6]}, cv=2, n_jobs=2, scoring=scoring, refit="fit"
    ).fit(X, Y)
    assert search.best_params_ == {"alpha": 1}
    assert search.cv_results_["mean_test_threads"].max() <= max(1, multiprocessing.cpu_count() // 2)


@pytest.mark.parametrize("job", [fit_arrays, fit_frame])
def test_concurrent_threads(job):
    expected, pools, threads = job(), threadpool_info(), threading.active_count()
    with ThreadPoolExecutor(4) as pool:
        assert all(
            np.allclose(answer, expected, rtol=1e-12, atol=0) for answer in pool.map(job, range(8))
        )
    assert (threadpool_info(), threading.active_count()) == (pools, threads)


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"
)
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("job", [fit_arrays, fit_frame, fit_text])
def test_forked_workers_after_a_fit_in_the_parent(job):
    expected = job()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(
            np.allclose(answer, expected, rtol=1e-12, atol=0)
            for answer in pool.map_async(job, range(2)).get(timeout=60)
        )


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_a_sweep_that_would_run_for_days(write):
    script = (
        "import os, signal, sys, threading; from leastwise.cli import main; from leastwise.descent import grid\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "descend, once = grid.descend, threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])\n"
        "grid.descend = lambda *given: (once.start() if "
        "given[2].current.batch_size == 1 else None) or descend(*given)\n"
        "sys.exit(main(sys.argv[1:]))"
    )
    arguments = [
        "sweep",
        write(simulated_table(5000).to_csv()),
        "--target",
        "y",
        "--stop",
        "never",
        "--epochs",
        "10000000",
    ]
    arguments += ["--batch-sizes", "1,2", "--learning-rates", "0.001", "--threads", "2"]
    assert (
        subprocess.run(
            [sys.executable, "-c", script, *arguments], timeout=120, check=False
        ).returncode
        == 130
    )
