"""The compiled passes of a large panel give what NumPy gives for a small one."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.core import rows
from leastwise.design.absorbed import panel, solving
from leastwise.fitting import second_pass


def simulated_panel(is_sorted):
    random = np.random.default_rng(0)
    count = 1500
    unit = random.integers(0, 60, count)
    x, noise = random.standard_normal((2, count))
    return pl.DataFrame(
        {
            "unit": np.sort(unit) if is_sorted else unit,
            "year": random.integers(0, 5, count),
            "kind": random.choice(["a", "b"], count),
            "w": random.uniform(0.5, 2, count),
            "x": x + 1000,
            "y": np.where(random.random(count) < 0.05, np.nan, x + noise),
        }
    )


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("weights", [None, "w"])
def test_kernels_agree_with_dummy_variables(monkeypatch, is_sorted, weights):
    table = simulated_panel(is_sorted)
    dummies = lw.fit(table, "y ~ x + kind + C(unit) + C(year)", weights=weights, std_errors="hc1")
    monkeypatch.setattr(panel, "COMPILED_FROM_ROWS", 0)
    monkeypatch.setattr(solving, "COMPILED_FROM_ROWS", 0)
    monkeypatch.setattr(rows, "BLOCK_CELLS", 4000)
    absorbed = lw.fit(table, "y ~ x + kind | unit + year", weights=weights, std_errors="hc1")
    found = absorbed.coefficients
    expected = dummies.coefficients.filter(pl.col("term").is_in(found["term"].to_list()))
    for column in ("estimate", "std_error"):
        assert found[column].to_list() == pytest.approx(expected[column].to_list(), rel=1e-9)


@pytest.mark.parametrize("cluster", ["unit", ["unit", "year"]])
@pytest.mark.parametrize("weights", [None, "w"])
def test_compiled_cluster_sums_agree_with_plain_ones(monkeypatch, cluster, weights):
    def errors():
        table = simulated_panel(is_sorted=True)
        model = lw.fit(table, "y ~ x + kind", weights=weights, cluster=cluster, no_checks=True)
        return model.coefficients["std_error"].to_list()

    expected = errors()
    monkeypatch.setattr(second_pass, "repays_compiling", lambda *_: True)
    monkeypatch.setattr(rows, "BLOCK_CELLS", 1000)
    assert errors() == pytest.approx(expected, rel=1e-9)
