"""Run suites, and put each table between its marks on the benchmark page.

Usage: python -m benchmarks [--smoke] [SUITE or SUITE.TABLE ...]

With --smoke, each job is about a hundredth of its size and runs once, and the page is left alone.
"""

import importlib
import importlib.metadata
import os
import platform
import re
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks import headline
from benchmarks.page import PAGE, Page, markdown
from benchmarks.timing import HEADER, SMOKE_VARIABLE

LIBRARIES = ["numpy", "numba", "polars", "pandas", "scikit-learn", "statsmodels"]


def machine():
    from threadpoolctl import threadpool_info

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    processor = named[1] if named else platform.processor()
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.system()}, "
        f"BLAS kernel {', '.join(kernels)}. Python {platform.python_version()}, {versions}. "
        f"R {'took part' if shutil.which('Rscript') else 'was absent'}."
    )


def measure(page, mark):
    """Publish a table, or as much of it as ran. Returns whether all of it did."""
    module, function = mark.split(".")
    header = HEADER
    rows = []
    try:
        suite = getattr(importlib.import_module(f"benchmarks.{module}"), function)
        header = getattr(suite, "header", HEADER)
        for cells in suite():
            rows.append(cells)
            print(" | ".join(cells), flush=True)
    except Exception:
        traceback.print_exc()
        page.publish(mark, markdown(header, rows) + "\n\nThe rest of this table failed to run.")
        return False
    page.publish(mark, markdown(header, rows))
    return True


def run(page, marks):
    """Returns the marks of the tables that failed."""
    page.publish("machine", machine())
    failed = []
    began = time.perf_counter()
    for mark in marks:
        start = time.perf_counter()
        if not measure(page, mark):
            failed.append(mark)
        headline.refresh(page)
        now = time.perf_counter()
        print(f"== {mark}: {now - start:.0f} s, {(now - began) / 60:.1f} min in all\n", flush=True)
    return failed


def main():
    page = Page(PAGE)
    names = set(sys.argv[1:]) - {"--smoke"}
    known = {mark: {mark, mark.split(".")[0]} for mark in page.tables()}
    if unknown := names.difference(*known.values()):
        sys.exit(f"No such suite: {', '.join(sorted(unknown))}. The tables are {', '.join(known)}.")
    marks = [mark for mark, spellings in known.items() if not names or names & spellings]
    with tempfile.TemporaryDirectory() as folder:
        if "--smoke" in sys.argv:
            os.environ[SMOKE_VARIABLE] = "1"
            page = Page(Path(shutil.copy(PAGE, folder)))
        if failed := run(page, marks):
            sys.exit(f"Failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
