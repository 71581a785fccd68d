"""The kernels of the second read, against the same sums written out in NumPy."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.core.kernels.fitted import by_first_and_own, by_one_fit
from leastwise.core.kernels.whitening import Whitener
from leastwise.core.separate_columns import SeparateColumns
from leastwise.fitting import second_pass

DTYPES = (np.float64, np.float32, np.int64)


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (7, 3), (65, 4), (2051, 13)])
def test_kernels_read_columns_of_any_dtype_and_length(rows, width):
    random = np.random.default_rng(rows)
    columns = [(10 * random.normal(size=rows)).astype(DTYPES[j % 3]) for j in range(width)]
    stored = SeparateColumns.of(columns)
    matrix = np.column_stack(columns).astype(float)

    slopes = random.normal(size=(4, width))
    intercepts = random.normal(size=4)
    own = random.integers(0, 4, rows)
    by_each = matrix @ slopes.T + intercepts
    by_first, by_own = by_first_and_own(stored, slopes, intercepts, own)
    np.testing.assert_allclose(by_first, by_each[:, 0], atol=1e-12)
    np.testing.assert_allclose(by_own, by_each[np.arange(rows), own], atol=1e-12)
    np.testing.assert_allclose(by_one_fit(stored, slopes[0]), matrix @ slopes[0], atol=1e-12)

    centre = random.normal(size=width)
    full = random.normal(size=(width + 1, width + 1))
    for root in (full, np.triu(full)):
        expected = (root[0] + (matrix - centre) @ root[1:])[rows // 3 :]
        whitened, lengths = Whitener(stored, centre, root)(slice(rows // 3, rows))
        np.testing.assert_allclose(whitened[:, : width + 1], expected, atol=1e-12)
        np.testing.assert_allclose(lengths, np.square(expected).sum(axis=1))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b", {"std_errors": "hc3"}),
        ("y ~ a + b", {"std_errors": "hc3", "split": "60/20/20"}),
        ("y ~ 1", {"std_errors": "hc2"}),
        ("log(y) ~ a + b + kind", {"std_errors": "hc2", "weights": "w"}),
        ("y ~ a + b + kind", {"cluster": "few", "weights": "w"}),
        ("y ~ a + b", {"cluster": ["few", "many"]}),
        ("y ~ a + b | few", {"std_errors": "hc3"}),
        ("y ~ a + b | many", {"cluster": "few"}),
        ("y ~ a + b", {"std_errors": "hac"}),
    ],
)
def test_a_fit_is_the_same_with_kernels_and_without(monkeypatch, formula, options):
    random = np.random.default_rng(0)
    rows = 12_003  # simulated, and more than the sample holds
    a = random.normal(1000, 1, rows)
    b = random.normal(size=rows)
    frame = pl.DataFrame(
        {
            "y": a + b + random.normal(size=rows),
            "a": a,
            "b": b,
            "w": random.uniform(0.5, 2, rows),
            "kind": random.choice(list("pqr"), rows),
            "few": random.integers(0, 9, rows),
            "many": random.integers(0, 900, rows),
        }
    )

    def figures(*, compiled):
        monkeypatch.setattr(second_pass, "repays_compiling", lambda *_: compiled)
        fitted = lw.fit(frame, formula=formula, **options).to_dict()
        errors = [row["std_error"] for row in fitted["coefficients"]]
        return errors + [of_set["mae"] for of_set in fitted["metrics"].values()]

    assert figures(compiled=True) == pytest.approx(figures(compiled=False), rel=1e-9)
