"""Predictions for new rows, with their intervals and notes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracle import G, column, simulated_table, table

import leastwise as lw

FRAME = simulated_table(120)


def limits(predictions):
    return np.column_stack([predictions[name] for name in ("prediction", "lower", "upper")])


def test_columns_are_matched_by_name():
    model = lw.fit(table(), "y ~ a + b")
    predicted = model.predict({"B": 1, "other": "text", " a": 10}, interval=0.95)
    assert_allclose(limits(predicted), [[40.102345, 37.281601, 42.923089]], atol=5e-7)


def test_a_row_like_the_others_whatever_the_scale_of_the_weights():
    predicted = lw.fit(table(w=[1000] * 8), "y ~ a", weights="w").predict({"a": 10}, interval=0.95)
    assert_allclose(limits(predicted), [[44.440476, 33.511294, 55.369658]], atol=5e-7)


@pytest.mark.parametrize(("kind", "prefix"), [("mean", "mean_ci"), ("row", "obs_ci")])
def test_intervals_match_statsmodels(kind, prefix):
    new = simulated_table(20, seed=1)
    formula = "y ~ zone * price + area"
    reference = smf.wls(formula, FRAME, weights=FRAME.w).fit()
    theirs = reference.get_prediction(new, weights=new.w).summary_frame(alpha=0.2)
    model = lw.fit(FRAME, formula, weights="w", std_errors="classical")
    ours = model.predict(new, interval=0.8, interval_kind=kind)
    assert_allclose(limits(ours), theirs[["mean", f"{prefix}_lower", f"{prefix}_upper"]], rtol=1e-9)


def test_every_row_gets_an_answer_or_a_reason():
    new = pd.DataFrame({"a": [4, 4, 4, None, 90], "g": list("psrpp")}, index=list("vwxyz"))
    predicted = lw.fit(table(g=G), "y ~ a + g").predict(new)
    assert list(predicted.index) == list("vwxyz")
    assert_allclose(predicted.prediction[:4], [5081 / 211, np.nan, 4762 / 211, np.nan])
    assert predicted.note.fillna("").tolist() == [
        "",
        '"g" has the unseen level "s"',
        "",
        '"a" is missing',
        '"a" is far outside the training range',
    ]


def test_one_row_predicts_as_it_does_in_a_batch(write):
    model = lw.fit(
        write(FRAME.to_csv(index=False, date_format="%m/%d/%Y")),
        "log(y) ~ day + boxcox(area) + zone:price + C(w)",
    )
    dates = FRAME.day.dt
    is_ambiguous = (dates.day <= 12) & (dates.day != dates.month)
    row = FRAME[is_ambiguous][:1]
    alone = write(row.to_csv(index=False, sep=";", decimal=",", date_format="%m/%d/%Y"), "new.csv")
    assert_allclose(
        limits(model.predict(alone, 0.9)),
        limits(model.predict(FRAME, 0.9).loc[row.index]),
        rtol=1e-13,
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n2,5\n", [2.5]),
        ("a\n1\n\n3\n", [1, np.nan, 3]),
        ("a,b\n1,1\n,\n\n3,3\n\n", [1, np.nan, 3]),
        ("a\n", []),
    ],
)
def test_rows_of_small_files_stay_in_line(write, text, expected):
    predicted = lw.fit(table(), "y ~ a").predict(write(text))["prediction"].to_numpy()
    assert_allclose(predicted, 261 / 28 + 295 / 84 * np.array(expected))


def test_another_unit_is_refused():
    model = lw.fit(table(a=[f"{k} kg" for k in range(8)]), "y ~ a")
    with pytest.raises(lw.DataError, match="is in lb, but the model was fitted on kg"):
        model.predict({"a": "3 lb"})


def test_the_design_matrix_gives_the_predictions():
    model = lw.fit(FRAME, "y ~ price + zone * sale + sqrt(area)")
    intercept, *slopes = column(model)
    by_hand = intercept + model.design_matrix(FRAME) @ slopes
    assert_allclose(by_hand, model.predict(FRAME).prediction)


def test_kept_text_stays_text(write, tmp_path):
    new = write('a,=id\n1,=1+1\n2,007\n3,-4.5\n4,"@SUM(A1)"\n')
    lw.fit(table(), "y ~ a").predict(new, keep=["=id"], output=tmp_path / "out.csv")
    kept = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert kept == ["'=id", "'=1+1", "007", "-4.5", "'@SUM(A1)"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.parquet", pl.read_parquet),
        ("p.arrow", pl.read_ipc),
        ("p.jsonl", pl.read_ndjson),
        ("p.csv.gz", pl.read_csv),
    ],
)
def test_the_extension_sets_the_format(tmp_path, name, read):
    model = lw.fit(FRAME, "y ~ price")
    model.predict(FRAME, output=tmp_path / name)
    written = read(tmp_path / name)
    assert_allclose(written["prediction"], model.predict(FRAME).prediction, rtol=1e-15)


def test_a_last_row_with_only_a_level_is_a_row(write):
    model = lw.fit(table(g=["New York", "San Jose"] * 4), "y ~ g")
    predicted = model.predict(write("g,y\nNew York,\nSan Jose,\n"))
    assert predicted["prediction"].to_list() == pytest.approx([26, 24.25])


def test_the_training_files_conventions_carry_over(write, tmp_path):
    training = write("a;y\n1.000;1\n2.000;2\n3.000,0;3\n-999;9\n")
    lw.fit(training, "y ~ a", na=["-999"], save=tmp_path / "m.json")
    predicted = lw.load(tmp_path / "m.json").predict(write("a,z\n2.500,1\n-999,1\n", "new.csv"))
    assert_allclose(predicted["prediction"].to_numpy(), [2.5, np.nan])


def test_another_currency_is_refused_and_a_short_form_is_spelled_out():
    with pytest.raises(lw.DataError, match="is in €"):
        lw.fit(table(a=[f"${k}" for k in range(8)]), "y ~ a").predict({"a": "€3"})
    model = lw.fit(table(), "y ~ a")
    from_short_form = model.predict({"a": "0.004k"})["prediction"][0]
    from_number = model.predict({"a": [4, 2.5]})["prediction"][0]
    assert from_short_form == pytest.approx(from_number)


def test_the_stated_coverage_holds_for_noise_that_cycles_with_the_rows():
    """Simulated quarters, of which the last is much the noisiest."""
    random = np.random.default_rng(0)

    def quarters(rows):
        quarter = np.arange(rows) % 4
        y = quarter + random.normal(size=rows) * np.where(quarter == 3, 10, 1)
        return pd.DataFrame({"quarter": [f"Q{code + 1}" for code in quarter], "y": y})

    model = lw.fit(quarters(2000), "y ~ quarter")
    later = quarters(20_000)
    predicted = model.predict(later, interval=0.95)
    covered = later.y.between(predicted.lower, predicted.upper).mean()
    assert model.to_dict()["metrics"]["cv"]["coverage"] == pytest.approx(covered, abs=0.02)
