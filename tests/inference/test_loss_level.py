"""By default, the 95% intervals of Huber, MM and quantile fits cover in 92% to 98% of runs."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import leastwise as lw

CLUSTER_ROWS = 5
WILD_SHARE = 0.1  # of contaminated noise, which is ten times as large


def contaminated_quantile(quantile):
    def excess(value):
        below = stats.norm.cdf([value, value / 10]) @ [1 - WILD_SHARE, WILD_SHARE]
        return below - quantile

    return optimize.brentq(excess, -50, 50)


def table(random, rows, noise, quantile):
    """Simulated. The quantile of y, or its centre, is zero whatever x, z and g are."""
    cluster = np.arange(rows) // CLUSTER_ROWS
    x = random.uniform(0, 2, rows)
    level = np.arange(rows) % 3
    if noise == "contaminated":
        y = random.normal(size=rows) * np.where(random.random(rows) < WILD_SHARE, 10, 1)
        y -= contaminated_quantile(quantile)
    elif noise == "clustered":
        x += 2 * random.random(rows)[cluster]
        y = (random.normal(size=rows)[cluster] + random.normal(size=rows)) / np.sqrt(2)
        y = stats.t.ppf(stats.norm.cdf(y), 3) - stats.t.ppf(quantile, 3)
    else:
        freedom = {"t3": 3, "t2": 2, "cauchy": 1, "uneven": 5}[noise]
        y = random.standard_t(freedom, rows) - stats.t.ppf(quantile, freedom)
    if noise == "uneven":
        y *= 0.5 + x + (level == 1)
    columns = {"x": x, "z": random.normal(size=rows), "g": np.array(["a", "b", "c"])[level]}
    return pl.DataFrame(columns | {"cluster": cluster, "y": y})


def simulate(loss, noise, rows, runs):
    """Each run's p-values: of the four slopes, and then of the category and the model."""
    random = np.random.default_rng(0)
    options = {"folds": 0, "no_checks": True, **loss}
    if noise == "clustered":
        options["cluster"] = "cluster"
    p_values = []
    for _ in range(runs):
        rows_of_run = table(random, rows, noise, loss.get("quantile", 0.5))
        result = lw.fit(rows_of_run, "y ~ x + z + g", **options).to_dict()
        tests = [*result["coefficients"][1:], result["terms"][2]]
        p_values.append([test["p_value"] for test in tests] + [result["statistics"]["f_p_value"]])
    return np.array(p_values, float)


@pytest.mark.parametrize(
    ("loss", "noise", "rows"),
    [
        ({"loss": "huber"}, "clustered", 150),
        ({"loss": "mm"}, "contaminated", 50),
        ({"quantile": 0.5}, "t2", 100),
        ({"quantile": 0.9}, "uneven", 200),
    ],
    ids=str,
)
def test_intervals_cover(loss, noise, rows):
    of_slopes = simulate(loss, noise, rows, runs=80)[:, :4]
    assert not np.isnan(of_slopes).any()
    assert 0.92 <= np.mean(of_slopes > 0.05) <= 0.98


@pytest.mark.parametrize("power", [0, 0.5, 1])
@pytest.mark.parametrize(("rows", "tolerance"), [(2_000, 0.3), (40_000, 0.15)])
def test_a_weighted_medians_errors_are_the_asymptotic_ones(power, rows, tolerance):
    """Koenker (2005), theorem 5.1, for simulated noise that falls as this power of the weight."""
    random = np.random.default_rng(1)
    x, noise = random.normal(size=(2, rows))
    weights = random.uniform(0.2, 5, rows)
    columns = np.column_stack([np.ones(rows), x])
    densities = stats.norm.pdf(0) * weights**power
    bread = np.linalg.inv((columns.T * weights * densities) @ columns)
    expected = np.sqrt(np.diag(bread @ (columns.T * weights**2 / 4) @ columns @ bread))
    simulated = pl.DataFrame({"x": x, "w": weights, "y": noise / weights**power})
    model = lw.fit(simulated, "y ~ x", quantile=0.5, weights="w", folds=0, no_checks=True)
    assert model.coefficients["std_error"].to_numpy() == pytest.approx(expected, rel=tolerance)
