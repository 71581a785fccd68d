"""Run suites, and put each table between its marks on the benchmark page.

Usage: python -m benchmarks [SUITE ...]
"""

import importlib
import importlib.metadata
import os
import platform
import re
import sys
from pathlib import Path

from benchmarks.timing import HEADER

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
LIBRARIES = ["numpy", "numba", "polars", "pandas", "scikit-learn", "statsmodels"]


def machine():
    import numpy  # noqa: F401  (loads the BLAS that threadpoolctl reports)
    from threadpoolctl import threadpool_info

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    processor = named[1] if named else platform.processor()
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.system()}, "
        f"BLAS kernel {', '.join(kernels)}. Python {platform.python_version()}, {versions}."
    )


def publish(mark, text):
    before, rest = PAGE.read_text().split(f"<!-- {mark} -->\n")
    PAGE.write_text(f"{before}<!-- {mark} -->\n{text}\n{rest[rest.index('<!-- end -->') :]}")


def main():
    marks = re.findall(r"<!-- (\w+)\.(\w+) -->", PAGE.read_text())
    publish("machine", machine())
    print(machine())
    for module, function in marks:
        if sys.argv[1:] and not {module, f"{module}.{function}"} & set(sys.argv[1:]):
            continue
        suite = getattr(importlib.import_module(f"benchmarks.{module}"), function)
        header = getattr(suite, "header", HEADER)
        lines = [f"| {' | '.join(header)} |", "|" + "---|" * len(header)]
        for cells in suite():
            lines.append(f"| {' | '.join(cells)} |")
            print(lines[-1], flush=True)
        publish(f"{module}.{function}", "\n".join(lines))


main()
