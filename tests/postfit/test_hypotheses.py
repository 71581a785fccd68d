"""`covariance`, `test` and `estimate`: against R, and on simulated tables with awkward names."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw

TESTS = Path(__file__).parents[1]
R_CASES = json.loads((TESTS / "reference" / "after_fit.json").read_text())
LEVELS = ["base", "New York, NY", "a = b", "x]+[y", "it`s", "1-2", "a:b", "None"]


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, case in R_CASES.items() for kind in case["errors"]]
)
def test_against_r(name, kind, data, tmp_path):
    case = R_CASES[name]
    expected = case["errors"][kind]
    model = lw.fit(
        data / case["file"],
        case["formula"],
        weights=case["weights"],
        std_errors=kind,
        cluster=case["cluster"] if kind == "cluster" else None,
        folds=0,
        no_checks=True,
        save=tmp_path / "model.json",
    )
    for one in (model, lw.load(tmp_path / "model.json")):
        triangle = one.covariance[np.triu_indices(len(one.coefficients))]
        np.testing.assert_allclose(triangle, expected["covariance"], rtol=1e-8)
        for found, wanted in (
            (one.test(case["hypothesis"]), expected["test"]),
            (one.estimate(case["combination"]), expected["estimate"]),
        ):
            assert found.columns == [*wanted, "note"]
            np.testing.assert_allclose(found.row(0)[:-1], list(wanted.values()), rtol=1e-8)


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    numbers = ["a", "b", "a-b", "my col", "x.1", "2020", "y"]
    rows = pd.DataFrame(random.uniform(1, 2, (400, len(numbers))), columns=numbers)
    rows["g"] = np.resize(LEVELS, 400)
    rows["sex"] = random.choice(["f", "m"], 400)
    rows["dose"] = random.choice([1, 2, 3], 400)
    return rows


@pytest.fixture(scope="module")
def model(rows):
    formula = (
        "y ~ a * b + `a-b` + log(`my col`) + x.1 + x.1^2 + I(b + 1)^3 + `2020` + C(g, base=base) "
        "+ C(sex, base=f) * a + C(dose, base=1)"
    )
    return lw.fit(pl.DataFrame(rows.to_dict("list")), formula, std_errors="hc3")


def test_every_coefficient_can_be_named_as_it_is_printed(model):
    for row in model.coefficients.drop("standardised", "vif").iter_rows(named=True):
        name = row.pop("term")
        spellings = ["`" + name.replace("`", "``") + "`"] + ([] if name == "2020" else [name])
        for spelling in spellings:
            assert model.estimate(spelling).row(0, named=True) == pytest.approx(
                row | {"note": None}
            )
            assert model.test(f"{spelling} = 0")["p_value"][0] == pytest.approx(row["p_value"])


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("b:a", "a:b"),
        ("a : sex[m]", "sex[m]:a"),
        ("sex + 2*a:sex", "sex[m] + 2 * sex[m]:a"),
        ("I(x.1 ** 2)", "x.1^2"),
        ("LOG( `my col` )", "log(my col)"),
        ("I(b+1)^3", "I(b + 1)^3"),
        ("(Intercept) - Intercept + a", "a"),
        ("C(dose)[2] - factor(dose)[1]", "dose[2]"),
        ("g[new york,NY] - g[base]", "g[New York, NY]"),
        ("a - b", "`a` + -1 * `b`"),
        ("a-b", "`a-b`"),
        ("-(a - 2 * (b / 4 + 1)) * 3", "1.5 * b - 3 * a + 6"),
        ("--a − .5e1", "a - 5"),
    ],
)
def test_spellings_of_one_combination(model, written, plain):
    assert model.estimate(written).row(0) == pytest.approx(model.estimate(plain).row(0))


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("a = b = 0", "a = 0, b = 0"),
        (["a", "b"], "a = 0, b = 0"),
        ("0 == a; b, a + b = 0, a = a", "a = 0, b = 0"),
        ("a = 0.1, b = 0.2, a + b = 0.3", "10 * a = 1, b = 0.2"),
        ("a + 1e-6 * b = 0, a = 0", "a, b"),
        ("a = 1, 0.1 * b + 0.2 * b - 0.3 * b = 0", "a = 1"),
        ("dose = 0, C(dose)", "dose[1] = dose[2] = dose[3]"),
        ("a = dose = 0", "a, dose[2], dose[3]"),
        ("g[a = b] = g[it`s] = g[x]+[y]", "g[it`s] - g[a = b], g[it`s] - g[x]+[y]"),
    ],
)
def test_spellings_of_one_hypothesis(model, written, plain):
    np.testing.assert_allclose(model.test(written).row(0)[:3], model.test(plain).row(0)[:3])


@pytest.mark.parametrize("options", [{}, {"std_errors": "hc1"}, {"cluster": "firm"}, {"lags": 2}])
def test_a_whole_category_has_the_test_of_its_variable(rows, options):
    uneven = rows.assign(y=(rows.y - 1.5) * rows.a**4, firm=rows.index // 13)
    model = lw.fit(uneven, "y ~ a + g", **options)
    columns = ["f_value", "degrees_of_freedom", "p_value"]
    assert isinstance(model.test("g"), pd.DataFrame)
    np.testing.assert_allclose(model.test("g")[columns].iloc[0], model.variables[columns].iloc[1])


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("a = 0, a = 1", "contradicts itself"),
        ("a = 1e9, b = 0, 2 * b = 1e-9", "contradicts itself"),
        ("a = b, b = x.1, a = x.1 + 1", "contradicts itself"),
        ("g[base] = 1", "contradicts itself"),
        ("g[base] = 0", "nothing to test"),
        ("a * b = 0", "must be linear.*a:b"),
        ("a / b = 2", "must be linear"),
        ("(a + b)^2 = 1", "must be linear"),
        ("a / (1 - 1)", "divides by zero"),
        ("a > 0", "only equations"),
        ("doze = 0", 'no coefficient "doze". Did you mean "dose"'),
        ("x.1^3 = 0", r'no coefficient "x.1\^3". Did you mean "x.1\^2"'),
        ("g[New Yrok, NY]", r'Did you mean "g\[New York, NY\]"'),
        ("dose[None]", "no coefficient"),
        ("a:x.1", 'no coefficient "a:x.1"'),
        ("dose = 1", "has 2 coefficients"),
        ("dose + a", r"such as \"dose\[2\]\""),
        ("2020 = 0", "both a number and a coefficient"),
        ("a = 0,5 * b", "decimal point"),
        ("1 = 1", "names no coefficient"),
        ("2 a = 1", r"2 \* x"),
        ("a = 1e999", "out of range"),
        ("a = 1e-999", "out of range"),
        ("a * 1e60 * 1e60", "out of range"),
        ("", "at its end"),
        ("(a = 1", r'expected "\)"'),
        ("a)", "closes no bracket"),
        ("__import__('os')", "no coefficient"),
        pytest.param("(" * 9000 + "a", "nested only", id="deep"),
        pytest.param("a + " * 9000, "the limit is", id="long"),
        (None, "must be text"),
    ],
)
def test_refusals(model, hypothesis, message):
    with pytest.raises(lw.OptionError, match=message):
        model.test(hypothesis)


@pytest.mark.parametrize("text", ["a = 1", "a, b", "dose", "3", 3])
def test_estimate_takes_one_sum(model, text):
    with pytest.raises(lw.OptionError):
        model.estimate(text)


PIECES = [*"ab+-*/()=,;:[]`^ .0<", "g", "dose", "1e-60", "2.5", "2020", "intercept", "g[base]"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_gets_an_answer_or_a_clear_error(model, text):
    for ask in (model.test, model.estimate):
        try:
            answer = ask(text).row(0, named=True)
        except lw.OptionError:
            continue
        assert (answer["p_value"] is None) != (answer["note"] is None)


@given(st.data())
def test_written_restrictions_give_the_wald_statistic_of_their_matrix(model, data):
    names = model.coefficients["term"].replace("2020", "`2020`")
    estimates = model.coefficients["estimate"].to_numpy()
    random = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    count = data.draw(st.integers(1, 4))
    matrix = random.integers(-9, 10, (count, len(names))) / 4
    values = random.integers(-9, 10, count)
    repeats = random.integers(-2, 3, (data.draw(st.integers(0, 2)), count))
    equations = [
        " + ".join(f"{name} * {multiple}" for name, multiple in zip(names, row, strict=True))
        + f" = {value}"
        for row, value in zip(
            np.vstack([repeats @ matrix, matrix]), np.append(repeats @ values, values), strict=True
        )
    ]
    gaps = matrix @ estimates - values
    f_value = gaps @ np.linalg.solve(matrix @ model.covariance @ matrix.T, gaps) / count
    assert model.test(equations).row(0)[:2] == pytest.approx((f_value, count), rel=1e-6)


def test_redundant_columns_have_no_covariance_and_no_test(rows):
    model = lw.fit(rows.assign(total=rows.a + rows.b), "y ~ a + b + total + x.1")
    assert np.isnan(model.covariance.diagonal()).tolist() == [False, False, False, True, False]
    assert model.test("total = 0").note[0].startswith("not estimable")
    assert model.test("a = b, x.1 = 0").p_value.notna().all()


def test_bases_and_arithmetic_are_named_as_they_are_printed(rows):
    formula = "y ~ spline(a, 3) * sex + poly(b, 2) + I(x.1 / b >= 1) + I((x.1 - 5)^2 / 1000)"
    model = lw.fit(rows, formula, std_errors="classical")
    for row in model.coefficients.itertuples():
        assert model.estimate(row.term).p_value[0] == pytest.approx(row.p_value)
    for term in model.to_dict()["terms"]:
        if term["term"] not in ("spline(a, 3)", "sex"):  # which are tested before their product
            assert model.test(term["term"]).f_value[0] == pytest.approx(term["f_value"])
    assert model.test("sex:spline(a,3)").degrees_of_freedom[0] == 3


def test_a_combination_that_training_lacked_is_refused(rows):
    model = lw.fit(rows.query("sex == 'f' or dose < 3"), "y ~ C(sex, base=f) * C(dose, base=1)")
    with pytest.raises(lw.OptionError, match="no training row"):
        model.test("dose[3]:sex[m]")


def test_more_restrictions_than_clusters_allow(rows):
    model = lw.fit(rows, "y ~ g", cluster="dose", std_errors="cluster")
    assert "too few clusters" in model.test("g").note[0]


def test_moments_and_descent_give_the_same_test(rows):
    expected = lw.fit(rows, "y ~ a + b", std_errors="classical").test("a = b").f_value[0]
    from_moments = lw.Moments.compute(rows, "y ~ a + b").fit()
    descended = lw.fit(rows, "y ~ a + b", std_errors="classical", solver="descent")
    assert from_moments.test("a = b")["f_value"][0] == pytest.approx(expected)
    assert descended.test("a = b").f_value[0] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("path", sorted(TESTS.glob("formats/model-*.json")), ids=lambda p: p.stem)
def test_frozen_models_agree_with_their_tables_or_say_why_not(path):
    model = lw.load(path)
    for row in model.coefficients.iter_rows(named=True):
        found = model.estimate(f"`{row['term']}`").row(0, named=True)
        assert found["note"] or found["p_value"] == pytest.approx(row["p_value"], rel=1e-8)


def test_the_command_shows_each_hypothesis_everywhere(rows, run, tmp_path, monkeypatch):
    monkeypatch.setattr(lw.Model, "_charts", lambda *_: {})  # they take most of the time
    table = tmp_path / "rows.csv"
    rows.replace({"g": {"None": "<b>"}}).to_csv(table, index=False)
    fit = ["fit", table, "y ~ a + b + g", "--hypothesis", "a = b = 0", "--hypothesis", "g[<b>]"]
    outputs = ["--report", tmp_path / "report.html", "--save", tmp_path / "model.json"]
    status, output, _ = run(*fit, "--json", *outputs)
    assert status == 0
    first, second = json.loads(output)["hypotheses"]
    expected = lw.fit(table, "y ~ a + b + g").test("a, b").row(0, named=True)
    assert first == pytest.approx({"hypothesis": "a = b = 0", **expected})
    assert second["degrees_of_freedom"] == 1
    page = (tmp_path / "report.html").read_text()
    assert "a = b = 0<" in page
    assert "--hypothesis" in page
    assert "g[<b>]" not in page
    assert "hypothes" not in (tmp_path / "model.json").read_text()
    for extra in ([], ["--full"]):
        assert "\na = b = 0 " in run(*fit, *extra)[1]


def test_a_penalised_model_has_no_tests(rows):
    with pytest.raises(lw.OptionError, match="hypothesis has no meaning after a penalty"):
        lw.fit(rows, "y ~ a + b", penalty="ridge", hypothesis="a = b")
    with pytest.raises(lw.OptionError, match="no test after a penalty"):
        lw.fit(rows, "y ~ a + b", penalty="ridge", strength=1).test("a = b")
