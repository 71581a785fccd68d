from pathlib import Path

import nist
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column, correct_digits, simulated_table, terms

import leastwise as lw

FRAME = simulated_table(500)
FRAME.loc[480:, "zone"] = "east"
FORMULA = "y ~ zone * price + C(w):sale + log(area)"


def test_yesterdays_moments_take_todays_rows_and_a_new_level(tmp_path):
    lw.Moments.compute(FRAME[:300], FORMULA).save(tmp_path / "moments.json")
    today = FRAME[300:][FRAME.zone[300:] != "south"]
    merged = lw.Moments.load(tmp_path / "moments.json").merge(lw.Moments.compute(today, FORMULA))
    rows = pd.concat([FRAME[:300], today])
    model = merged.fit()
    expected = lw.fit(rows, FORMULA, std_errors="classical")
    assert (merged.rows, terms(model)) == (len(rows), terms(expected))
    for field in ("estimate", "std_error"):
        assert_allclose(column(model, field), column(expected, field), rtol=1e-10)
    assert_allclose(
        model.predict(FRAME, 0.9).upper,
        expected.predict(FRAME, 0.9, interval_kind="row").upper,
        rtol=1e-10,
    )


@pytest.mark.parametrize("options", [{}, {"penalty": "lasso"}])
def test_a_fit_from_moments_is_cross_validated_and_can_be_saved(options, tmp_path):
    model = lw.Moments.compute(FRAME, target="y", weights="w").fit(**options)
    assert model.metrics["cv"]["rmse"] == pytest.approx(
        lw.fit(FRAME, target="y", weights="w", **options).metrics["cv"]["rmse"], rel=1e-9
    )
    model.save(tmp_path / "m.json")
    assert repr(lw.load(tmp_path / "m.json")) == repr(model)


def test_saved_moments_keep_every_digit(data, tmp_path):
    X, y, certified = nist.load(data, "Wampler5")
    frame = pd.DataFrame(X).assign(y=y)
    for name, rows in (("a", frame[:9]), ("b", frame[9:])):
        lw.Moments.compute(rows, target="y", features=range(5)).save(tmp_path / name)
    merged = lw.Moments.load(tmp_path / "a") + lw.Moments.load(tmp_path / "b")
    assert correct_digits(column(merged.fit()), certified["coef"]) > 13


def test_what_moments_cannot_do_is_refused():
    with pytest.raises(lw.DataError, match=r'different terms \("area"\)'):
        lw.Moments.compute(FRAME, "y ~ price").merge(lw.Moments.compute(FRAME, "y ~ price + area"))
    with pytest.raises(lw.OptionError, match="need the rows"):
        lw.Moments.compute(FRAME.assign(price=np.abs(FRAME.price)), "log(y) ~ price")
    with pytest.raises(lw.OptionError, match="no option"):
        lw.Moments.compute(FRAME, "y ~ price").fit(std_errors="hc3")


def test_the_released_format_opens():
    model = lw.Moments.load(Path(__file__).parents[1] / "formats" / "moments-1.json").fit()
    assert_allclose(
        column(model), column(lw.fit(simulated_table(150), "y ~ price + zone")), rtol=1e-10
    )


def moments_in(x_unit, y_unit=""):
    rows = {"x": [f"{x}{x_unit}" for x in (1, 2, 4)], "y": [f"{y}{y_unit}" for y in (2, 4, 8)]}
    return lw.Moments.compute(rows, "y ~ x")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([" kg"], [" lb"], '"x" is in kg .* in lb'),
        (["", " €"], ["", " $"], '"y" is in € .* in \\$'),
        (["%"], [""], '"x" is in % .* in plain numbers'),
    ],
)
def test_moments_in_different_units_are_not_merged(tmp_path, first, second, message):
    moments_in(*first).save(tmp_path / "first.json")
    with pytest.raises(lw.DataError, match=message):
        lw.Moments.load(tmp_path / "first.json") + moments_in(*second)


def test_moments_keep_the_units_below_a_header(write):
    in_kg = lw.Moments.compute(write("x,y\nkg,m\n1,2\n2,5\n"), "y ~ x")
    with pytest.raises(lw.DataError, match='"x" is in kg'):
        in_kg + lw.Moments.compute(write("x,y\nlb,m\n1,2\n2,5\n"), "y ~ x")


def test_bare_moments_take_the_unit_of_those_they_join():
    merged = moments_in("") + moments_in(" lbs") + moments_in(" lbs.")
    assert_allclose(column(merged.fit()), [0, 2], atol=1e-12)
    with pytest.raises(lw.DataError, match='"x" is in lbs'):
        merged + moments_in(" kg")
    with pytest.raises(lw.DataError, match="fitted on lbs"):
        merged.fit().predict({"x": ["3 kg"]})


def test_moments_keep_their_marks_for_missing(tmp_path):
    rows = {"x": [1, 2, 4, -999], "y": [2, 4, 8, 5]}
    lw.Moments.compute(rows, "y ~ x", na=["-999"]).save(tmp_path / "moments.json")
    model = (moments_in("") + lw.Moments.load(tmp_path / "moments.json")).fit()
    assert_allclose(model.predict({"x": [3, -999]})[:, 0], [6, np.nan])
