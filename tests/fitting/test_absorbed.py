"""Absorbed effects, against fixest and against dummy variables."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.fitting.data.table import TableData
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.options import FitOptions
from leastwise.solvers.absorption.effects import solve_effects
from leastwise.tables.table import Table

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "absorbed.json").read_text())
PANELS = {name: pl.DataFrame(columns) for name, columns in REFERENCE["panels"].items()}


def fit(data, formula, **options):
    return lw.fit(data, formula, std_errors="classical", **options)


def figures(model):
    return model.coefficients.select("estimate", "std_error").to_numpy()


def findings(model, kind):
    return [finding for finding in model.findings if finding.kind == kind]


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["panel"])
def test_agrees_with_fixest(case):
    weights = "w" if case["weighted"] else None
    formula = case["formula"].replace("g ", "C(g, base=a) ")
    model = fit(PANELS[case["panel"]], formula, weights=weights)
    expected = np.transpose([case["estimates"], case["std_errors"]])
    np.testing.assert_allclose(figures(model), expected, rtol=1e-8)
    document = model.to_dict()
    assert document["rows"]["used"] == case["rows"]
    assert [factor["levels"] for factor in document["absorbed"]] == case["levels"]
    for name, value in case["statistics"].items():
        assert document["statistics"][name] == pytest.approx(value, rel=1e-8), name
    if case["criteria"]:
        criteria = [document["statistics"]["aic"], document["statistics"]["bic"]]
        assert criteria == pytest.approx(case["criteria"], rel=1e-8)


def test_wages(data):
    model = fit(data / "textbook/wagepan.csv", "lwage ~ union + married + expersq | nr + year")
    assert model.coefficients["term"].to_list() == ["union", "married", "expersq"]
    assert model.coefficients["estimate"][0] == pytest.approx(0.08000186, abs=5e-9)
    document = model.to_dict()
    assert document["statistics"]["within_r_squared"] == pytest.approx(0.02156841, abs=5e-9)
    assert document["absorbed"] == [
        {"factor": "nr", "levels": 545},
        {"factor": "year", "levels": 8},
    ]


# Against dummy variables


def without_singletons(rows, keys):
    while len(kept := rows.filter(pl.len().over(key) > 1 for key in keys)) < len(rows):
        rows = kept
    return rows


def by_dummies(rows, keys, weights):
    """The slopes of x and z, the residual sum of squares, and the slopes' part of (XᵀWX)⁻¹."""
    roots = np.sqrt(rows[weights].to_numpy() if weights else np.ones(len(rows)))[:, None]
    dummies = rows.select(keys).to_dummies().to_numpy() * roots
    columns = rows.select("x", "z", "y").to_numpy() * roots
    left = columns - dummies @ np.linalg.lstsq(dummies, columns, rcond=1e-10)[0]
    assume(np.linalg.svd(left, compute_uv=False)[-1] > 1e-3)
    slopes, (residual_sum,), *_ = np.linalg.lstsq(left[:, :2], left[:, 2])
    return slopes, residual_sum, np.linalg.inv(left[:, :2].T @ left[:, :2])


@given(
    seed=st.integers(0, 10_000),
    level_counts=st.lists(st.integers(1, 25), min_size=1, max_size=4),
    weights=st.sampled_from([None, "w"]),
)
def test_agrees_with_dummy_variables(seed, level_counts, weights):
    random = np.random.default_rng(seed)
    keys = {f"k{at}": random.integers(0, count, 90) for at, count in enumerate(level_counts)}
    numbers = {name: random.normal(size=90) + keys["k0"] for name in "xyz"}
    rows = pl.DataFrame(keys | numbers | {"w": random.uniform(0.1, 5, 90)})
    kept = without_singletons(rows, keys)
    freedom = len(kept) - 2 - sum(kept[key].n_unique() - 1 for key in keys) - 1
    assume(freedom > 0)
    slopes, residual_sum, bread = by_dummies(kept, list(keys), weights)

    model = fit(rows, f"y ~ x + z | {' + '.join(keys)}", weights=weights, no_checks=True, folds=0)
    std_errors = np.sqrt(bread.diagonal() * residual_sum / freedom)
    np.testing.assert_allclose(figures(model), np.transpose([slopes, std_errors]), rtol=1e-8)
    dropped = sum(finding.evidence["rows"] for finding in findings(model, "singletons"))
    assert dropped == len(rows) - len(kept)


@pytest.mark.parametrize(
    ("terms", "keys", "dummies", "options"),
    [
        ("x + z", "unit + year", "C(unit) + C(year)", {"weights": "w"}),
        ("x + lag(x) + spline(z, 3)", "unit", "C(unit)", {"panel": "unit", "time": "year"}),
        ("x:g + poly(z, 2)", "unit + month(day)", "C(unit) + month(day)", {}),
        ("x + gappy", "unit + I(z > 1)", "C(unit) + I(z > 1)", {"missing": "impute"}),
        ("x + year", "unit + firm", "C(unit) + C(firm)", {"where": "g != 'a' or year > 2"}),
        ("x", "unit + year", "C(unit) + factor(year)", {"time": "year"}),
        ("x", "year(day)", "factor(year(day))", {}),
        ("x", "lag(firm)", "factor(lag(firm))", {"panel": "unit", "time": "year"}),
    ],
)
def test_any_terms_and_keys(terms, keys, dummies, options):
    rows = PANELS["balanced"].with_columns(
        day=pl.date(2020 + pl.col("w"), "firm", 1), gappy=pl.when(pl.col("w") > 1).then("z")
    )
    absorbed = fit(rows, f"log(y + 20) ~ {terms} | {keys}", folds=0, **options)
    explicit = fit(rows, f"log(y + 20) ~ {terms} + {dummies}", folds=0, **options)
    shared = explicit.coefficients.filter(
        pl.col("term").is_in(absorbed.coefficients["term"].implode())
    )
    np.testing.assert_allclose(figures(absorbed), shared.select("estimate", "std_error"), rtol=1e-8)
    ours = absorbed.to_dict()
    theirs = explicit.to_dict()
    for name in ("r_squared", "adjusted_r_squared", "aic", "bic", "degrees_of_freedom"):
        assert ours["statistics"][name] == pytest.approx(theirs["statistics"][name], rel=1e-9)
    for name in ("rmse", "mae"):
        assert ours["metrics"]["train"][name] == pytest.approx(theirs["metrics"]["train"][name])
    assert fit(rows, ours["formula"], folds=0, **options).to_dict() == ours


@pytest.mark.parametrize("keys", ["unit", "unit + firm"])
def test_frequencies_repeat_rows(keys):
    rows = PANELS["unbalanced"]
    repeated = rows[np.repeat(np.arange(len(rows)), rows["w"])]
    weighted = fit(rows, f"y ~ x + z | {keys}", weights="w", weight_kind="frequency")
    expected = fit(repeated, f"y ~ x + z | {keys}")
    np.testing.assert_allclose(figures(weighted), figures(expected), rtol=1e-9)
    assert weighted.to_dict()["absorbed"] == expected.to_dict()["absorbed"]


@pytest.mark.filterwarnings("error")
def test_levels_may_weigh_less_than_one_observation():
    rows = PANELS["balanced"].with_columns(pl.col("w") / 4)
    model = fit(rows, "y ~ x | unit:g", weights="w", weight_kind="frequency")
    expected = fit(rows, "y ~ x | unit:g", weights="w")
    np.testing.assert_allclose(figures(model)[:, 0], figures(expected)[:, 0], rtol=1e-10)


# Rows and columns that get no part


def test_blank_keys_are_dropped_and_counted():
    rows = PANELS["balanced"]
    names = pl.format("Unit {}", "unit")
    spelled = pl.when(pl.col("w") == 1).then(names.str.to_uppercase()).otherwise(names)
    blanked = rows.with_columns(unit=pl.when(pl.int_range(pl.len()) % 7 > 0).then(spelled))
    model = fit(blanked, "y ~ x | unit + year", missing="impute")
    expected = fit(rows.filter(blanked["unit"].is_not_null()), "y ~ x | unit + year")
    np.testing.assert_allclose(figures(model), figures(expected), rtol=1e-10)
    assert findings(model, "dropped_rows")[0].evidence == {"unit": 22}
    with pytest.raises(lw.DataError, match='row 1, column "unit"'):
        fit(blanked, "y ~ x | unit", missing="error")


def test_singletons_get_a_note_of_their_own():
    model = fit(PANELS["unbalanced"], "y ~ x | unit + firm")
    (finding,) = findings(model, "singletons")
    assert finding.level == "note"
    assert f"Dropped {len(PANELS['unbalanced']) - 120} singletons" in finding.message
    assert not findings(model, "dropped_rows")


@pytest.mark.parametrize("keys", ["unit:year", "unit:year + firm"])
def test_nothing_but_singletons(keys):
    with pytest.raises(lw.DataError, match="alone in an absorbed level"):
        fit(PANELS["balanced"], f"y ~ x | {keys}")


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
@pytest.mark.parametrize("panel", ["unbalanced", "chain"])
def test_absorbed_regressors_are_named(panel, scale):
    tenure = (pl.col("unit").sqrt() + pl.col("firm").log()) * scale
    rows = PANELS[panel].with_columns(tenure=tenure, tied=2 * pl.col("x") * scale + tenure)
    model = fit(rows, "y ~ tenure + x + tied + z | unit + firm")
    expected = fit(rows, "y ~ x + z | unit + firm")
    np.testing.assert_allclose(figures(model)[[1, 3]], figures(expected), rtol=1e-9)
    assert np.isnan(figures(model)[[0, 2]]).all()
    alone, relation = findings(model, "redundant")
    assert alone.message.startswith("tenure cannot be separated from the effects of unit and firm")
    assert relation.terms == ("tied", "x")


def test_schooling_and_experience_are_absorbed(data):
    formula = "lwage ~ union + educ + sqrt(expersq) | nr + year"
    model = fit(data / "textbook/wagepan.csv", formula)
    assert model.coefficients["estimate"].is_null().to_list() == [False, True, True]


@pytest.mark.parametrize("keys", ["unit", "unit + firm"])
@pytest.mark.parametrize("panel", ["balanced", "chain"])
@pytest.mark.parametrize("has_huge_effects", [False, True])
def test_huge_offsets_and_effects_cost_no_digits(keys, panel, has_huge_effects):
    rows = PANELS[panel].with_columns((pl.col("x", "y") * 64).round() / 64)  # so sums are exact
    added = pl.lit(1e9)
    if has_huge_effects:
        added = sum((1e9 * pl.col(key).sin()).round() for key in keys.split(" + "))
    shifted = rows.with_columns(x=pl.col("x") + added, y=pl.col("y") - 3 * added)
    formula = f"y ~ x + z | {keys}"
    np.testing.assert_allclose(figures(fit(shifted, formula)), figures(fit(rows, formula)), 1e-11)


def test_effects_alone():
    rows = PANELS["balanced"]
    model = fit(rows, "y ~ 1 | unit")
    assert model.coefficients.is_empty()
    expected = fit(rows, "y ~ C(unit)").to_dict()["statistics"]["r_squared"]
    assert model.to_dict()["statistics"]["r_squared"] == pytest.approx(expected)


def test_held_out_rows_do_not_train_the_effects():
    rows = PANELS["balanced"]
    training = rows.filter(pl.col("year") < 5)
    model = fit(training, "y ~ x | unit", test=rows.filter(year=5))
    expected = fit(training, "y ~ x + C(unit)", test=rows.filter(year=5))
    np.testing.assert_allclose(figures(model), figures(expected)[1:2])
    assert model.metrics["test"]["rmse"] == pytest.approx(expected.metrics["test"]["rmse"])


def fall_short(factors, sums):
    solved = solve_effects(factors, sums)
    values = tuple(0.999 * of_factor for of_factor in solved.values)
    return replace(solved, values=values, converged=False, error=1e-3)


def simulated_islands():
    """Two groups of units that share no firm."""
    random = np.random.default_rng(16)
    unit = np.repeat(np.arange(40), 8)
    x = random.normal(size=320)
    firm = random.integers(0, 3, 320) + 3 * (unit % 2)
    year = np.arange(320) % 8
    y = x + random.normal(size=320)
    return pl.DataFrame({"unit": unit, "firm": firm, "year": year, "x": x, "y": y})


def test_effects_that_fall_short_in_a_fold_or_a_sample_say_so(monkeypatch):
    monkeypatch.setattr("leastwise.design.absorbed.within.solve_effects", fall_short)
    with pytest.warns(lw.NotConvergedWarning) as caught:
        lw.fit(simulated_islands(), "y ~ x | unit + firm")
    messages = " ".join(str(warning.message) for warning in caught)
    assert "for the held-out errors" in messages
    assert "for the checks" in messages
    assert {warning.filename for warning in caught} == {__file__}  # the caller's line is named
    with pytest.warns(lw.NotConvergedWarning):
        compared = lw.compare(simulated_islands(), "y ~ x | unit", "y ~ x | unit + firm")
    assert "not_converged" in [finding.kind for finding in compared.findings]


def test_a_solver_that_falls_short_does_not_unlink_the_training_rows(monkeypatch):
    monkeypatch.setattr("leastwise.design.absorbed.settling.solve_effects", fall_short)
    rows = simulated_islands()
    model = lw.fit(rows, "y ~ x | unit + firm + year")
    assert np.isfinite(np.asarray(model.predict(rows)["prediction"])).all()
    across = rows.with_columns(firm=(pl.col("firm") + 3) % 6)
    assert np.isnan(np.asarray(model.predict(across)["prediction"])).all()


def test_collinear_columns_are_found_beside_effects_and_instruments():
    z, a, of_b, of_x = np.random.default_rng(17).normal(size=(4, 320))
    rows = simulated_islands().with_columns(z=z, a=a, b=a + 0.01 * of_b, x=z + 0.3 * of_x)
    model = lw.fit(rows, "y ~ a + b | unit | x ~ z")
    (finding,) = (one for one in model.findings if one.kind == "collinearity")
    assert set(finding.terms) == {"a", "b"}


def test_a_solver_that_falls_short_says_so(run, tmp_path, monkeypatch):
    monkeypatch.setattr("leastwise.design.absorbed.solving.solve_effects", fall_short)
    PANELS["chain"].write_csv(tmp_path / "chain.csv")
    status, output, _ = run("fit", tmp_path / "chain.csv", "y ~ x | unit + firm", "--json")
    assert status == 3
    assert "not_converged" in [finding["kind"] for finding in json.loads(output)["findings"]]
    status, _, _ = run("compare", tmp_path / "chain.csv", "y ~ x | unit", "y ~ x | unit + firm")
    assert status == 3


@pytest.mark.parametrize(
    ("call", "formula", "options", "problem"),
    [
        (lw.fit, "y ~ x | unit", {"penalty": "ridge"}, "--penalty cannot"),
        (lw.fit, "y ~ x | unit", {"positive": True}, "--positive cannot"),
        (lw.fit, "y ~ x | unit", {"solver": "descent"}, "Descent cannot"),
        (lw.sweep, "y ~ x | unit", {}, "A sweep cannot"),
        (lw.Moments.compute, "y ~ x | unit", {}, "Moments cannot hold absorbed"),
        (lw.fit, "y ~ x | y", {}, "is in the target"),
        (lw.fit, "y ~ x | unit", {"drop": ["unit"]}, "both absorbed and left out"),
    ],
)
def test_refusals(call, formula, options, problem):
    with pytest.raises(lw.OptionError, match=problem):
        call(PANELS["balanced"], formula, **options)


@pytest.mark.parametrize(
    ("term", "key"),
    [
        ("C(firm)", "firm"),
        ("C(`firm id`)", "`firm id`"),
        ("factor(`firm id` + 1)", "factor(`firm id` + 1)"),
    ],
)
def test_a_category_with_too_many_levels_points_to_the_bar(term, key):
    firms = np.arange(12_000) // 2
    noise = np.random.default_rng(0).normal(size=(2, 12_000))
    rows = pl.DataFrame({"firm": firms, "firm id": firms, "x": noise[0], "y": noise[1]})
    with pytest.raises(lw.DataError) as refusal:
        lw.fit(rows, f"y ~ {term}")
    assert f"as in y ~ x | {key}. " in str(refusal.value)
    assert lw.fit(rows, f"y ~ x | {key}").coefficients["term"].to_list() == ["x"]


# Large tables


@pytest.fixture
def streamed(tmp_path, monkeypatch):
    """Write a table as a file that is read in many chunks, whose levels are joined often."""
    monkeypatch.setattr("leastwise.tables.sources.content.CHUNK_BYTES", 1 << 10)
    monkeypatch.setattr("leastwise.tables.sources.delimited.SMALLEST_BLOCK_BYTES", 0)
    monkeypatch.setattr("leastwise.tables.sources.delimited.MEMORY_BYTES", 0)
    monkeypatch.setattr("leastwise.tables.keys.tally.FEWEST_MERGED_LEVELS", 30)

    def write(rows):
        rows.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "panel.csv")
        return tmp_path / "panel.csv"

    return write


@pytest.mark.parametrize("keys", ["unit", "firm:year", "unit + firm + year"])
@pytest.mark.parametrize("panel", ["balanced", "unbalanced"])
def test_streamed(streamed, panel, keys):
    formula = f"y ~ x + z + g + unit | {keys}" if "+" in keys else f"y ~ x + z + g | {keys}"
    options = {"weights": "w", "cluster": "unit", "folds": 0, "no_checks": True}
    model = lw.fit(streamed(PANELS[panel]), formula, **options)
    expected = lw.fit(PANELS[panel], formula, **options)
    np.testing.assert_allclose(figures(model), figures(expected), rtol=1e-10)
    assert model.to_dict()["rows"] == expected.to_dict()["rows"]


@pytest.mark.parametrize(("keys", "expected_reads"), [("unit", 1), ("unit + year", 2)])
def test_reads_for_the_estimate(streamed, monkeypatch, keys, expected_reads):
    reads = []
    read = Table.map
    monkeypatch.setattr(Table, "map", lambda *arguments: reads.append(1) or read(*arguments))
    options = FitOptions.of()
    method = LeastSquares(options)
    formula = f"y ~ x + z | {keys}"
    estimate = method.fit(
        TableData.read(streamed(PANELS["chain"]), formula, options, method.anticipate)
    )
    assert len(reads) == expected_reads
    np.testing.assert_allclose(estimate.slopes, figures(fit(PANELS["chain"], formula))[:, 0], 1e-12)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + lag(x) | unit", {"panel": "unit", "time": "year"}),
        ("y ~ x + spline(z, 3) | unit", {"group": "unit"}),
        ("log(y + 20) ~ x | unit", {}),
        ("y ~ x + I(2 * x + unit) | unit", {}),
        ("y ~ z | unit | x ~ firm", {}),
    ],
)
def test_streamed_with_further_reads(streamed, formula, options):
    model = fit(streamed(PANELS["balanced"]), formula, no_checks=True, **options)
    expected = fit(PANELS["balanced"], formula, no_checks=True, **options)
    np.testing.assert_allclose(figures(model), figures(expected), rtol=1e-10)
    assert model.metrics["train"] == pytest.approx(expected.metrics["train"])


def test_wide_blocks_are_cut(monkeypatch):
    formula = "y ~ x * g | unit + firm"
    options = {"weights": "w", "cluster": "unit"}
    expected = lw.fit(PANELS["unbalanced"], formula, **options)
    monkeypatch.setattr(
        "leastwise.design.rows.block_slices",
        lambda rows, *_: [slice(start, start + 50) for start in range(0, rows, 50)],
    )
    model = lw.fit(PANELS["unbalanced"], formula, **options)
    np.testing.assert_allclose(figures(model), figures(expected), rtol=1e-10)


@pytest.mark.parametrize("keys", ["unit", "unit + firm"])
def test_on_dask(keys):
    frames = pytest.importorskip("dask.dataframe")
    rows = PANELS["unbalanced"].sample(fraction=1, shuffle=True, seed=0)
    model = fit(frames.from_pandas(rows.to_pandas(), npartitions=4), f"y ~ x + z | {keys}")
    expected = figures(fit(rows, f"y ~ x + z | {keys}"))
    np.testing.assert_allclose(model.coefficients[["estimate", "std_error"]], expected, rtol=1e-10)
