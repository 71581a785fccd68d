"""What a new process loads for a small fit."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
import leastwise as lw

random = np.random.default_rng(0)
X = random.normal(size=(5000, 8))
y = X.sum(axis=1) + random.normal(size=5000)
first = lw.LinearRegression().fit(X, y).coef_
score = lw.RidgeCV().fit(X[:2000], X[:2000, :2] ** 2, abs(y[:2000])).best_score_
for model in (lw.HuberRegressor(), lw.QuantileRegressor(alpha=0)):
    model.fit(X[:2000], y[:2000]).predict(X)
assert not {"numba", "skl2onnx", "sklearn.linear_model"} & set(sys.modules)

for _ in range(20):
    assert np.array_equal(lw.LinearRegression().fit(X, y).coef_, first)
assert "numba" not in sys.modules

lw.LinearRegression().fit(np.tile(X, (10, 1)), np.tile(y, 10))
assert "numba" in sys.modules
assert np.array_equal(lw.LinearRegression().fit(X, y).coef_, first)
assert lw.RidgeCV().fit(X[:2000], X[:2000, :2] ** 2, abs(y[:2000])).best_score_ == score
"""


def test_small_fits_load_no_kernel_and_a_loaded_one_changes_no_digit():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


LARGE_FIT = """
import sys
import numpy as np
import leastwise as lw

X = np.random.default_rng(0).normal(size=(60_000, 8))
slopes = np.arange(1.0, 9.0)
assert np.allclose(lw.LinearRegression().fit(X, X @ slopes).coef_, slopes, rtol=1e-12, atol=0)
print(*sys.modules)
"""


def test_a_cached_kernel_runs_without_the_compiler():
    command = [sys.executable, "-c", LARGE_FIT]
    subprocess.run(command, capture_output=True, check=True)  # fills the cache, if it is empty
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in loaded
    assert "numba.np.arraymath" not in loaded
