"""The answer for groups keeps its level under uneven or persistent noise, on simulated tables."""

import pickle

import numpy as np
import polars as pl
import pytest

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


@pytest.mark.parametrize("kind", [None, "precision", "frequency"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z + I(2 * z) + c", "y ~ x + z - 1"])
def test_uneven_noise_gets_the_answer_of_hc3_and_the_frame_stays_classical(formula, kind):
    row = pl.int_range(pl.len())
    table = simulated(0, spread=1, uneven=True).sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(z=row.sin() + pl.col("x"), w=row % 3, c=pl.format("c{}", row % 4))
    options = {"by": "g"} | ({"weights": "w", "weight_kind": kind} if kind else {})
    fits = lw.fit_groups(table, formula, **options)
    robust = lw.fit_groups(table, formula, std_errors="hc3", **options)
    classical = lw.fit_groups(table, formula, std_errors="classical", **options)
    assert "use HC3 errors" in repr(fits)
    assert "if the noise is even" in repr(classical)
    assert fits.std_errors.equals(classical.std_errors)
    drawn, expected = (one.plot().axes[0].collections[0].get_segments() for one in (fits, robust))
    np.testing.assert_allclose(drawn, expected, rtol=1e-9)


def test_persistent_noise_is_given_as_the_reason_in_any_interleaving():
    table = simulated(0, persistence=0.9).sort("x", "g")
    text = repr(lw.fit_groups(table, "y ~ x", by="g"))
    assert "Cannot tell." in text
    assert "like that of the row before" in text


def test_fits_without_their_rows_keep_the_condition():
    table = simulated(0, spread=1)
    fits = lw.fit_groups(table, "y ~ x", by="g")
    assert "if the noise is even" in repr(pickle.loads(pickle.dumps(fits)))
