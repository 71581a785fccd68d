"""Peers that cannot share our environment, raced from a process of their own."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from benchmarks.timing import process

SCRIPTS = Path(__file__).parent / "peers"
HAS_R = shutil.which("Rscript") is not None

FIXEST = "library(fixest); setFixest_nthreads(parallel::detectCores()); setFixest_notes(FALSE)"
R_ARGUMENTS = "paths <- commandArgs(trailingOnly = TRUE)"
R_READ = "d <- data.table::fread(paths[1], nThread = parallel::detectCores(), data.table = FALSE)"


@contextmanager
def outside(interpreter, script, table):
    """Start a script on a table, and give a function that makes contenders of its jobs.

    The script loads the table and prints a line. It then answers each line, which is a job, with
    a line of JSON.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        pl.DataFrame(table).write_csv(path)
        command = [interpreter, SCRIPTS / script, path]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as running:
            running.stdout.readline()

            def ask(job):
                print(job, file=running.stdin, flush=True)
                return json.loads(running.stdout.readline())

            yield lambda job: lambda: ask(job)


@contextmanager
def in_r(table, setup):
    """Give a function that makes contenders of named lines of R, or none if R is absent.

    The table is `d`. Neither reading it nor the setup is timed.
    """
    if not HAS_R:
        yield lambda jobs: {}
        return
    with outside("Rscript", "session.R", table) as contender:
        contender(f"{setup}; NULL")()
        yield lambda jobs: {name: contender(code) for name, code in jobs.items()}


def r_process(name, code, *paths):
    """A whole R process that reads the first of `paths` into `d`, or none if R is absent."""
    if not HAS_R:
        return {}
    return {name: process("Rscript", "-e", f"{R_ARGUMENTS}; {R_READ}; {code}", *paths)}
