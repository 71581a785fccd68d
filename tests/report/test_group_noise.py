"""Groups keep their level under uneven or persistent noise, on simulated tables."""

import pickle

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import leastwise as lw


def simulated(seed, groups=30, rows=30, spread=0.0, uneven=False, persistence=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(groups, rows))
    noise = random.normal(size=x.shape)
    if persistence:
        x = np.tile(np.linspace(-1.7, 1.7, rows), (groups, 1))
        for row in range(1, rows):
            noise[:, row] += persistence * noise[:, row - 1]
    if uneven:
        noise *= np.exp(0.7 * x)
    y = (2 + spread * random.normal(size=(groups, 1))) * x + noise
    return pl.DataFrame({"g": np.repeat(np.arange(groups), rows), "x": x.ravel(), "y": y.ravel()})


def share_of_yes(runs=40, std_errors=None, **design):
    tables = (simulated(seed, **design) for seed in range(runs))
    fits = (lw.fit_groups(table, "y ~ x", by="g", std_errors=std_errors) for table in tables)
    return np.mean([one.to_dict()["terms"][1]["test"]["verdict"] == "yes" for one in fits])


@pytest.mark.parametrize("design", [{}, {"uneven": True}, {"persistence": 0.6}])
def test_like_groups_are_seldom_said_to_differ(design):
    assert share_of_yes(**design) <= 0.125


def test_power_is_kept_under_even_noise():
    assert share_of_yes(spread=0.2) >= 0.7


def coverage(table, term, truth, std_errors=None):
    """The share of the groups whose 95% interval holds the true coefficient."""
    fits = lw.fit_groups(table, "y ~ x", by="g", std_errors=std_errors)
    margins = stats.t.ppf(0.975, fits.statistics["rows"] - 2) * fits.std_errors[term].to_numpy()
    return np.mean(np.abs(fits.coefficients[term].to_numpy() - truth) < margins)


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize(("groups", "rows"), [(1, 200), (30, 30), (3_000, 12)])
def test_default_intervals_cover_the_slope(groups, rows, uneven):
    seeds = range(max(1, 300 // groups))
    tables = [simulated(seed, groups, rows, uneven=uneven) for seed in seeds]
    assert 0.92 <= np.mean([coverage(table, "x", 2) for table in tables]) <= 0.98


def test_noise_that_misleads_only_about_the_intercept_is_found():
    random = np.random.default_rng(0)
    x = random.uniform(size=200_000)
    y = np.sqrt(1 - x) * random.normal(size=len(x))
    table = pl.DataFrame({"g": np.arange(len(x)) % 2_000, "x": x, "y": y})
    assert coverage(table, "(intercept)", 0, "classical") < 0.92
    assert coverage(table, "(intercept)", 0) >= 0.93


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
@pytest.mark.parametrize(("uneven", "kind"), [(False, "nonrobust"), (True, "HC3")])
def test_the_chosen_errors_are_those_of_statsmodels_in_any_unit(uneven, kind, unit):
    table = simulated(0, uneven=uneven)
    errors = lw.fit_groups(table.with_columns(pl.col("x") * unit), "y ~ x", by="g").std_errors
    each = table.to_pandas().groupby("g")
    expected = [smf.ols("y ~ x", rows).fit(cov_type=kind).bse["x"] for _, rows in each]
    np.testing.assert_allclose(errors["x"] * unit, expected, rtol=1e-9)


def test_intervals_for_new_rows_cover_on_average_under_uneven_noise():
    fits = lw.fit_groups(simulated(0, groups=100, rows=100, uneven=True), "y ~ x", by="g")
    new = simulated(1, groups=100, rows=100, uneven=True)
    limits = fits.predict(new, interval=0.95)
    assert 0.92 <= new["y"].is_between(limits["lower"], limits["upper"]).mean() <= 0.98
    assert limits["note"].str.contains("only on average").all()


@pytest.mark.parametrize("kind", [None, "precision", "frequency"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z + I(2 * z) + c", "y ~ x + z - 1"])
def test_uneven_noise_gets_hc3_in_the_frames_and_in_the_answer(formula, kind):
    row = pl.int_range(pl.len())
    table = simulated(0, spread=1, uneven=True).sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(z=row.sin() + pl.col("x"), w=row % 3, c=pl.format("c{}", row % 4))
    options = {"by": "g"} | ({"weights": "w", "weight_kind": kind} if kind else {})
    fits = lw.fit_groups(table, formula, **options)
    robust = lw.fit_groups(table, formula, std_errors="hc3", **options)
    classical = lw.fit_groups(table, formula, std_errors="classical", **options)
    assert "use HC3 errors" in repr(fits)
    assert "if the noise is even" in repr(classical)
    assert fits.std_errors.equals(robust.std_errors)
    drawn, expected = (one.plot().axes[0].collections[0].get_segments() for one in (fits, robust))
    np.testing.assert_allclose(drawn, expected, rtol=1e-9)


def test_persistent_noise_is_given_as_the_reason_in_any_interleaving():
    table = simulated(0, persistence=0.9).sort("x", "g")
    text = repr(lw.fit_groups(table, "y ~ x", by="g"))
    assert "Cannot tell." in text
    assert "like that of the row before" in text


def test_only_loaded_fits_forget_what_the_residuals_showed(tmp_path):
    fits = lw.fit_groups(simulated(0, spread=1), "y ~ x", by="g", save=tmp_path / "fits.json")
    assert repr(pickle.loads(pickle.dumps(fits))) == repr(fits)
    assert "if the noise is even" not in repr(fits)
    assert "if the noise is even" in repr(lw.load(tmp_path / "fits.json"))
