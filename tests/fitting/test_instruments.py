"""Two-stage least squares agrees with fixest, and its tests with their definitions in R."""

import json
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import leastwise as lw
from leastwise.core import passes

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "instruments.json").read_text())
ROWS = pd.DataFrame(REFERENCE["simulated_rows"])
ROWS["g"] = pd.Categorical(ROWS.g, ordered=True)  # so that its baseline is R's
ONE = "y ~ x | d ~ z1 + log(z2) + z3"
TWO = "y ~ x | d + e ~ z1 + log(z2) + z3"
CLASSICAL = {"std_errors": "classical"}
CLUSTERED = {"std_errors": "cluster", "cluster": "firm"}

OPTIONS = {
    "weights": CLASSICAL | {"weights": "w"},
    "frequencies": {"std_errors": "hc1", "weights": "w", "weight_kind": "frequency"},
    "hc1": {"std_errors": "hc1"},
    "cluster": CLUSTERED | {"weights": "w"},
    "two_ways": {"std_errors": "cluster", "cluster": ["firm", "year"]},
    "lags": CLASSICAL | {"panel": "firm", "time": "year"},
    "firms_clustered": CLUSTERED | {"weights": "w"},
    "firms_alone": {"std_errors": "hc1"},
    "driscoll_kraay": {"std_errors": "driscoll-kraay", "time": "year", "lags": 2},
    "both_clustered": CLUSTERED,
}


def fit(rows, formula, **options):
    return lw.fit(rows, formula, no_checks=True, **options).to_dict()


def by_term(fitted, figure):
    return {row["term"]: row[figure] for row in fitted["coefficients"]}


def in_r(name):
    """A coefficient's name without what R and Leastwise write differently."""
    return ":".join(sorted(re.sub(r"[][()I]", "", name.replace("(In", "in")).split(":")))


def assert_as_fixest(fitted, expected):
    for figure in ("estimate", "std_error", "p_value"):
        ours = {in_r(term): value for term, value in by_term(fitted, figure).items()}
        assert_allclose([ours[in_r(term)] for term in expected["terms"]], expected[figure], 1e-8)
    statistics = fitted["statistics"]
    residual_sum = statistics["residual_std_error"] ** 2 * statistics["degrees_of_freedom"]
    assert_allclose(residual_sum, expected["residual_sum"], 1e-8)
    assert_allclose(
        [one["f_value"] for one in fitted["first_stage"]], expected["first_stage"], 1e-8
    )


@pytest.mark.parametrize("name", REFERENCE["fits"])
def test_as_fixest(name):
    expected = REFERENCE["fits"][name]
    fitted = fit(ROWS, expected["formula"].replace(" l(", " lag("), **OPTIONS.get(name, CLASSICAL))
    assert_as_fixest(fitted, expected)
    if name not in OPTIONS:
        statistic = fitted["instrument_tests"]["endogeneity"]["statistic"]
        assert_allclose(statistic, expected["wu_hausman"], 1e-8)


def test_mroz_under_default_settings(data):
    fitted = lw.fit(data / "textbook" / "mroz.csv", REFERENCE["mroz"]["formula"]).to_dict()
    assert_as_fixest(fitted, REFERENCE["mroz"])
    assert round(fitted["instrument_tests"]["overidentification"]["statistic"], 6) == 0.378071
    assert not fitted["statistics"].keys() & {"log_likelihood", "aic", "bic"}


@pytest.mark.parametrize("kind", REFERENCE["tests"])
@pytest.mark.parametrize("size", ["one", "two"])
def test_the_tests_follow_their_definitions(kind, size):
    expected = REFERENCE["tests"][kind][size]
    options = {"cluster": {"cluster": "firm"}, "cr3": {"cluster": "firm"}, "hac": {"lags": 3}}.get(
        kind, {}
    )
    formula = ONE if size == "one" else TWO
    fitted = fit(ROWS, formula, std_errors=kind, weights="w", confidence=0.99, **options)
    stages = fitted["first_stage"]
    tests = fitted["instrument_tests"]
    assert_allclose([one["f_value"] for one in stages], expected["first_stage"], 1e-8)
    for name in ("overidentification", "endogeneity", "anderson_rubin"):
        assert_allclose(tests[name]["statistic"], expected[name], 1e-8)
    if size == "two":
        assert_allclose(
            [one["conditional_f_value"] for one in stages], expected["conditional"], 1e-8
        )
        return
    assert_allclose(by_term(fitted, "std_error")["d"], expected["std_error"], 1e-8)
    (piece,) = tests["confidence_set"]
    assert_allclose([piece["low"], piece["high"]], expected["confidence_set"], 1e-8)


@pytest.mark.parametrize("kind", ["classical", "hc1", "hc3"])
def test_absorbing_gives_the_tests_of_dummy_variables(kind):
    """But for Sargan's, whose n is less the absorbed effects."""
    options = {"std_errors": kind, "weights": "w"}
    absorbed = fit(ROWS, "y ~ x | firm | d ~ z1 + judge", **options)
    dummies = fit(ROWS, "y ~ x + C(firm) | d ~ z1 + judge", **options)
    if kind == "classical":
        effects = ROWS.firm.nunique() - 1
        dummies["instrument_tests"]["overidentification"]["statistic"] *= 1 - effects / len(ROWS)
    assert_allclose(figures_of_tests(absorbed), figures_of_tests(dummies), 1e-9)


def simulated(seed, strength, flaw=0.0, count=120):
    """With a slope of one. A flaw lets the second instrument into the target."""
    random = np.random.default_rng(seed)
    x, z1, z2, hidden, noise = random.normal(size=(5, count))
    d = x + strength * (z1 + z2) + hidden + noise / 2
    y = x + d + flaw * z2 + hidden * (1 + abs(z1))
    return pd.DataFrame({"y": y, "x": x, "d": d, "z1": z1, "z2": z2, "firm": np.arange(count) // 4})


SIMULATED = "y ~ x | d ~ z1 + z2"


def pieces_of(fitted):
    return [
        (
            -np.inf if one["low"] is None else one["low"],
            np.inf if one["high"] is None else one["high"],
        )
        for one in fitted["instrument_tests"]["confidence_set"]
    ]


@given(
    seed=st.integers(0, 1000),
    strength=st.sampled_from([0.0, 0.15, 1.0]),
    flaw=st.sampled_from([0.0, 0.6]),
    options=st.sampled_from([CLASSICAL, {"std_errors": "hc3"}, CLUSTERED]),
    slope=st.floats(-6, 6),
)
def test_the_set_holds_the_slopes_that_a_plain_test_accepts(seed, strength, flaw, options, slope):
    rows = simulated(seed, strength, flaw)
    pieces = pieces_of(fit(rows, SIMULATED, folds=0, **options))
    shifted = rows.assign(y=rows.y - slope * rows.d)
    plain = fit(shifted, "y ~ x + z1 + z2", hypothesis=["z1 = 0, z2 = 0"], folds=0, **options)
    is_accepted = plain["hypotheses"][0]["p_value"] >= 0.05
    assert any(low <= slope <= high for low, high in pieces) == is_accepted


def test_a_set_may_be_unbounded_in_two_pieces_or_empty():
    def shape(rows):
        return tuple(np.isfinite(pieces_of(fit(rows, SIMULATED, **CLASSICAL))).ravel().tolist())

    assert shape(simulated(0, strength=1.0)) == (True, True)
    assert shape(simulated(0, strength=1.0, flaw=3.0)) == ()
    weak = {shape(simulated(seed, strength=0.1)) for seed in range(12)}
    assert weak >= {(False, False), (False, True, True, False)}


def all_figures(fitted):
    estimates = [*by_term(fitted, "estimate").values(), *by_term(fitted, "std_error").values()]
    return estimates + figures_of_tests(fitted)


def figures_of_tests(fitted):
    tests = fitted["instrument_tests"]
    return [
        *(one["f_value"] for one in fitted["first_stage"]),
        *(tests[name]["statistic"] for name in tests if name != "confidence_set"),
        *(np.ravel(pieces_of(fitted)) if "confidence_set" in tests else ()),
    ]


@pytest.mark.parametrize("options", [CLASSICAL, {"std_errors": "hc3"}, CLUSTERED])
def test_only_the_span_of_the_instruments_matters(options):
    expected = all_figures(fit(ROWS, "y ~ x | d ~ z1 + z3 + z3^2", **options))
    for instruments in ("poly(z3, 2) + I(1e9 * z1 - 1e9 * x)", "z1 + z3 + I(z1 + z3) + z3^2"):
        assert_allclose(
            all_figures(fit(ROWS, f"y ~ x | d ~ {instruments}", **options)), expected, 1e-8
        )


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_change_no_test(unit):
    expected = figures_of_tests(fit(ROWS, ONE, std_errors="hc3"))
    rescaled = ROWS.assign(y=ROWS.y * unit, d=ROWS.d / unit, z1=ROWS.z1 * unit)
    *statistics, low, high = figures_of_tests(fit(rescaled, ONE, std_errors="hc3"))
    assert_allclose([*statistics, low / unit**2, high / unit**2], expected, 1e-9)


def test_redundant_terms_and_instruments_are_named():
    rows = ROWS.assign(twice=2 * ROWS.x, copy=ROWS.z1 + ROWS.x)
    fitted = fit(rows, "y ~ x + twice | d ~ z1 + copy", **CLASSICAL)
    named = {one["kind"]: one["terms"] for one in fitted["findings"]}
    assert named["redundant"] == ["twice", "x"]
    assert named["redundant_instruments"] == ["copy"]
    figures = [figure for figure in all_figures(fitted) if figure is not None]
    assert_allclose(figures, all_figures(fit(rows, "y ~ x | d ~ z1", **CLASSICAL)), 1e-9)


def test_endogenous_terms_may_add_up_to_an_instrument():
    """As schooling and experience add up to age. They then share one first-stage residual."""
    rows = ROWS.assign(rest=ROWS.z3 - ROWS.d)
    fitted = fit(rows, "y ~ x | d + rest ~ z1 + z3", **CLASSICAL)
    same = fit(rows, "y ~ x + z3 | d ~ z1", **CLASSICAL)
    assert_allclose(by_term(fitted, "std_error")["rest"], by_term(same, "std_error")["z3"], 1e-9)
    ours, theirs = (one["instrument_tests"]["endogeneity"] for one in (fitted, same))
    assert ours["degrees_of_freedom"] == 1
    assert_allclose(ours["statistic"], theirs["statistic"], 1e-9)


def test_a_faint_first_stage_far_from_zero_keeps_its_digits(monkeypatch):
    monkeypatch.setattr(passes, "ALWAYS_PRECISE_WORK", 0)
    random = np.random.default_rng(1)
    z, noise, hidden = random.normal(size=(3, 200))
    noise -= np.polyval(np.polyfit(z, noise, 1), z)
    rows = pd.DataFrame({"z": z + 1e6, "d": 1e7 + noise + 1e-7 * z, "y": noise + hidden})
    exact = rows.map(Fraction)
    centred = exact.z - sum(exact.z) / len(rows)
    expected = float(sum(centred * exact.y) / sum(centred * exact.d))
    assert_allclose(by_term(fit(rows, "y ~ 1 | d ~ z"), "estimate")["d"], expected, 1e-12)


def test_an_exact_fit_has_a_first_stage_and_no_other_test():
    fitted = fit(ROWS.assign(y=1 + 2 * ROWS.x - ROWS.d), ONE)
    assert_allclose(list(by_term(fitted, "estimate").values()), [1, 2, -1])
    assert fitted["first_stage"][0]["f_value"] > 1
    assert "instrument_tests" not in fitted


def test_the_overall_test_is_walds_and_r_squared_may_be_negative():
    fitted = fit(simulated(3, strength=0.5, flaw=-3.0), "y ~ 1 | d ~ z2", **CLASSICAL)
    statistics = fitted["statistics"]
    assert statistics["r_squared"] < 0
    assert_allclose(statistics["f_value"], by_term(fitted, "t_value")["d"] ** 2)
    assert_allclose(statistics["f_p_value"], stats.f.sf(statistics["f_value"], 1, 118))


@pytest.mark.parametrize("instruments", ["z1 + z3", "spline(z1, 3)"])
def test_folds_are_scored_by_the_structural_slopes(instruments):
    formula = f"y ~ x | d ~ {instruments}"
    rows = ROWS.assign(half=ROWS.firm % 2)
    fitted = fit(rows, formula, group="half", folds=2, **CLASSICAL)
    errors = []
    for _, held_out in rows.groupby("half"):
        model = lw.fit(rows.drop(held_out.index), formula, folds=0, no_checks=True)
        errors += list(held_out.y.to_numpy() - model.predict(held_out).prediction.to_numpy())
    assert_allclose(fitted["metrics"]["cv"]["rmse"], np.sqrt(np.mean(np.square(errors))), 1e-10)


def test_a_saved_model_keeps_its_tests_and_predicts_without_instruments(tmp_path):
    formula = "y ~ x + g | log(d + 20) ~ lag(z1) + C(judge, base=j3) + poly(z3, 2)"
    model = lw.fit(ROWS, formula, std_errors="hc1", save=tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    for name in ("formula", "first_stage", "instrument_tests"):
        assert loaded.to_dict()[name] == model.to_dict()[name]
    assert loaded.to_dict()["formula"] == formula
    new = ROWS[["x", "g", "d"]]
    assert_allclose(loaded.predict(new, 0.9).upper, model.predict(new, 0.9).upper)
    assert not re.search("z1|z3|judge", loaded.export("sql"))


@pytest.mark.parametrize("odd", [{"kind": "rare"}, {"d": 1e4}])
def test_a_saved_model_rounds_the_tests_that_count_a_singled_out_row(odd, tmp_path):
    rows = ROWS.assign(kind=ROWS.judge)
    rows.loc[0, list(odd)] = list(odd.values())
    model = lw.fit(rows, "y ~ x + kind | d ~ z1 + z3", save=tmp_path / "model.json", **CLASSICAL)
    exact = figures_of_tests(model.to_dict())
    saved = figures_of_tests(lw.load(tmp_path / "model.json").to_dict())
    assert_allclose(saved, exact, 0.05)
    assert not any(np.isfinite(one) and one in exact for one in saved)


def _unrelated(rows):
    """An instrument that has nothing in common with d, to the last digit."""
    return pd.concat([rows.assign(idle=0.1), rows.assign(idle=0.7, y=-rows.y)])


@pytest.mark.parametrize(
    ("formula", "options", "complaint"),
    [
        ("y ~ x | d + e ~ z1", {}, "too few instruments: 2 endogenous coefficients"),
        ("y ~ x | g ~ z1", {}, r"too few instruments.*g\[b\]"),
        ("y ~ x | d + e ~ z1 + I(2 * z1)", {}, "too few instruments.*adds nothing"),
        ("y ~ x | d ~ I(x + 1)", {}, "too few instruments.*adds nothing"),
        ("y ~ x | firm | d ~ I(firm / 7)", {}, "too few instruments.*absorbed effects"),
        ("y ~ x | firm | I(firm / 7) ~ z1", {}, "No endogenous term varies"),
        ("y ~ x | d ~ idle", {}, "first stage has rank 0"),
        ("y ~ x | d + e ~ z1 + idle", {}, "first stage has rank 1"),
        ("y ~ x | d ~ d", {}, "cannot be an instrument"),
        ("y ~ x | d ~ z1 + d:z1", {}, "made from the endogenous"),
        ("y ~ x | d ~ z1 + abs(y)", {}, "made from the target"),
        ("y ~ x | y ~ z1", {}, "is the target"),
        ("y ~ x | d ~ z1 + copy", {}, "its own instrument"),
        (ONE, {"drop": ["d"]}, "no endogenous term"),
        ("y ~ x | d ~ z1", {"drop": ["z1"]}, "no instrument"),
        (ONE, {"penalty": "ridge"}, "--penalty cannot be used with instruments"),
        (ONE, {"positive": True}, "--positive cannot be used with instruments"),
        (ONE, {"solver": "descent"}, "Descent cannot be used with instruments"),
    ],
)
def test_refusals(formula, options, complaint):
    rows = _unrelated(ROWS.assign(copy=ROWS.d))
    with pytest.raises((lw.DataError, lw.OptionError), match=complaint):
        lw.fit(rows, formula, **options)


def test_moments_and_sweeps_refuse_instruments():
    with pytest.raises(lw.OptionError, match="Moments cannot hold instruments"):
        lw.Moments.compute(ROWS, ONE)
    with pytest.raises(lw.OptionError, match="cannot fit instruments"):
        lw.sweep(ROWS, ONE)
