"""Rows over the intercept and the slopes, against the table of coefficients, on simulated data."""

import numpy as np
import pandas as pd
import pytest

import leastwise as lw
from leastwise.postfit.combinations import covariance_matrix, estimate_rows, joint_test

FIGURES = ["estimate", "std_error", "t_value", "p_value", "ci_low", "ci_high"]
ERRORS = {
    "classical": {"std_errors": "classical"},
    "weighted": {"weights": "w", "std_errors": "hc1"},
    "adjusted hc3": {},
    "cluster": {"cluster": "firm", "std_errors": "cluster"},
    "adjusted cluster": {"cluster": "firm"},
    "cr3": {"cluster": "firm", "std_errors": "cr3"},
    "hac": {"lags": 3},
}


def simulated(count=240):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.uniform(1, 3, count), "z": random.normal(size=count)})
    rows["g"] = np.resize(["a", "b", "c"], count)
    rows["firm"] = np.arange(count) // 20
    rows["w"] = random.integers(1, 4, count)
    rows["y"] = 0.5 * rows.x + random.normal(size=count) * rows.x**3 / 9
    return rows


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.json")
    return lw.load(tmp_path / "model.json")


@pytest.mark.parametrize("options", ERRORS.values(), ids=ERRORS)
def test_each_coefficient_is_as_in_the_table_before_and_after_saving(options, tmp_path):
    model = lw.fit(simulated(), "y ~ x + z + g", **options)
    table = model.coefficients[FIGURES].to_numpy()
    for result in (model._result, reloaded(model, tmp_path)._result):
        found = estimate_rows(result, np.eye(5))
        np.testing.assert_allclose(found.frame()[FIGURES].to_numpy(), table, rtol=1e-9)
        assert found.notes == [None] * 5
        np.testing.assert_allclose(covariance_matrix(result).diagonal(), table[:, 1] ** 2)
        for row, p_value in zip(np.eye(5), table[:, 3], strict=True):
            assert joint_test(result, row[None]).test.p_value == pytest.approx(p_value, rel=1e-9)


@pytest.mark.parametrize("options", ERRORS.values(), ids=ERRORS)
def test_a_saved_model_gives_the_same_answer_or_says_why_not(options, tmp_path):
    model = lw.fit(simulated(), "y ~ x + z + g", **options)
    loaded = reloaded(model, tmp_path)._result
    rows = np.random.default_rng(1).normal(size=(3, 5))
    before = estimate_rows(model._result, rows)
    after = estimate_rows(loaded, rows)
    joint = joint_test(loaded, rows)
    np.testing.assert_allclose(after.std_errors, before.std_errors, rtol=1e-12)
    if model.to_dict()["statistics"].get("adjusted_tests"):
        assert np.isnan(after.p_values).all()
        assert joint.test.p_value is None
        assert all("Fit it again" in note for note in [*after.notes, joint.note])
    else:
        np.testing.assert_allclose(after.p_values, before.p_values, rtol=1e-12)
        assert joint.test == pytest.approx(joint_test(model._result, rows).test)


def test_adjusted_tests_are_saved_when_no_row_matters_much(tmp_path):
    model = lw.fit(simulated(3000), "y ~ x + g")
    assert model.to_dict()["statistics"]["adjusted_tests"]
    loaded = reloaded(model, tmp_path)._result
    rows = np.array([[1.0, 2, 0, 0], [0, 0, 1, -1]])
    before = estimate_rows(model._result, rows)
    np.testing.assert_allclose(estimate_rows(loaded, rows).p_values, before.p_values)
    assert joint_test(loaded, rows).test == pytest.approx(joint_test(model._result, rows).test)


def test_only_what_obeys_the_relations_is_estimable(tmp_path):
    rows = simulated().eval("total = x + z + 5")
    model = lw.fit(rows, "y ~ x + z + total", std_errors="classical")
    plain = lw.fit(rows, "y ~ x + z", std_errors="classical")._result
    expected = estimate_rows(plain, np.array([[0.0, 1, -1], [2, 2, 2]]))
    for result in (model._result, reloaded(model, tmp_path)._result):
        found = estimate_rows(result, np.array([[0.0, 1, -1, 0], [2, 2, 2, 14], [0, 1, 0, 0]]))
        np.testing.assert_allclose(found.p_values[:2], expected.p_values)
        assert np.isnan(found.estimates[2])
        assert found.notes[2].startswith('not estimable: the columns of "x", "z" and "total"')


def test_what_rests_on_one_cluster_has_no_test(tmp_path):
    rows = simulated().eval("treated = 1 * (firm == 0)")
    model = lw.fit(rows, "y ~ x + z + treated", cluster="firm", std_errors="cluster")
    for result in (model._result, reloaded(model, tmp_path)._result):
        both = np.array([[0.0, 1, 1, 0], [0, 1, 0, 1]])
        found = estimate_rows(result, both)
        assert np.isnan(found.p_values).tolist() == [False, True]
        assert "one cluster" in found.notes[1]
        assert "one cluster" in joint_test(result, both).note


def test_a_saved_model_gives_no_error_for_a_rare_level(tmp_path):
    rows = simulated()
    rows.loc[:1, "g"] = "rare"
    model = lw.fit(rows, "y ~ x + g", std_errors="classical")
    both = np.array([[1.0, 2, 1, 0, 0], [0, 0, 1, 0, -1]])
    before = estimate_rows(model._result, both)
    after = estimate_rows(reloaded(model, tmp_path)._result, both)
    np.testing.assert_allclose(after.estimates, before.estimates)
    np.testing.assert_allclose(after.std_errors, [before.std_errors[0], np.nan])
    assert "hides" in after.notes[1]


def test_a_penalised_fit_has_estimates_but_no_errors():
    result = lw.fit(simulated(), "y ~ x + z", penalty="ridge", strength=0.1)._result
    found = estimate_rows(result, np.array([[0.0, 1, 1]]))
    assert found.estimates[0] == pytest.approx(result.slopes.sum())
    assert "penalty" in found.notes[0]
    with pytest.raises(lw.OptionError, match="penalty"):
        covariance_matrix(result)
