"""Direct fits on arrays that are already on a GPU. Without CUDA, nothing is timed.

To check the suite itself on small CPU tensors: python -m benchmarks.gpu
"""

import json
import os
import sys
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from benchmarks.timing import US, elsewhere, race, row, shape
from leastwise.support.wording import duration

STRENGTHS = np.logspace(-2, 4, 20)
TARGETS = {"scikit-learn": 5, "lstsq": 2}
NOT_TIMED = ["Not timed: there was no CUDA device", "", "", "", ""]
CHECK_ROWS = 2_000
CHECK_COLUMNS = 40


class Job(NamedTuple):
    rows: int
    columns: int
    dtype: str = "float64"
    targets: int = 1
    tuned: bool = False

    def __str__(self):
        name = f"`RidgeCV`, {len(STRENGTHS)} strengths" if self.tuned else "`Ridge`"
        targets = f", {self.targets} targets" if self.targets > 1 else ""
        return f"{name}, {shape(self.rows, self.columns)}, {self.dtype}{targets}"


JOBS = [
    Job(10_000_000, 32),
    Job(4_000_000, 128),
    Job(500_000, 1_024),
    Job(200_000, 4_096, dtype="float32", targets=100),
    Job(500_000, 1_024, tuned=True),
]


def direct():
    """In a process of its own, since SciPy reads its switch for the array API as it loads."""
    if find_spec("torch"):
        yield from elsewhere(sys.executable, "benchmarks.gpu", "cuda")
    else:
        yield NOT_TIMED


def _rows(device):
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        yield NOT_TIMED
        return
    for job in JOBS:
        if device == "cpu":
            job = job._replace(rows=CHECK_ROWS, columns=min(job.columns, CHECK_COLUMNS))
        contenders = _contenders(job, device)
        failed = [name for name, run in contenders.items() if name != US and _fails(run)]
        working = {name: run for name, run in contenders.items() if name not in failed}
        times = race(working, agree=1e-6 if job.dtype == "float64" else 1e-2)
        label = f"{job}" + "".join(f" ({name} fails)" for name in failed)
        for peer, target in TARGETS.items():
            if peer in times:
                yield row(label, times, target, against=peer)
        if len(times) == 1:
            yield [label, duration(times[US]), "", "", ""]


def _contenders(job, device):
    """Each brings its slopes to the host, which also waits for the device to finish."""
    import torch
    from sklearn import linear_model

    import leastwise as lw

    random = torch.Generator(device).manual_seed(0)

    def normal(*size):
        return torch.randn(size, generator=random, device=device, dtype=getattr(torch, job.dtype))

    X = normal(job.rows, job.columns)
    y = X @ normal(job.columns, job.targets) + normal(job.rows, job.targets)
    y = y.squeeze(1)

    def fitted(model):
        return lambda: model.fit(X, y).coef_.cpu().numpy()

    def by_lstsq():
        """With no intercept and no penalty, which spares it work. So its answer is not compared."""
        torch.linalg.lstsq(X, y.reshape(job.rows, -1)).solution.cpu()

    if job.tuned:
        return {
            US: fitted(lw.RidgeCV(STRENGTHS)),
            "scikit-learn": fitted(linear_model.RidgeCV(STRENGTHS)),
        }
    return {
        US: fitted(lw.Ridge()),
        "scikit-learn": fitted(linear_model.Ridge(solver="svd")),  # its only one for a GPU
        "lstsq": by_lstsq,
    }


def _fails(run):
    """A GPU's solvers refuse some tall matrices."""
    try:
        run()
    except RuntimeError:
        return True
    return False


if __name__ == "__main__":
    os.environ["SCIPY_ARRAY_API"] = "1"
    import sklearn

    sklearn.set_config(array_api_dispatch=True)
    print(json.dumps(list(_rows(sys.argv[1] if sys.argv[1:] else "cpu"))))
