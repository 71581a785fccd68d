"""A lost cluster, Ctrl-C and a kernel cache from another processor all end cleanly."""

import os
import subprocess
import sys
from importlib import import_module

import pytest

import leastwise as lw
from leastwise.parallel import dask_tasks

# Like a terminal, it interrupts the whole process group, while a task is running.
INTERRUPTED_FIT = """
import os, signal, sys, threading, time
import leastwise.cli
from leastwise.__main__ import run
from leastwise.parallel import dask_tasks

def slow_command(_arguments):
    with dask_tasks.connected("local", workers=1):
        threading.Timer(0.5, os.killpg, (0, signal.SIGINT)).start()
        dask_tasks.gather([dask_tasks.task(time.sleep, 2)])

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    leastwise.cli._run = slow_command
    run()
"""


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        start_new_session=True,
    )


@pytest.mark.framework("distributed")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_an_interrupt_with_a_local_cluster_prints_one_line(tmp_path):
    script = tmp_path / "interrupted.py"
    script.write_text(INTERRUPTED_FIT)
    done = python(script)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


@pytest.mark.framework("distributed")
def test_a_lost_scheduler_is_our_error():
    distributed = import_module("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    )

    def lose_it():
        with dask_tasks.connected(cluster.scheduler_address, workers=1):
            cluster.close()
            dask_tasks.gather([dask_tasks.task(abs, 1)])

    with pytest.raises(lw.ClusterError, match="was lost"):
        lose_it()


@pytest.mark.parametrize(("features", "lanes"), [("", 4), ("+avx2", 4), ("+avx2,+avx512f", 8)])
def test_the_vector_width_follows_the_key_of_the_cache_and_not_the_host(features, lanes):
    code = "from leastwise.core.kernels.instructions import LANES; print(LANES)"
    done = python("-c", code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features)
    assert done.stdout == f"{lanes}\n"
