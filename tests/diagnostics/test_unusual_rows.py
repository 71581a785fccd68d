"""Outliers, levers and influence; and the patterns in residuals that outliers must not fake."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import leastwise as lw
from leastwise.solvers.trimmed import least_trimmed_squares

R = json.loads((Path(__file__).parents[1] / "reference" / "unusual_rows.json").read_text())
KINDS = {"outliers", "influential", "uneven_noise", "autocorrelation"}


def warnings_of(table, formula="y ~ x", **options):
    model = lw.fit(table, formula, **options)
    return {finding.kind: finding for finding in model.findings if finding.level == "warning"}


def named(table, formula="y ~ x", **options):
    found = warnings_of(table, formula, folds=0, **options).get("outliers")
    return set(found.rows) if found else set()


def line(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.uniform(size=rows)})
    frame["g"] = np.resize(list("pqr"), rows)  # so that a cluster is never most of one level
    return frame.assign(y=3 * frame.x + random.normal(size=rows))


def with_cluster(frame, count, column, shift):
    return frame.assign(**{column: frame[column] + shift * (frame.index < count)})


def test_slip(data):
    found = warnings_of(data / "misleading/slip.csv")
    assert set(found) == {"outliers"}
    assert found["outliers"].rows == (6,)
    assert found["outliers"].evidence["largest"] == pytest.approx(R["slip"], rel=1e-8)
    assert "2,474 standard deviations" in found["outliers"].message


@pytest.mark.parametrize("rows", [5, 6, 12, 200])
def test_a_size_is_externally_studentised(rows):
    frame = with_cluster(line(rows, 0), 1, "y", 500)
    reference = sm.OLS(frame.y, sm.add_constant(frame.x)).fit().get_influence()
    found = warnings_of(frame)["outliers"]
    assert found.rows == (1,)
    assert found.evidence["largest"] == pytest.approx(reference.resid_studentized_external[0])


def test_whole_numbers_may_fit_exactly_by_luck():
    assert not named(pd.DataFrame({"x": range(6), "y": [1, 2, 3, 4, 5, 7]}))
    assert named(pd.DataFrame({"x": range(6), "y": [1, 2, 3, 40, 5, 6]})) == {4}


def test_lever(data):
    found = warnings_of(data / "misleading/lever.csv")
    assert set(found) == {"influential"}
    assert found["influential"].rows == (12,)
    assert found["influential"].evidence["leverage"] == pytest.approx(R["lever"])


def test_a_lever_is_told_with_the_slope_of_the_other_rows():
    frame = line(40, 0)
    frame.loc[0, ["z", "y"]] = [100, 30]
    without = sm.OLS(frame.y[1:], sm.add_constant(frame[["x", "z"]][1:])).fit()
    found = warnings_of(frame, "y ~ x + z")["influential"]
    assert (found.rows, found.terms) == ((1,), ("z",))
    told = f"{without.params.z:#.3g}, with a standard error of {without.bse.z:#.2g}"
    assert told in found.message


@pytest.mark.parametrize("term", ["flag", "C(flag)"])
def test_a_row_with_a_coefficient_of_its_own_is_no_lever(term):
    frame = with_cluster(line(30, 0).assign(flag=0), 1, "flag", 1)
    assert not KINDS & set(warnings_of(with_cluster(frame, 1, "y", 50), f"y ~ x + {term}"))


@pytest.mark.parametrize(
    ("file", "formula"),
    [("misleading/calib.csv", "signal ~ conc"), ("textbook/Formaldehyde.csv", "optden ~ carb")],
)
def test_calibration_lines(data, file, formula):
    assert not warnings_of(data / file, formula)


@pytest.mark.parametrize(
    ("name", "formula"), [("phones", "calls ~ year"), ("Animals", "log(brain) ~ log(body)")]
)
def test_outliers_that_hide_each_other(data, name, formula):
    found = warnings_of(pd.read_csv(data / f"textbook/{name}.csv"), formula)
    assert set(found) == {"outliers"}
    assert sorted(found["outliers"].rows) == R[name]["rows"]
    assert found["outliers"].evidence["largest"] == pytest.approx(R[name]["largest"], rel=1e-8)


def test_the_trimmed_fit_finds_the_best_subset(data):
    frame = pd.read_csv(data / "textbook/stackloss.csv")
    targets = frame.pop("stack.loss").to_numpy(float)
    features = sm.add_constant(frame).to_numpy(float)
    slopes = least_trimmed_squares(features, targets, covered=17, seed=0).slopes[:, 0]
    squares = np.sort((targets - features @ slopes) ** 2)
    assert squares[:17].sum() == pytest.approx(R["stackloss_best_17"])


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize(("rows", "count"), [(30, 3), (30, 9), (200, 20), (200, 70)])
def test_a_planted_cluster_is_named_and_no_other_row(rows, count, column):
    frames = (with_cluster(line(rows, seed), count, column, 15) for seed in range(10))
    is_right = [named(frame, "y ~ x + z + g") == set(range(1, count + 1)) for frame in frames]
    assert np.mean(is_right) >= 0.8


@pytest.mark.parametrize("kind", ["precision", "frequency"])
def test_a_cluster_is_named_under_weights(kind):
    frame = with_cluster(line(100, 0), 20, "x", 15).assign(w=np.resize([1, 2, 3], 100))
    assert named(frame, weights="w", weight_kind=kind) == set(range(1, 21))


@pytest.mark.parametrize("seed", range(8))
def test_the_same_rows_are_named_in_any_disguise(seed):
    frame = with_cluster(line(60, seed), 12, "y", 7)  # so near that it is found only at times
    order = np.random.default_rng(seed).permutation(60)
    disguised = frame.assign(x=1e4 - 50 * frame.x, y=frame.y / 1e3 + 7).iloc[order]
    rows = named(disguised, "y ~ C(g, base=r) + z + x")
    assert {order[row - 1] + 1 for row in rows} == named(frame, "y ~ x + z + g")


@pytest.mark.parametrize(
    "target",
    [
        lambda f, noise: np.exp(5 * f.z) + noise,
        lambda f, noise: 100 * np.maximum(f.z - 0.7, 0) + noise,
        lambda f, noise: f.z * (10 + 3 * noise),
        lambda f, noise: f.z + noise * np.where(f.g == "p", 8, 1),
    ],
    ids=["exponential", "hinge", "fan", "noisy baseline"],
)
def test_curves_and_uneven_noise_are_not_outliers(target):
    frames = (line(150, seed) for seed in range(10))
    found = [named(f.assign(y=target(f, f.y - 3 * f.x)), "y ~ z + g") for f in frames]
    assert sum(map(len, found)) <= 1


@pytest.mark.parametrize("base", "pqr")
def test_a_noisy_level_is_found_under_any_baseline(base):
    frame = line(300, 0)
    frame["y"] = (frame.y - 3 * frame.x) * np.where(frame.g == "p", 3, 1)
    found = warnings_of(frame, f"y ~ C(g, base={base})")["uneven_noise"]
    assert 'between levels of "g"' in found.message


@pytest.mark.parametrize("rows", [5, 6, 8, 12, 20])
def test_a_few_clean_rows_rarely_raise_an_alarm(rows):
    frames = [line(rows, seed) for seed in range(80)]
    doubling = 2.0 ** np.arange(rows)
    frames += [f.assign(x=doubling, y=f.y - 3 * f.x + 3 * doubling) for f in frames[:40]]
    assert np.mean([bool(KINDS & set(warnings_of(f, folds=0))) for f in frames]) <= 0.03


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("rows", [200, 50_000])
def test_a_huge_value_fakes_no_pattern(rows, column):
    frame = line(rows, 0)
    frame.loc[rows // 3, column] = 1e5
    found = warnings_of(frame)
    assert set(found) <= {"outliers", "influential"}
    assert {finding.rows for finding in found.values()} == {(rows // 3 + 1,)}


def test_outliers_hide_no_pattern():
    frame = line(400, 0)
    noise = np.convolve(frame.y - 3 * frame.x, 0.7 ** np.arange(30))[:400]
    frame["y"] = frame.x**2 + noise * np.exp(2 * frame.z)
    found = warnings_of(with_cluster(frame, 2, "y", 1e4), "y ~ x + z")
    assert {"outliers", "autocorrelation", "uneven_noise", "curvature"} <= set(found)
    assert found["curvature"].message.startswith("Outliers aside, the relation")


def test_the_order_of_tied_times_does_not_matter():
    frame = line(600, 0).assign(t=np.arange(600) // 5)
    shocks = np.convolve(np.random.default_rng(1).normal(size=120), 0.8 ** np.arange(30))
    frame["y"] += shocks[frame.t]
    first, second = (
        warnings_of(rows, time="t")["autocorrelation"].evidence
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert first == pytest.approx(second)


@pytest.mark.parametrize("options", [{"time": "t"}, {"group": "t", "std_errors": "hc3"}])
def test_what_rows_of_one_group_share_is_not_autocorrelation(options):
    frame = line(600, 0).assign(t=np.arange(600) // 5)
    frame["y"] += 3 * np.random.default_rng(1).normal(size=120)[frame.t]
    assert "autocorrelation" not in warnings_of(frame, **options)
