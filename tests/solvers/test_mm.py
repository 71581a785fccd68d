"""MM fits, against R's MASS::rlm and lmrob, and on simulated rows with known outliers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solvers.test_huber import prepared

import leastwise as lw
from leastwise.core.losses import Bisquare
from leastwise.solvers.robust import fit, mm, newton

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "mm.json").read_text())


def solved(X, y, weights=None, *, by_frequency=False, intercept=True, levels=None, seed=0):
    """The intercept, the slopes and the scale."""
    rows, basis = prepared(X, y, weights, intercept=intercept, levels=levels)
    solution = mm.solve_mm(rows, basis, Bisquare(), by_frequency=by_frequency, seed=seed)
    assert solution.shortfall() is None
    return np.concatenate([solution.intercepts, solution.slopes[:, 0], solution.scales])


def contaminated(rows, features, share, seed=0):
    """Every slope is 1. The first rows are a cluster, off the fit and far along no one column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    y = 1 + X.sum(axis=1) + rng.normal(scale=0.5, size=rows)
    wild = round(share * rows)
    X[:wild] += 10 / np.sqrt(features)
    y[:wild] -= 30
    return X, y


@pytest.mark.parametrize("name", REFERENCE)
def test_real_data_agrees_with_r(name, data):
    case = REFERENCE[name]
    table = pd.read_csv(data / case["file"])
    formula = case["formula"].replace("factor(", "C(")
    if name == "stackloss":
        formula = "`stack.loss` ~ `Air.Flow` + `Water.Temp` + `Acid.Conc.`"
    model = lw.fit(table, formula, loss="mm", weights=case["weights"], folds=0, no_checks=True)
    fitted = np.asarray(model.predict(table)["prediction"])
    fitted = np.log(fitted) if formula.startswith("log") else fitted
    scale = model.to_dict()["loss"]["scale"]
    np.testing.assert_allclose(fitted[:8], case["thorough"]["fitted"], rtol=1e-6)
    np.testing.assert_allclose(fitted[:8], case["rlm"]["fitted"], rtol=1e-3)
    assert scale == pytest.approx(case["thorough"]["scale"], rel=2e-6)
    assert scale < case["rlm"]["scale"] <= case["rlm"]["worst_scale"]


@pytest.mark.parametrize("shape", [(60, 2), (200, 10), (1000, 30), (20_000, 3)])
@pytest.mark.parametrize("share", [0.3, 0.4])
def test_bad_leverage_points_do_not_move_it(shape, share):
    slopes = solved(*contaminated(*shape, share))[1:-1]
    np.testing.assert_allclose(slopes, 1, atol=0.3)


@pytest.mark.parametrize("code", [9999, 999_999_999])
@pytest.mark.parametrize("column", [0, 3])
def test_a_code_for_missing_counts_as_any_far_value(code, column):
    cells = np.column_stack(contaminated(100, 3, 0))

    def with_code(value):
        cells[::4, column] = value
        return solved(cells[:, :3].copy(), cells[:, 3].copy())

    np.testing.assert_allclose(with_code(code), with_code(500), rtol=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(30, 150), st.integers(1, 4))
def test_order_units_origin_and_seed_do_not_matter(seed, rows, features):
    X, y = contaminated(rows, features, 0.25, seed)
    expected = solved(X, y)
    assert (solved(X, y) == expected).all()
    rng = np.random.default_rng(seed)
    order = rng.permutation(rows)
    np.testing.assert_allclose(solved(X[order], y[order]), expected, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(solved(X, y, seed=seed), expected, rtol=1e-4, atol=1e-5)
    units = 10.0 ** rng.integers(2, 8, features)
    moved = solved(X * units + 1.7e9, y / 1e3 + 1e3)
    np.testing.assert_allclose(moved[1:] * np.append(units, 1) * 1e3, expected[1:], rtol=1e-5)


def test_a_sample_leads_to_the_fit_of_all_the_rows(monkeypatch):
    X, y = contaminated(8000, 3, 0.35)
    sampled = solved(X, y)
    monkeypatch.setattr(fit, "HELD_CELLS", 0)
    np.testing.assert_allclose(solved(X[::-1], y[::-1]), sampled, rtol=1e-5)
    monkeypatch.setattr(mm, "SAMPLE_ROWS", 10_000)
    np.testing.assert_allclose(solved(X, y), sampled, rtol=1e-5)


@pytest.mark.parametrize("rows", [40, 6000])
def test_frequencies_equal_repeated_rows(rows):
    X, y = contaminated(rows, 2, 0.6)  # most of the rows, but few of the observations
    counts = np.random.default_rng(0).integers(0, 3, rows)
    counts[round(0.6 * rows) :] += 4
    counted = solved(X, y, counts.astype(float), by_frequency=True)
    repeated = solved(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(counted, repeated, rtol=1e-5)
    np.testing.assert_allclose(counted[1:-1], 1, atol=0.4)


@pytest.mark.parametrize("rows", [30, 6000])
def test_an_exact_fit_of_most_rows_is_found(rows):
    X, y = contaminated(rows, 2, 0.4)
    sound = slice(round(0.4 * rows), None)
    y[sound] = 3 + X[sound] @ [0.1, -2]
    np.testing.assert_allclose(solved(X, y), [3, 0.1, -2, 0], rtol=1e-10)
    y[sound] = 0
    assert not solved(X, y).any()
    np.testing.assert_allclose(solved(X, np.full(rows, 7.0)), [7, 0, 0, 0], atol=1e-12)


@pytest.mark.parametrize("rows", [3, 4, 5, 6])
def test_hardly_more_rows_than_coefficients(rows):
    result = solved(*contaminated(rows, 2, 0))
    assert np.isfinite(result).all()
    assert (result[-1] > 0) == (rows > 3)


@pytest.mark.parametrize("sizes", [[1, 2, 3, 3, 30, 60], [6] * 60, [3, 1, 2, 6] + [150] * 70])
def test_every_level_follows_its_sound_rows(sizes):
    """A third of each level is wild. The first level, a rare one, is the baseline."""
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    is_wild = np.concatenate([np.arange(size) % 3 == 2 for size in sizes])
    X = rng.normal(size=(len(codes), 2))
    truth = X.sum(axis=1) + rng.normal(scale=20, size=len(sizes))[codes]
    y = truth + rng.normal(scale=0.3, size=len(codes)) - 30 * is_wild
    flags = np.eye(len(sizes))[codes, 1:]
    result = solved(X + 6 * is_wild[:, None], y, levels=flags)
    fitted = result[0] + np.hstack([flags, X]) @ result[1:-1]
    np.testing.assert_allclose(fitted, truth, atol=1.0)


def test_a_level_whose_rows_all_disagree_keeps_one_of_them():
    X, y = contaminated(60, 1, 0)
    y[:3] += [100, 300, 900]
    flag = (np.arange(60) < 3).astype(float)
    intercept, slope, effect, _ = solved(np.column_stack([X, flag]), y)
    assert slope == pytest.approx(1, abs=0.2)
    assert np.abs(y[:3] - intercept - slope * X[:3, 0] - effect).min() < 1e-6


def test_falling_short_is_said(monkeypatch):
    monkeypatch.setattr(newton, "MOST_STEPS", 1)
    rows, basis = prepared(*contaminated(60, 2, 0.3))
    solution = mm.solve_mm(rows, basis, Bisquare(), by_frequency=False, seed=0)
    assert "short of the optimum" in solution.shortfall()
