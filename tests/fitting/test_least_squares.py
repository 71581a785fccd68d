import nist
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import (
    Y0,
    A,
    B,
    W,
    Y,
    column,
    correct_digits,
    exact_fit,
    messages,
    simulated,
    simulated_table,
    table,
    terms,
)

import leastwise as lw


@pytest.mark.parametrize("name", nist.NAMES)
def test_nist(data, name):
    X, y, certified = nist.load(data, name)
    columns = {f"x{k}": values for k, values in enumerate(X.T)}
    model = lw.fit(
        {**columns, "y": y},
        target="y",
        features=columns,
        no_intercept=not certified["intercept"],
        std_errors="classical",
    )
    assert correct_digits(column(model), certified["coef"]) >= certified["coef_digits"]
    assert (
        correct_digits(column(model, "std_error"), certified["std_err"])
        >= certified["std_err_digits"]
    )
    assert model.metrics["train"]["r_squared"] == pytest.approx(
        float(certified["r_squared"]), rel=1e-9
    )


def test_the_advertising_study(data):
    model = lw.fit(data / "marketing.csv", target="sales", std_errors="classical")
    assert terms(model) == ["(intercept)", "youtube", "facebook", "newspaper"]
    assert_allclose(column(model), [3.526667, 0.045765, 0.188530, -0.001037], atol=5e-7)
    assert_allclose(column(model, "standardised")[1:], [4.703104, 3.350475, -0.027046], atol=5e-7)
    assert_allclose(column(model, "p_value"), [1.3e-17, 1.5e-81, 1.5e-54, 0.86], rtol=0.04)
    assert model.metrics["train"]["r_squared"] == pytest.approx(0.897211, abs=5e-7)
    crossed = lw.fit(data / "marketing.csv", "sales ~ . + youtube:facebook")
    assert crossed.metrics["train"]["r_squared"] == pytest.approx(0.967822, abs=5e-7)


def test_the_seoul_study(seoul):
    model = lw.fit(**seoul, penalty="ridge", strength=1 / 6132)
    errors = [model.metrics[name]["rmse"] for name in ("train", "validation", "test")]
    assert_allclose(errors, [1.308421, 1.322473, 1.114244], atol=5e-7)
    expected = [12.851810, -5.280967, 0.049534, -0.078660, 13.666995, 0.510533, 0.155440, 0.050729]
    assert_allclose(column(model, "standardised"), expected, atol=5e-7)
    assert np.isnan(column(model, "p_value")).all()


@pytest.mark.parametrize("rows", [40, 30_000])
@pytest.mark.parametrize("formula", ["y ~ price + area", "y ~ price + area - 1"])
def test_inference_matches_statsmodels(rows, formula):
    frame = simulated_table(rows)
    ours = lw.fit(frame, formula, weights="w", confidence=0.9, std_errors="classical")
    theirs = smf.wls(formula, frame, weights=frame.w).fit(method="qr")
    limits = theirs.conf_int(0.1)
    expected = {
        "estimate": theirs.params,
        "std_error": theirs.bse,
        "t_value": theirs.tvalues,
        "ci_low": limits[0],
    }
    for field, values in (expected | {"p_value": theirs.pvalues, "ci_high": limits[1]}).items():
        assert_allclose(column(ours, field), values, rtol=1e-8)
    assert ours.metrics["train"]["r_squared"] == pytest.approx(theirs.rsquared, rel=1e-10)


@given(st.integers(0, 999), st.integers(-30, 30), st.sampled_from([0, 1e9]))
def test_frequency_weights_are_repeated_rows_in_any_order_units_and_origin(seed, exponent, origin):
    X, y = simulated(12, 2, seed)
    X[:, 0] = (X[:, 0] + origin) * 10.0**exponent
    weights = np.random.default_rng(seed).integers(1, 4, 12)
    frame = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": y, "w": weights})
    weighted = lw.fit(frame, "y ~ u + v", weights="w", weight_kind="frequency")
    repeated = lw.fit(
        frame.loc[frame.index.repeat(weights)].sample(frac=1, random_state=seed), "y ~ u + v"
    )
    assert_allclose(column(weighted), exact_fit(X, y, weights), rtol=1e-11)
    assert_allclose(column(weighted, "std_error"), column(repeated, "std_error"), rtol=1e-11)


@pytest.mark.parametrize(
    "options", [{}, {"split": "60/20/20", "folds": 3}, {"group": "w"}, {"time": "day"}]
)
def test_chunking_changes_nothing(monkeypatch, options):
    frame = simulated_table(900)
    whole = lw.fit(frame, target="y", **options)
    monkeypatch.setattr("leastwise.core.rows.BLOCK_CELLS", 1)
    chunked = lw.fit(frame, target="y", **options)
    assert_allclose(column(chunked), column(whole), rtol=1e-11)
    for name, figures in whole.metrics.items():
        assert chunked.metrics[name] == pytest.approx(figures, rel=1e-11)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_each_kind_go_in_and_come_out(kind):
    model = lw.fit(kind(table()), target="y")
    assert_allclose(column(model), [22393 / 5032, 4357 / 1258, 2561 / 2516], rtol=1e-15)
    assert type(model.coefficients) is type(model.predict(kind(table()))) is type(kind(table()))


def test_float32_whole_numbers_far_from_zero():
    i = np.arange(4000)
    frame = pd.DataFrame(
        {"u": 4e6 + i % 10, "v": i % 7, "y": 3 * (i % 10) + 2 * (i % 7)}, dtype="float32"
    )
    assert_allclose(column(lw.fit(frame, target="y")), [-12e6, 3, 2], rtol=1e-14)


def test_a_complement_is_named_as_redundant():
    m = np.array([1, 0, 0, 1, 1, 0, 0, 1])
    model = lw.fit({"m": m, "rest": 1 - m, "y": Y0}, target="y")
    assert_allclose(
        [column(model, field)[1] for field in ("estimate", "std_error", "p_value")],
        [0, 1, 1],
        atol=1e-15,
    )
    assert np.isnan(column(model)[2])
    assert "rest = 1 - m" in messages(model, "redundant")


@pytest.mark.parametrize("copies", [1, 5000])
def test_a_typed_total_is_named_as_redundant(write, copies):
    rows = [
        f"{100 + a / 10:.1f},{200 + b / 10:.1f},{300 + (a + b) / 10:.1f},{y}\n"
        for a, b, y in zip(A, B, Y, strict=True)
    ]
    model = lw.fit(write("u,v,total,y\n" + "".join(rows) * copies), target="y")
    assert "total = u + v," in messages(model, "redundant")
    assert_allclose(
        column(model), [-27649607 / 5032, 21785 / 629, 12805 / 1258, np.nan], rtol=1e-11
    )


def test_a_constant_gets_no_slope():
    model = lw.fit({"c": [0.1] * 7, "y": Y[:7]}, "y ~ c")
    assert_allclose(column(model), [164 / 7, np.nan], rtol=1e-15)
    assert "c = 0.1," in messages(model, "redundant")


def test_zero_weights_take_no_degrees_of_freedom():
    model = lw.fit(table(w=[1] * 5 + [0] * 3), "y ~ a", weights="w")
    assert_allclose(column(model), [44 / 5, 19 / 5], rtol=1e-15)
    assert model.to_dict()["statistics"]["degrees_of_freedom"] == 3
    assert_allclose(
        [column(model, "std_error")[1], column(model, "p_value")[1]],
        [1.0708252, 0.038127],
        atol=5e-7,
    )


def test_frequency_weights():
    model = lw.fit(table(w=W), "y ~ a", weights="w", weight_kind="frequency")
    assert_allclose(column(model), [12051 / 1592, 6371 / 1592], rtol=1e-14)
    assert model.to_dict()["statistics"]["degrees_of_freedom"] == 17
    assert column(model, "std_error")[1] == pytest.approx(0.30514327, abs=5e-9)
    assert model.metrics["train"]["r_squared"] == pytest.approx(0.9100516010, abs=1e-10)


def test_no_intercept_says_which_r_squared():
    model = lw.fit(table(y=Y0), "y ~ a - 1")
    train = model.metrics["train"]
    assert_allclose(column(model), [299 / 34], rtol=1e-15)
    assert (
        train["r_squared_kind"],
        round(train["r_squared"], 6),
        round(train["centred_r_squared"], 6),
    ) == (
        "uncentred",
        0.788359,
        -351.946078,
    )


def test_an_exact_fit_has_no_t_values():
    model = lw.fit(table(y=0.1 * A + 0.3 * B), target="y")
    assert (column(model, "std_error") == 0).all()
    assert np.isnan(column(model, "t_value")).all()


def test_more_columns_than_rows():
    X, y = simulated(6, 10)
    model = lw.fit(pd.DataFrame(X).assign(y=y), target="y")
    assert np.isnan(column(model)).sum() == 5
    assert "no more rows than coefficients" in messages(model, "saturated")
    assert_allclose(model.predict(pd.DataFrame(X)).prediction, y)


def test_ridge_is_free_of_units():
    fits = [
        lw.fit(table(y=Y * k, b=B * k), target="y", penalty="ridge", strength=0.3)
        for k in (1, 1000)
    ]
    assert fits[0].metrics["train"]["r_squared"] == pytest.approx(
        fits[1].metrics["train"]["r_squared"], rel=1e-13
    )
