"""Each group's fit is the one that `fit`, and R's lm, give its rows."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from many import assert_each_group_is_its_own_fit, figures_of
from numpy.testing import assert_allclose

import leastwise as lw

CASES = json.loads((Path(__file__).parents[1] / "reference" / "groups.json").read_text())


def simulated(seed=0, rows=240, groups=4):
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=rows)
    x = rng.normal(size=rows)
    z = rng.uniform(1, 3, rows)
    kind = rng.choice(["a", "b", "c"], rows)
    signal = group + (1 + group / 4) * x + z + (kind == "b")
    columns = {
        "g": group,
        "half": rng.choice(["early", "late"], rows),
        "x": x,
        "z": z,
        "kind": kind,
        "side": rng.choice(["u", "v"], rows),
        "w": rng.integers(0, 4, rows),
        "y": np.exp((signal + z * rng.normal(size=rows)) / 5),
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_real_tables_agree_with_lm(case, data):
    fits = lw.fit_groups(data / case["file"], case["formula"], **case["options"])
    by = case["options"]["by"]
    expected = pl.DataFrame(case["fits"])
    assert fits.coefficients.select(by).to_numpy().tolist() == expected["keys"].to_list()
    for name in ("coefficients", "std_errors"):
        assert_allclose(figures_of(getattr(fits, name), by), expected[name].to_list(), rtol=1e-10)
    for name in ("rows", "r_squared", "residual_std_error"):
        assert_allclose(fits.statistics[name], expected[name], rtol=1e-10)
    assert fits.statistics["note"].null_count() == len(fits)


FORMULAS = [
    "y ~ 1",
    "y ~ x + z",
    "y ~ x + z - 1",
    "log(y) ~ x * log(z) + I(x^2)",
    "y ~ x * C(kind, base=a)",
    "y ~ C(kind, base=a) + x - 1",
]
ERRORS = [{"std_errors": kind} for kind in ("classical", "hc0", "hc1", "hc2", "hc3")]
WEIGHTS = [{}, {"weights": "w"}, {"weights": "w", "weight_kind": "frequency"}]


@settings(max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 1000),
    formula=st.sampled_from(FORMULAS),
    by=st.sampled_from([["g"], ["half", "g"]]),
    weights=st.sampled_from(WEIGHTS),
    method=st.sampled_from([*ERRORS, {"penalty": "ridge", "strength": 0.3}]),
    offset=st.sampled_from([0, 1e6]),
    where=st.sampled_from([{}, {"where": "z > 1.2"}]),
)
def test_each_group_is_its_own_fit(seed, formula, by, weights, method, offset, where):
    frame = simulated(seed, rows=480, groups=2).with_columns(
        pl.col("z") + offset * pl.col("g") * ("log" not in formula),
        x=pl.when(pl.int_range(pl.len()) % 17 > 0).then("x"),
    )
    assert_each_group_is_its_own_fit(frame, frame, formula, by, **weights, **method, **where)


def test_the_order_of_the_rows_changes_nothing():
    frame = simulated()
    fits = lw.fit_groups(frame, "y ~ x + kind", by=["half", "g"])
    shuffled = lw.fit_groups(
        frame.sample(fraction=1, shuffle=True, seed=1), "y ~ x + kind", by=["half", "g"]
    )
    assert fits.coefficients[:, :2].equals(shuffled.coefficients[:, :2])
    assert_allclose(fits.coefficients[:, 2:], shuffled.coefficients[:, 2:], rtol=1e-10)


def test_a_troubled_group_has_a_note_and_stops_no_other():
    x = [1.0, 2, 4, 7, 11]
    z = [3.0, 1, 4, 1, 5]
    y = [2.0, 7, 1, 8, 2]
    groups = {
        "collinear": (x, [2 * one for one in x], y),
        "constant": ([5.0] * 5, z, y),
        "exact": (x[:3], z[:3], y[:3]),
        "fine": (x, z, y),
        "flat": (x, z, [3.0] * 5),
        "small": (x[:2], z[:2], y[:2]),
        "unusable": (x, z, [None] * 5),
        None: (x, z, y),
    }
    rows = [(name, *row) for name, columns in groups.items() for row in zip(*columns, strict=True)]
    frame = pl.DataFrame(rows, ["g", "x", "z", "y"], orient="row")
    fits = lw.fit_groups(frame, "y ~ x + z", by="g")
    assert fits.statistics.select("g", "rows", "note").rows() == [
        ("collinear", 5, "a term is constant or collinear here"),
        ("constant", 5, "a term is constant or collinear here"),
        ("exact", 3, "no rows to spare for standard errors"),
        ("fine", 5, None),
        ("flat", 5, "the target is constant here"),
        ("small", 2, "too few rows"),
        ("unusable", 0, "no usable rows"),
    ]
    assert np.isnan(figures_of(fits.coefficients, ["g"])[-2:]).all()
    assert fits.coefficients["z"].null_count() == 3
    (dropped,) = (finding for finding in fits.findings if finding.kind == "dropped_rows")
    assert dropped.evidence == {"y": 5, "g": 5}
    fitted = frame.filter(pl.col("g") < "small")
    assert_each_group_is_its_own_fit(fitted, fitted, "y ~ x + z", ["g"])


@pytest.mark.parametrize(
    "terms",
    [
        "x + kind",
        "x * kind",
        "kind + kind:x",
        "x + kind + side",
        "kind * side + x",
        "side + kind + x - 1",
        "kind * side * x",
    ],
)
def test_a_lacking_level_changes_the_meaning_of_no_estimate(terms):
    """Without noise, an estimate that keeps its meaning is that of all the rows together."""
    formula = "y ~ " + terms.replace("kind", "C(kind, base=a)").replace("side", "C(side, base=u)")
    rows = simulated(rows=120)
    whole = lw.fit(rows, formula, folds=0, no_checks=True)
    rows = rows.with_columns(y=whole.predict(rows)["prediction"])
    kind = pl.col("kind")
    side = pl.col("side")
    lacking = [kind == "a", kind == "b", kind != "c", side == "u", side == "v"]
    lacking += [(kind == one) & (side == other) for one in "ab" for other in "uv"]
    pieces = [rows.remove(gone).with_columns(g=at) for at, gone in enumerate(lacking)]
    fits = lw.fit_groups(pl.concat(pieces), formula, by="g")

    estimates = figures_of(fits.coefficients, ["g"])
    truth = whole.coefficients["estimate"].to_numpy()
    for piece, own in zip(pieces, estimates, strict=True):
        matrix = whole.design_matrix(piece)
        if "- 1" not in terms:
            matrix = np.column_stack([np.ones(len(piece)), matrix])
        is_estimable = np.isclose(np.diag(np.linalg.pinv(matrix, 1e-10) @ matrix), 1)
        assert_allclose(own, np.where(is_estimable, truth, np.nan), atol=1e-9)
    assert "baseline" in fits.statistics["note"][0]
    assert (np.isnan(figures_of(fits.std_errors, ["g"])) == np.isnan(estimates)).all()


@pytest.mark.parametrize("options", [{}, {"time": "t"}])
def test_lags_stay_within_the_group(options):
    by = ["g", "half"]
    frame = simulated(groups=2).with_columns(t=pl.int_range(pl.len()).over(by))
    if options:
        frame = frame.reverse()
    assert_each_group_is_its_own_fit(frame, frame, "y ~ lag(y) + diff(x, 2)", by, **options)


def test_lags_follow_a_panel_across_the_groups(tmp_path):
    frame = simulated(rows=80).with_columns(
        unit=pl.int_range(pl.len()) // 4, year=2000 + pl.int_range(pl.len()) % 4
    )
    fits = lw.fit_groups(frame, "y ~ lag(y)", by="year", time="year", panel="unit")
    by_year = frame["y"].to_numpy().reshape(-1, 4).T
    expected = [np.polyfit(by_year[at], by_year[at + 1], 1)[::-1] for at in range(3)]
    assert_allclose(figures_of(fits.coefficients, ["year"])[1:], expected)
    fits.save(tmp_path / "fits.json")
    assert lw.load(tmp_path / "fits.json").predict(frame).equals(fits.predict(frame))


def test_a_level_that_a_group_lacks_needs_no_row_and_is_named():
    frame = simulated()
    pair = frame.filter(g=0, kind="a").head(2)
    without_a = frame.filter(pl.col("kind") != "a", g=1)
    flat = frame.filter(pl.col("kind") != "c", g=2).with_columns(x=1.0)
    frame = pl.concat([pair, without_a, flat, frame.filter(g=3)])
    fits = lw.fit_groups(frame, "y ~ x + C(kind, base=a)", by="g")
    assert fits.statistics["note"].to_list() == [
        "no rows to spare for standard errors; no rows at some level",
        "no rows at a baseline level",
        "a term is constant or collinear here; no rows at some level",
        None,
    ]
    assert_allclose(fits.coefficients.row(0)[1:3], np.polyfit(pair["x"], pair["y"], 1)[::-1])
    rolled = lw.fit_rolling(frame, "y ~ x + C(kind, base=a)", by="g", window="expanding")
    assert rolled.statistics["note"][1] == fits.statistics["note"][0]


def test_a_spline_has_the_knots_of_all_the_rows():
    frame = simulated()
    whole = lw.fit(frame, "y ~ spline(x, 3)", folds=0, no_checks=True)
    fits = lw.fit_groups(frame, "y ~ spline(x, 3)", by="g")
    rows = frame.filter(g=2)
    matrix = np.column_stack([np.ones(len(rows)), whole.design_matrix(rows)])
    expected, *_ = np.linalg.lstsq(matrix, rows["y"].to_numpy())
    assert_allclose(fits.coefficients.row(2)[1:], expected, rtol=1e-9)
