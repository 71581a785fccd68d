"""Moments that are summed and scaled, and `partial_fit` with a decay. All rows are simulated."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import coefficients, column, exact_fit, messages, simulated, simulated_table, terms

import leastwise as lw
from leastwise.saving.envelope import HEADER, checksum

FRAME = simulated_table(300)
FORMULA = "y ~ zone + price + log(area)"
PARTS = [FRAME[start : start + 100] for start in (0, 100, 200)]
FACTORS = np.repeat([0.25, 0.5, 1.0], 100)


def forgetting(parts, formula, decay, **options):
    first, *later = (lw.Moments.compute(part, formula, **options) for part in parts)
    for moments in later:
        first = decay * first + moments
    return first


def statistics(model):
    return model.to_dict()["statistics"]


def exact(X, y, weights, **options):
    return np.array(exact_fit(X, y, weights, **options), float)


def test_a_sum_of_moments_is_their_merge():
    parts = [lw.Moments.compute(part, FORMULA) for part in PARTS]
    merged = parts[0].merge(parts[1]).merge(parts[2])
    assert sum(parts).fit().to_dict() == merged.fit().to_dict()
    assert sum(parts).observations == 300
    assert not messages((1 * merged).fit(), "scaled")


def test_a_scaled_row_counts_as_that_part_of_an_observation():
    moments = forgetting(PARTS, FORMULA, np.float64(0.5))
    model = moments.fit()
    rows = FRAME.assign(share=FACTORS)
    expected = lw.fit(
        rows, FORMULA, weights="share", weight_kind="frequency", std_errors="classical"
    )
    assert (moments.rows, moments.observations) == (300, 175)
    assert terms(model) == terms(expected)
    for field in ("estimate", "std_error", "p_value"):
        assert_allclose(column(model, field), column(expected, field), rtol=1e-10)
    for name in ("degrees_of_freedom", "residual_std_error", "adjusted_r_squared", "aic"):
        assert statistics(model)[name] == pytest.approx(statistics(expected)[name])
    assert "300 rows as 175.0 observations" in messages(model, "scaled")


@pytest.mark.parametrize("kind", ["precision", "frequency"])
def test_doubled_moments_are_their_sum_with_themselves(kind):
    moments = lw.Moments.compute(FRAME, FORMULA, weights="w", weight_kind=kind)
    doubled = (moments * 2).fit()
    added = (moments + moments).fit()
    assert_allclose(column(doubled, "std_error"), column(added, "std_error"), rtol=1e-12)
    assert statistics(doubled)["aic"] == pytest.approx(statistics(added)["aic"])
    new = FRAME[:5].drop(columns="w")
    assert_allclose(doubled.predict(new, 0.9).upper, added.predict(new, 0.9).upper)


def test_the_errors_after_long_forgetting_are_cautious():
    X, y = simulated(1200, 1)
    rows = pd.DataFrame({"x": X[:, 0], "y": y})
    model = forgetting([rows[at : at + 40] for at in range(0, 1200, 40)], "y ~ x", 0.7).fit()
    weights = np.repeat(0.7 ** np.arange(30)[::-1], 40)
    matrix = np.column_stack([np.ones(1200), X])
    influence = np.linalg.solve(matrix.T * weights @ matrix, matrix.T * weights)
    true_errors = np.linalg.norm(influence, axis=1)  # the noise's deviation is 1
    ratios = column(model, "std_error") / true_errors
    assert ((ratios > 1) & (ratios < 1.6)).all()


def test_a_huge_value_costs_no_digits_once_it_is_forgotten():
    X, y = simulated(60, 2)
    X[:20] = 1e30 * (2 + X[:20])
    X[20:] += 1e9
    rows = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    old, new = (lw.Moments.compute(part, "y ~ a + b") for part in (rows[:20], rows[20:]))
    expected = exact(X, y, np.repeat([2.0**-300, 1], [20, 40]))
    assert_allclose(column((2.0**-300 * old + new).fit()), expected, rtol=1e-13)


def test_a_level_that_fades_away_leaves_the_rest_exact(tmp_path):
    old = lw.Moments.compute(FRAME.assign(zone="gone"), FORMULA)
    new = lw.Moments.compute(FRAME[:100], FORMULA)
    expected = new.fit().predict(FRAME[:9]).prediction
    for _ in range(4):
        old = 1e-99 * old
        (old + new).save(tmp_path / "moments.json")
        model = lw.Moments.load(tmp_path / "moments.json").fit()
        assert_allclose(model.predict(FRAME[:9]).prediction, expected, rtol=1e-12)


@pytest.mark.parametrize("factor", [1e-6, 10])
def test_a_saved_model_hides_a_level_with_one_row_that_counts(factor, tmp_path):
    earlier = FRAME.assign(zone=FRAME.zone.mask(FRAME.index < 20, "isle")) if factor < 1 else FRAME
    later = FRAME.assign(zone=FRAME.zone.mask(FRAME.index == 0, "isle"))
    old, new = (lw.Moments.compute(rows, FORMULA) for rows in (earlier, later))
    moments = factor * old + new if factor < 1 else old + factor * new
    moments.fit().save(tmp_path / "model.json")
    assert messages(lw.load(tmp_path / "model.json"), "withheld")


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_scaled_moments_are_saved_whole(options, tmp_path):
    moments = forgetting(PARTS, FORMULA, 0.9, **options)
    moments.save(tmp_path / "moments.json")
    loaded = lw.Moments.load(tmp_path / "moments.json")
    assert loaded.fit(penalty="lasso").to_dict() == moments.fit(penalty="lasso").to_dict()
    assert repr(loaded).startswith("<Moments of 300 rows scaled to 271.0: y ~")


@pytest.mark.parametrize(
    "damage", [{"folds": [1.0]}, {"folds": [9.0] * 5}, {"levels": []}, {"levels": [[1.0] * 3]}]
)
def test_counts_that_do_not_fit_the_moments_are_damage(damage, tmp_path):
    path = tmp_path / "moments.json"
    forgetting(PARTS, FORMULA, 0.9).save(path)
    document = json.loads(path.read_text())
    document["counted"] |= damage
    document["checksum"] = checksum({k: v for k, v in document.items() if k not in HEADER})
    path.write_text(json.dumps(document))
    with pytest.raises(lw.ModelFileError, match="counted"):
        lw.Moments.load(path)


def test_what_cannot_scale_or_join_moments_is_refused():
    moments = lw.Moments.compute(FRAME, FORMULA)
    for factor in (0, -1, np.nan, np.inf, "2", True, moments, np.ones(2)):
        with pytest.raises(lw.OptionError, match="must be a number above 0"):
            factor * moments
    with pytest.raises(lw.OptionError, match="Scale the other moments down"):
        1e300 * moments
    with pytest.raises(lw.OptionError, match="merge with other Moments"):
        1 + moments
    with pytest.raises(lw.DataError, match="too little to fit"):
        (1e-9 * moments).fit()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    decays=st.lists(st.sampled_from([1.0, 0.75, 0.5, 2.0**-20]), min_size=4, max_size=4),
    offset=st.sampled_from([0, 1e6, 1e12]),
    alpha=st.sampled_from([0, 3]),
)
def test_a_decayed_partial_fit_is_the_weighted_fit_of_all_the_rows(seed, decays, offset, alpha):
    X, y = simulated(32, 3, seed)
    X += offset
    weights = np.random.default_rng(seed).integers(1, 4, 32).astype(float)
    estimator = lw.Ridge(alpha) if alpha else lw.LinearRegression()
    decayed = weights.copy()
    for start, decay in zip(range(0, 32, 8), decays, strict=True):
        rows = slice(start, start + 8)
        estimator.partial_fit(X[rows], y[rows], weights[rows], decay=decay)
        decayed[:start] *= decay
    assert_allclose(coefficients(estimator), exact(X, y, decayed, ridge=alpha), rtol=1e-12)


def test_a_long_stream_forgets_a_huge_value_and_a_column_that_stopped():
    X, y = simulated(12, 3)
    estimator = lw.LinearRegression().fit(1e20 * X, y)
    X[:, 2] = 0
    for _ in range(120):
        estimator = pickle.loads(pickle.dumps(estimator.partial_fit(X, y, decay=1e-3)))
    assert_allclose(coefficients(estimator), [*exact(X[:, :2], y, None), 0], rtol=1e-12)


def test_a_decay_of_zero_starts_afresh_and_a_bad_one_is_refused():
    X, y = simulated(40, 2)
    estimator = lw.LinearRegression().fit(X[:20], y[:20]).partial_fit(X[20:], y[20:], decay=0)
    assert_allclose(coefficients(estimator), exact(X[20:], y[20:], None), rtol=1e-13)
    for decay in (-0.1, 1.1, np.nan, "0.9"):
        with pytest.raises(lw.OptionError, match="decay must be a number"):
            estimator.partial_fit(X, y, decay=decay)
    with pytest.raises(lw.OptionError, match="decay has no meaning in descent"):
        lw.GradientDescentRegressor().partial_fit(X, y, decay=0.9)
