"""`residuals`: against R and against refitting without each row, on every route to the rows."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.postfit.residuals.places import RowSet

R_CASES = json.loads((Path(__file__).parents[1] / "reference" / "after_fit.json").read_text())
INFLUENCE = ["leverage", "studentised", "cooks_distance"]
FIGURES = ["fitted", "residual", *INFLUENCE]
FORMULA = "y ~ x + g"


def simulated(count=60, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"id": [f"{at:03}" for at in range(count)], "t": np.arange(count)})
    rows["x"] = random.uniform(1, 3, count)
    rows["g"] = np.resize(["a", "b", "c"], count)
    rows["w"] = random.integers(1, 4, count)
    rows["y"] = 5 + rows.x + (rows.g == "b") + random.normal(size=count)
    return rows


def by_refitting(rows):
    """The figures of `FORMULA` from their definitions, leaving out each row in turn."""
    matrix = np.column_stack([pd.get_dummies(rows.g).to_numpy(float), rows.x])
    targets = rows.y.to_numpy()
    fitted = matrix @ np.linalg.lstsq(matrix, targets)[0]
    count, rank = matrix.shape
    variance = np.square(targets - fitted).sum() / (count - rank)
    figures = []
    for at, row in enumerate(matrix):
        others = np.delete(matrix, at, axis=0)
        slopes, (squares,), *_ = np.linalg.lstsq(others, np.delete(targets, at))
        spread = 1 + row @ np.linalg.solve(others.T @ others, row)
        error = np.sqrt(spread * squares / (count - rank - 1))
        distance = np.square(matrix @ slopes - fitted).sum() / (rank * variance)
        figures.append([1 - 1 / spread, (targets[at] - row @ slopes) / error, distance])
    return np.column_stack([fitted, targets - fitted, figures])


def figures_of(frame):
    return np.column_stack([frame[name].to_numpy() for name in FIGURES])


def assert_same(frame, expected):
    np.testing.assert_allclose(figures_of(frame), expected, rtol=1e-8)


@pytest.mark.parametrize("name", R_CASES)
def test_against_r(name, data, tmp_path):
    case = R_CASES[name]
    path = data / case["file"]
    model = lw.fit(path, case["formula"], weights=case["weights"], save=tmp_path / "model.json")
    expected = np.array([case["residuals"][figure] for figure in FIGURES], float).T
    loaded = lw.load(tmp_path / "model.json")
    for found in (model.residuals(), model.residuals(path), loaded.residuals(pd.read_csv(path))):
        assert list(found.columns) == [*FIGURES, "note"]
        assert len(found) == case["rows"]
        np.testing.assert_allclose(figures_of(found)[case["shown"]], expected, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"split": "60/20/20"},
        {"split": "70/30", "time": "t", "gap": 3},
        {"time": "t"},
        {"split": "70/30", "group": "id"},
        {"where": "t >= 10 and t < 50", "split": "80/20"},
        {"cluster": "firm"},
        {"test": simulated(seed=1)},
    ],
    ids=lambda options: " ".join(options),
)
def test_only_training_rows_get_influence(options, tmp_path):
    rows = simulated()
    rows["firm"] = (rows.t // 4).where(rows.t != 7)
    rows.loc[20, "x"] = np.nan
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = lw.fit(tmp_path / "rows.csv", FORMULA, **options)
    found = model.residuals(rows)
    np.testing.assert_allclose(figures_of(model.residuals()), figures_of(found), rtol=1e-9)

    is_training = found.leverage.notna()
    assert is_training.sum() == model.metrics["train"]["rows"]
    assert_same(found[is_training], by_refitting(rows[is_training]))
    assert found.note.isna().equals(is_training)
    held_out = found[found.note.str.startswith("held out", na=False)]
    assert held_out[INFLUENCE].isna().all(axis=None)
    np.testing.assert_allclose(held_out.fitted, model.predict(rows).prediction[held_out.index])
    assert found.residual.count() == is_training.sum() + len(held_out)
    assert found.residual.count() == model.to_dict()["rows"]["used"]
    assert bool(len(held_out)) == ("split" in options)


def test_blank_lines_and_chosen_rows_stay_in_line(write):
    rows = simulated(20)
    rows.loc[3, "y"] = -1  # it has no logarithm, and the condition leaves it out
    lines = rows.to_csv(index=False).splitlines()
    path = write("\n".join([*lines[:9], ",,,,,", *lines[9:]]))
    model = lw.fit(path, "log(y) ~ x", where="y > 0", split="75/25")
    found = model.residuals(keep=["id", "y"])
    assert found["id"].to_list() == model.predict(path, keep="id")["id"].to_list()
    assert found["residual"].is_null().arg_true().to_list() == [3, 8]
    assert found["leverage"].sum() == pytest.approx(2)
    used = found.drop_nulls("residual")
    np.testing.assert_allclose(used["fitted"] + used["residual"], used["y"].cast(float).log())


@pytest.mark.parametrize(
    "other",
    [
        simulated(seed=1),
        simulated().head(30),
        simulated().eval("y = y + 1"),
        simulated().eval("x = x + 1").eval("y = y + x"),
        pd.concat([simulated(), simulated(5, seed=1)], ignore_index=True),
    ],
)
def test_another_table_gets_residuals_alone(other):
    model = lw.fit(simulated(), FORMULA)
    found = model.residuals(other)
    np.testing.assert_allclose(found.residual, other.y - model.predict(other).prediction)
    assert found[INFLUENCE].isna().all(axis=None)
    assert found.note.str.contains("not exactly the training rows").all()


def test_a_frame_that_was_edited_after_the_fit_keeps_its_residuals():
    rows = simulated()
    expected = by_refitting(rows)
    model = lw.fit(rows, FORMULA)
    assert_same(model.residuals(), expected)
    rows.loc[3, "y"] += 5
    assert_same(model.residuals(), expected)


@pytest.mark.parametrize("edited", [0, 1])
def test_an_array_that_was_edited_after_the_fit_is_refused(edited):
    random = np.random.default_rng(0)
    arrays = random.normal(size=(30, 2)), random.normal(size=30)
    model = lw.fit(*arrays)
    arrays[edited][3] += 50
    with pytest.raises(lw.DataError, match="changed since the fit"):
        model.residuals()


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_edited_arrays_are_refused_after_a_fit_of_some_rows(loss):
    random = np.random.default_rng(0)
    arrays = {"x": random.normal(size=50), "y": random.normal(size=50)}
    model = lw.fit(arrays, "y ~ x", where="x > -1", loss=loss)
    assert len(model.residuals()["residual"]) == 50
    arrays["y"] += 5
    with pytest.raises(lw.DataError, match="changed since the fit"):
        model.residuals()


@pytest.mark.parametrize(
    ("formula", "fitting", "asking"),
    [("y ~ x | g", {}, {}), ("y ~ x", {"where": "x > -1"}, {}), ("y ~ x", {}, {"threads": 1})],
)
def test_a_changed_file_is_refused_whenever_it_is_read_again(tmp_path, formula, fitting, asking):
    path = tmp_path / "rows.csv"
    simulated().to_csv(path, index=False)
    model = lw.fit(path, formula, **fitting)
    simulated().eval("y = y + 100").to_csv(path, index=False)
    with pytest.raises(lw.DataError, match="has changed since the fit"):
        model.residuals(**asking)


def test_rows_with_no_prediction_or_no_target_are_empty():
    other = simulated(4, seed=1)
    other.loc[0, "g"] = "new"
    other.loc[1, "y"] = np.nan
    found = lw.fit(simulated(), FORMULA, weights="w").residuals(other.drop(columns="w"))
    assert found.fitted.isna().tolist() == [True, True, False, False]
    assert "unseen level" in found.note[0]
    assert "missing" in found.note[1]


def test_a_model_without_its_rows_knows_them_again_in_any_order(tmp_path):
    rows = simulated()
    model = lw.fit(rows, FORMULA, std_errors="hc3", save=tmp_path / "model.json")
    shuffled = rows.sample(frac=1, random_state=0)
    from_moments = lw.Moments.compute(rows, FORMULA).fit()
    for one in (lw.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)), from_moments):
        found = one.residuals(shuffled)
        assert found.index.equals(shuffled.index)
        assert_same(found, by_refitting(shuffled))
        with pytest.raises(lw.OptionError, match=r"residuals\(data\)"):
            one.residuals()


def test_frequency_weights_give_the_figures_of_one_copy():
    rows = simulated()
    rows.loc[0, "w"] = 0
    found = lw.fit(rows, FORMULA, weights="w", weight_kind="frequency").residuals()
    copies = rows.index.repeat(rows.w)
    assert_same(found.loc[copies], by_refitting(rows.loc[copies]))
    assert found.loc[0, FIGURES].isna().all()


def test_redundant_columns_imputed_values_and_descent():
    rows = simulated()
    expected = by_refitting(rows)
    assert_same(lw.fit(rows.eval("z = 2 * x"), "y ~ x + z + g").residuals(), expected)
    descended = lw.fit(rows, FORMULA, solver="descent").residuals()
    np.testing.assert_allclose(figures_of(descended), expected, atol=0.02)
    exact = lw.fit(rows.eval("y = x - 3 * w"), "y ~ x + w", solver="descent").residuals()
    assert exact.leverage.sum() == pytest.approx(3)
    rows.loc[5, "x"] = np.nan
    imputed = lw.fit(rows, FORMULA, missing="impute").residuals()
    assert_same(imputed, by_refitting(rows.fillna({"x": rows.x.mean()})))


def test_a_basis_has_the_leverages_of_the_powers_that_it_spans():
    rows = simulated()
    expected = lw.fit(rows, "log(y) ~ x + x^2 + x^3", split="80/20").residuals()
    assert_same(
        lw.fit(rows, "log(y) ~ poly(x, 3)", split="80/20").residuals(), figures_of(expected)
    )


def test_lags_pass_over_a_blank_line_as_in_the_fit(write):
    rows = simulated(30)
    lines = rows.to_csv(index=False).splitlines()
    path = write("\n".join([*lines[:9], ",,,,,", *lines[9:]]))
    found = lw.fit(path, "y ~ lag(x) + g").residuals()
    assert found["residual"].is_null().arg_true().to_list() == [0, 8]
    assert_same(found.drop_nulls("residual"), by_refitting(rows.assign(x=rows.x.shift())[1:]))


def test_what_has_no_meaning_is_empty_with_the_reason():
    rows = simulated()
    penalised = lw.fit(rows, FORMULA, penalty="ridge", strength=0.1).residuals()
    assert penalised.residual.notna().all()
    assert penalised[INFLUENCE].isna().all(axis=None)
    assert "penalty" in penalised.note[0]

    exact = lw.fit(rows.eval("y = 2 * x + 1"), "y ~ x").residuals()
    assert exact.leverage.sum() == pytest.approx(2)
    assert exact.studentised.isna().all()
    assert "no noise" in exact.note[0]

    rows.loc[0, "g"] = "alone"
    alone = lw.fit(rows, FORMULA).residuals().loc[0]
    np.testing.assert_equal(alone[INFLUENCE].to_numpy(float), [1, np.nan, np.nan])
    assert "coefficient to itself" in alone.note


def test_frames_come_back_in_the_callers_kind():
    rows = simulated().assign(residual=1).set_axis(range(100, 160))
    kinds = [rows, pl.from_pandas(rows), pa.Table.from_pandas(rows, preserve_index=False)]
    for table in kinds:
        model = lw.fit(table, FORMULA)
        for data in (None, table):
            found = model.residuals(data, keep=["id", "residual"])
            assert type(found) is type(table)
            assert np.array_equal(found["id"], rows.id)
            assert np.array_equal(found["input_residual"], rows.residual)
    assert lw.fit(rows, FORMULA).residuals().index.equals(rows.index)


def test_a_dask_frame_gets_a_dask_frame():
    dask_frames = pytest.importorskip("dask.dataframe")
    rows = simulated()
    parts = dask_frames.from_pandas(rows, npartitions=3)
    found = lw.fit(parts, FORMULA, split="80/20").residuals().compute()
    assert_same(found, figures_of(lw.fit(rows, FORMULA, split="80/20").residuals()))


def test_the_command_writes_the_residuals_of_several_files(run, tmp_path):
    rows = simulated()
    folder = tmp_path / "parts"
    folder.mkdir()
    rows[:25].to_csv(folder / "a.csv", index=False)
    rows[25:].to_csv(folder / "b.csv", index=False)
    output = tmp_path / "residuals.parquet"
    flags = ["--split", "80/20", "--residuals", output, "--keep", "id"]
    assert run("fit", folder, FORMULA, *flags)[0] == 0
    found = pd.read_parquet(output)
    assert found.id.tolist() == rows.id.tolist()
    assert_same(found, figures_of(lw.fit(rows, FORMULA, split="80/20").residuals()))


def test_refusals(write, tmp_path):
    path = write(simulated().to_csv(index=False))
    output = tmp_path / "out.csv"
    with pytest.raises(lw.FileError, match="is an input"):
        lw.fit(path, FORMULA, residuals=path)
    with pytest.raises(lw.OptionError, match="model and the residuals would both"):
        lw.fit(path, FORMULA, residuals=output, save=output)
    with pytest.raises(lw.OptionError, match="needs --residuals"):
        lw.fit(path, FORMULA, keep="id")
    with pytest.raises(lw.OptionError, match="separator has no meaning"):
        lw.fit(path, FORMULA).residuals(separator=";")
    with pytest.raises(lw.FileError, match="is an input"):
        lw.fit(simulated(), FORMULA).residuals(path, output=path)
    with pytest.raises(lw.DataError, match='no column "y"'):
        lw.fit(path, FORMULA).residuals(simulated().drop(columns="y"))


@given(st.sets(st.integers(0, 100)), st.integers(1, 9))
def test_a_row_set_holds_what_was_added_in_any_pieces(numbers, pieces):
    rows = RowSet()
    for piece in np.array_split(np.array(sorted(numbers), np.intp), pieces):
        rows.add(0, piece)
    asked = np.arange(-2, 120)
    assert set(asked[rows.holds(0, asked)]) == numbers
    assert not rows.holds(1, asked).any()
