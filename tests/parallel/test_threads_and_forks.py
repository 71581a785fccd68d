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
from threadpoolctl import threadpool_info, threadpool_limits

import leastwise as lw
from leastwise.options import TableOptions
from leastwise.parallel.threads import single_threaded_blas, thread_count, threaded_unless_brief
from leastwise.tables.scan import Scan
from leastwise.tables.sources.frames import FrameTable
from leastwise.tables.table import Request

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


def assert_all_equal(answers, expected):
    for answer in answers:
        assert np.allclose(answer, expected, rtol=1e-12, atol=0)


def test_grid_search_workers_do_not_oversubscribe():
    scoring = {"fit": "r2", "threads": lambda *_: thread_count()}
    grid = {"alpha": [1, 1e6]}
    search = GridSearchCV(lw.Ridge(), grid, cv=2, n_jobs=2, scoring=scoring, refit="fit")
    search.fit(X, Y)
    assert search.best_params_ == {"alpha": 1}
    assert search.cv_results_["mean_test_threads"].max() <= max(1, multiprocessing.cpu_count() // 2)


@pytest.fixture
def two_blas_threads():
    """Whatever the environment says, so that a limit of one thread is a change."""
    limits = threadpool_limits(2, user_api="blas")
    yield
    limits.restore_original_limits()


def blas_pool_sizes():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_pass_over_many_chunks_holds_blas_to_one_thread(is_streamed, two_blas_threads):
    table = FrameTable(pd.DataFrame(np.zeros((200_000, 30))).add_prefix("x"), "the frame")
    table.fits_in_memory = not is_streamed
    scan = Scan(table, Request(tuple(table.names)), TableOptions(quiet=True))
    assert scan.reduce(lambda _: blas_pool_sizes(), set.union) == {1}
    assert blas_pool_sizes() == {2}


@pytest.mark.parametrize(("limit", "ends_here"), [(np.inf, True), (0.0, False)])
def test_brief_work_returns_to_the_calling_thread_in_order(limit, ends_here, monkeypatch):
    monkeypatch.setattr("leastwise.parallel.threads.BRIEF_SECONDS", limit)
    done = list(threaded_unless_brief(lambda item: (item, threading.get_ident()), range(20), 2))
    items, threads = zip(*done, strict=True)
    assert items == tuple(range(20))
    assert (threads[-1] == threading.get_ident()) == ends_here


def test_one_thread_may_limit_blas_and_another_restore_it(two_blas_threads):
    before = blas_pool_sizes()
    with single_threaded_blas():
        pass
    limit = single_threaded_blas()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.__enter__).result()
        while_limited = blas_pool_sizes()
        limit.__exit__(None, None, None)
        assert while_limited == {1}
        assert blas_pool_sizes() == before


@pytest.mark.parametrize("job", [fit_arrays, fit_frame])
def test_concurrent_threads(job, two_blas_threads):
    expected = job()
    pools_before = threadpool_info()
    threads_before = threading.active_count()
    with ThreadPoolExecutor(4) as pool:
        assert_all_equal(pool.map(job, range(8)), expected)
    assert threadpool_info() == pools_before
    assert threading.active_count() == threads_before


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"
)
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("job", [fit_arrays, fit_frame, fit_text])
def test_forked_workers_after_a_fit_in_the_parent(job):
    expected = job()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_all_equal(pool.map_async(job, range(2)).get(timeout=60), expected)


# The command, which sends itself Ctrl-C soon after it starts to descend with batches of one row.
INTERRUPTED_COMMAND = """
import os, signal, sys, threading
from leastwise.cli import main
from leastwise.descent import grid

signal.signal(signal.SIGINT, signal.default_int_handler)
interruption = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
descend = grid.descend

def descend_and_interrupt(batches, gap, schedule, *others, **keywords):
    if schedule.current.batch_size == 1:
        interruption.start()
    return descend(batches, gap, schedule, *others, **keywords)

grid.descend = descend_and_interrupt
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_a_sweep_that_would_run_for_days(write):
    path = write(simulated_table(5000).to_csv())
    arguments = ["sweep", path, "--target", "y", "--stop", "never", "--epochs", "10000000"]
    arguments += ["--batch-sizes", "1,2", "--learning-rates", "0.001", "--threads", "2"]
    command = [sys.executable, "-c", INTERRUPTED_COMMAND, *arguments]
    assert subprocess.run(command, timeout=120, check=False).returncode == 130
