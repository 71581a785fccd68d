"""Every statistic that statsmodels also computes, to 1e-8."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracle import W, column, simulated, simulated_table, table
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

import leastwise as lw

FORMULA = "y ~ price + area + C(zone, base=north)"


def their_formula(formula):
    return formula.replace("base=north", "Treatment('north')")


def type_two_tests(reference):
    """For each term: the Wald statistic with the products that contain it, less theirs alone."""
    columns = reference.model.data.model_spec.term_name_slices
    terms = [term for term in columns if term != "Intercept"]
    identity = np.eye(len(reference.params))

    def chi_squared(tested):
        if not tested:
            return 0.0
        restrictions = np.vstack([identity[columns[term]] for term in tested])
        return reference.wald_test(restrictions, use_f=False, scalar=True).statistic

    for term in terms:
        products = [other for other in terms if set(term.split(":")) < set(other.split(":"))]
        count = len(identity[columns[term]])
        f_value = (chi_squared([term, *products]) - chi_squared(products)) / count
        freedom = getattr(reference, "df_resid_inference", reference.df_resid)
        yield f_value, stats.f.sf(f_value, count, freedom), count


@pytest.fixture(params=["simulated", "large", "Fish", "mtcars"])
def case(request):
    """A frame with weights w and clusters g, and a formula that both libraries order alike."""
    if request.param in ("simulated", "large"):
        frame, formula = (
            simulated_table(150 if request.param == "simulated" else 25_000),
            "y ~ C(zone, base=north) + price + area",
        )
    else:
        frame = pd.read_csv(request.getfixturevalue("data") / f"{request.param}.csv")
        formula = {
            "Fish": "Weight ~ Length1 + Height + Width + Height:Width",
            "mtcars": "mpg ~ wt + hp + qsec - 1",
        }[request.param]
    return frame.assign(w=1 + frame.index % 4, g=frame.index * 7 % 13), formula


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["classical", "hc0", "hc1", "hc2", "hc3", "hac", "cluster"])
def test_standard_errors_and_tests(monkeypatch, case, kind, weighted):
    monkeypatch.setattr("leastwise.core.rows.BLOCK_CELLS", 20_000)
    frame, formula = case
    ours, theirs = {
        "classical": ({"std_errors": kind}, {}),
        "hac": ({"lags": 6}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 6}}),
        "cluster": (
            {"cluster": "g", "std_errors": kind},
            {"cov_type": "cluster", "cov_kwds": {"groups": frame.g}},
        ),
    }.get(kind, ({"std_errors": kind}, {"cov_type": kind.upper()}))
    model = lw.fit(frame, formula, weights="w" if weighted else None, **ours)
    reference = smf.wls(their_formula(formula), frame, weights=frame.w if weighted else 1.0).fit(
        method="qr", use_t=True, **theirs
    )
    result = model.to_dict()
    assert result["std_errors"] == kind
    for field, values in {
        "std_error": reference.bse,
        "p_value": reference.pvalues,
        "ci_low": reference.conf_int()[0],
    }.items():
        assert_allclose(column(model, field), values, rtol=1e-8)
    expected = {
        "f_value": reference.fvalue,
        "f_p_value": reference.f_pvalue,
        "aic": reference.aic,
        "bic": reference.bic,
    }
    expected |= {
        "adjusted_r_squared": reference.rsquared_adj,
        "log_likelihood": reference.llf,
        "residual_std_error": reference.scale**0.5,
    }
    assert {name: result["statistics"][name] for name in expected} == pytest.approx(
        expected, rel=1e-8
    )
    assert_allclose(
        [
            [term["f_value"], term["p_value"], term["degrees_of_freedom"]]
            for term in result["terms"]
        ],
        list(type_two_tests(reference)),
        rtol=1e-8,
    )
    assert result["metrics"]["train"]["mae"] == pytest.approx(
        np.average(reference.resid.abs(), weights=frame.w if weighted else None), rel=1e-10
    )


def test_frequency_weights_repeat_rows_in_robust_errors_too():
    for kind, expected in (("hc1", 0.30369157), ("hc3", 0.34753481)):
        model = lw.fit(table(w=W), "y ~ a", weights="w", weight_kind="frequency", std_errors=kind)
        assert column(model, "std_error")[1] == pytest.approx(expected, abs=5e-9)


def test_hac_follows_the_time_column_whatever_the_order_of_the_rows():
    frame = simulated_table(300).assign(t=np.arange(300))
    shuffled = lw.fit(frame.sample(frac=1, random_state=0), FORMULA, time="t", lags=4)
    assert_allclose(
        column(shuffled, "std_error"),
        column(lw.fit(frame, FORMULA, lags=4), "std_error"),
        rtol=1e-10,
    )


def test_groups_cluster_the_errors_and_held_out_rows_take_no_part():
    frame = simulated_table(300).assign(g=np.arange(300) % 30)
    grouped = lw.fit(frame, FORMULA, group="g", test=simulated_table(50, seed=1))
    assert_allclose(
        column(grouped, "std_error"),
        column(lw.fit(frame, FORMULA, cluster="g"), "std_error"),
        rtol=1e-10,
    )


def test_variance_inflation_and_influence():
    X, y = simulated(60, 3)
    X[:, 2] += 4 * X[:, 0]
    X[7], y[7] = [9, -9, 0], 60
    model, reference = (
        lw.fit(pd.DataFrame(X).assign(y=y), target="y"),
        sm.OLS(y, sm.add_constant(X)).fit(),
    )
    assert_allclose(
        column(model, "vif")[1:],
        [variance_inflation_factor(sm.add_constant(X), at) for at in (1, 2, 3)],
        rtol=1e-8,
    )
    (found,) = (finding for finding in model.findings if finding.kind == "influential")
    assert found.rows == (8,)
    assert found.evidence["cooks_distance"] == pytest.approx(
        reference.get_influence().cooks_distance[0][7], rel=1e-8
    )


def test_what_is_undefined_is_null():
    result = lw.fit(table(y=[3] * 8), "y ~ a + b").to_dict()
    assert [result["statistics"][name] for name in ("f_value", "aic", "adjusted_r_squared")] == [
        None
    ] * 3
    assert (
        result["metrics"]["train"]["r_squared"],
        result["terms"][0]["p_value"],
        result["terms"][0]["share"],
    ) == (
        None,
        None,
        None,
    )
    in_three = simulated_table(90).assign(g=np.arange(90) % 3)
    few = lw.fit(in_three, FORMULA, cluster="g", std_errors="cluster").to_dict()
    assert few["statistics"]["f_value"] is None
