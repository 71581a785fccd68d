"""A missing intercept, extreme units and the layout of a table are not faults of another kind."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import leastwise as lw


def warnings_of(model):
    return {finding.kind: finding for finding in model.findings if finding.level == "warning"}


def table(target, seed=0, rows=200):
    random = np.random.default_rng(seed)
    w, v, e = random.normal(loc=[5, 5, 0], size=(rows, 3)).T
    labels = {"g": np.arange(rows) % 25, "t": np.arange(rows)}
    return pl.DataFrame({"w": w, "v": v, "y": target(w, v, e)} | labels)


# A missing intercept


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ w - 1", {}),
        ("y ~ w + v - 1", {}),
        ("y ~ w", {"no_intercept": True, "weights": "v"}),
        ("y ~ w - 1", {"cluster": "g"}),
        ("y ~ w - 1", {"penalty": "ridge"}),
    ],
)
@pytest.mark.parametrize("order", ["t", "w"])
def test_a_missing_intercept_is_the_one_finding(formula, options, order):
    model = lw.fit(table(lambda w, v, e: 100 + e).sort(order), formula, **options)
    assert list(warnings_of(model)) == ["missing_intercept"]
    assert warnings_of(model)["missing_intercept"].formula == formula.removesuffix(" - 1")
    assert not model.to_dict()["statistics"]["checked_linearity"]


def test_the_gain_of_an_intercept_is_that_of_the_leave_one_out_error(tmp_path):
    frame = table(lambda w, v, e: 100 + e)
    columns = np.column_stack([np.ones(200), frame["w"]])
    hat = columns @ np.linalg.pinv(columns)
    errors = (np.eye(200) - hat) @ frame["y"].to_numpy() / (1 - hat.diagonal())
    lw.fit(frame, "y ~ w - 1").save(tmp_path / "model.json")
    found = warnings_of(lw.load(tmp_path / "model.json"))["missing_intercept"]
    assert_allclose(found.evidence["rmse_with_term"], np.sqrt(np.mean(errors**2)))


def test_an_outlier_does_not_hide_a_missing_intercept():
    frame = table(lambda w, v, e: 100 + e + 1e4 * (np.arange(200) == 7))
    found = warnings_of(lw.fit(frame, "y ~ w - 1"))
    assert found["missing_intercept"].message.startswith("Outliers aside")
    assert found["outliers"].rows == (8,)
    assert not found.keys() & {"curvature", "uneven_noise"}


@pytest.mark.parametrize(
    ("target", "formula", "kinds"),
    [
        (lambda w, v, e: 2 * w + e, "y ~ w - 1", set()),
        (lambda w, v, e: 100 + w + e, "y ~ w + C(g) - 1", set()),
        (lambda w, v, e: w * w + e, "y ~ w - 1", {"curvature"}),
        (lambda w, v, e: w * v + e, "y ~ w + v - 1", {"interaction"}),
        (lambda w, v, e: 100 + w * w + e, "y ~ w - 1", {"missing_intercept"}),
    ],
)
def test_an_intercept_is_advised_only_where_it_is_missing(target, formula, kinds):
    model = lw.fit(table(target), formula)
    assert kinds <= warnings_of(model).keys()
    assert ("missing_intercept" in warnings_of(model)) == ("missing_intercept" in kinds)
    assert model.to_dict()["statistics"]["checked_linearity"] != ("missing_intercept" in kinds)


# Units

FAULTY_TARGETS = {
    "uneven_noise": lambda w, v, e: w + v + e * np.exp(v / 2),
    "autocorrelation": lambda w, v, e: w + v + lfilter([1], [1, -0.6], e),
    "curvature": lambda w, v, e: w * w + v + e,
    "identity": lambda w, v, e: w + 2 * v,
}


def verdicts(model):
    summary = model.to_dict()
    rows = [*summary["coefficients"], *summary["terms"], *summary["variables"]]
    p_values = [summary["statistics"]["f_p_value"], *(row["p_value"] for row in rows)]
    return list(warnings_of(model)), summary["std_errors"], np.array(p_values, float)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("w_unit", "y_unit"), [(1, 1e100), (1, 1e-100), (1e100, 1e-100), (1e-100, 1e100)]
)
@pytest.mark.parametrize("options", [{}, {"time": "t"}, {"cluster": "g"}])
@pytest.mark.parametrize("fault", FAULTY_TARGETS)
def test_findings_and_tests_do_not_depend_on_units(fault, options, w_unit, y_unit):
    frame = table(FAULTY_TARGETS[fault])
    rescaled = frame.with_columns(pl.col("w") * w_unit, pl.col("y") * y_unit)
    *expected, expected_p_values = verdicts(lw.fit(frame, "y ~ w * v", **options))
    *found, p_values = verdicts(lw.fit(rescaled, "y ~ w * v", **options))
    assert options or fault in expected[0]
    assert found == expected
    assert_allclose(p_values, expected_p_values, rtol=1e-6)


# Collinearity


@pytest.mark.parametrize("file", ["absorbed", "absorbed2"])
def test_an_absorbed_variable_is_not_called_collinear(data, file):
    model = lw.fit(data / f"misleading/{file}.csv", "y ~ educ + unit")
    assert "collinearity" not in warnings_of(model)


def test_only_estimable_slopes_are_called_collinear():
    frame = table(lambda w, v, e: w + e).with_columns(
        near_w=pl.col("w") + 0.1 * pl.col("t").sin(),
        near_v=pl.col("v") + 0.1 * pl.col("t").cos(),
        twice_v=2 * pl.col("v"),
    )
    model = lw.fit(frame, "y ~ w + near_w + v + near_v + twice_v")
    assert set(warnings_of(model)["collinearity"].terms) == {"w", "near_w", "near_v"}
    assert "That does not itself harm predictions" in warnings_of(model)["collinearity"].message


# Autocorrelation


def test_a_small_sorted_experiment_is_not_autocorrelated(data):
    model = lw.fit(data / "misleading/main_effect.csv", "y ~ a * b")
    assert "autocorrelation" not in warnings_of(model)


@pytest.mark.parametrize("rows", [29, 30])
def test_a_short_series_gets_hac_errors_but_no_warning(rows):
    frame = table(lambda w, v, e: w + np.sin(np.arange(rows) / 3), rows=rows)
    model = lw.fit(frame, "y ~ w", time="t")
    assert model.to_dict()["std_errors"] == "hac"
    assert ("autocorrelation" in warnings_of(model)) == (rows == 30)


@pytest.mark.parametrize("size", [2, 3])
def test_rows_sorted_by_small_levels_are_not_autocorrelated(size):
    frame = table(lambda w, v, e: w + e, rows=120).with_columns(g=pl.col("t") // size)
    assert "autocorrelation" not in warnings_of(lw.fit(frame, "y ~ w + C(g)"))


def test_noise_that_does_alternate_is_autocorrelated():
    frame = table(lambda w, v, e: w + lfilter([1], [1, 0.5], e))
    assert warnings_of(lw.fit(frame, "y ~ w"))["autocorrelation"].evidence["autocorrelation"] < 0
