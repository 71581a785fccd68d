"""A pandas index serves as the columns that it holds would, on simulated series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leastwise as lw

DAYS = pd.date_range("2020-01-01", periods=200)


def random_walks():
    steps = np.random.default_rng(3).normal(size=(len(DAYS), 2))
    return pd.DataFrame(steps.cumsum(axis=0), columns=["x", "y"], index=DAYS)


def shuffled_panel():
    index = pd.MultiIndex.from_product(
        [list("abcdefgh"), range(2000, 2025)], names=["firm", "year"]
    )
    return random_walks().set_axis(index).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "index", [DAYS, DAYS.to_period(), DAYS.rename("day"), DAYS.astype(str).rename("day")]
)
def test_dates_in_the_index_give_the_order_of_time(index):
    frame = random_walks().set_axis(index)
    model = lw.fit(frame, "y ~ x")
    assert model.to_dict()["std_errors"] == "hac"
    assert model.answers == lw.fit(frame.reset_index(), "y ~ x").answers

    newest_first = frame[::-1]
    time = index.name or "index"
    with pytest.raises(lw.DataError, match=f"newest first.*--time {time}"):
        lw.fit(newest_first, "y ~ lag(x)")
    slope, intercept = np.polyfit(frame.x[:-1], frame.y[1:], 1)
    lagged = lw.fit(newest_first, "y ~ lag(x)", time=time)
    assert_allclose(lagged.coefficients.estimate, [intercept, slope])
    expected = intercept + slope * frame.x.shift()
    assert_allclose(lagged.predict(newest_first).prediction.sort_index().astype(float), expected)


@pytest.mark.parametrize("where", [None, "x < 5", "year > 2003"])
def test_named_levels_serve_as_columns(where):
    frame = shuffled_panel()
    flat = frame.reset_index()
    for fit, formula, options in [
        (lw.fit, "y ~ lag(x) | firm", {"time": "year", "panel": "firm"}),
        (lw.fit_groups, "y ~ x + year", {"by": "firm"}),
        (lw.fit_rolling, "y ~ x", {"window": 4, "time": "year", "by": "firm"}),
    ]:
        found = fit(frame, formula, where=where, **options).coefficients
        expected = fit(flat, formula, where=where, **options).coefficients
        pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True))


def test_arrays_may_be_clustered_by_their_index():
    frame = shuffled_panel()
    found = lw.fit(frame[["x"]], frame.y, cluster="firm").coefficients
    assert found.equals(lw.fit(frame.reset_index(), "y ~ x", cluster="firm").coefficients)


def test_an_index_is_used_only_if_it_is_named():
    assert lw.fit(shuffled_panel(), target="y").coefficients.term.tolist() == ["(intercept)", "x"]
    with pytest.raises(lw.DataError, match='no column "index"'):
        lw.fit(random_walks().reset_index(drop=True), "y ~ index")
