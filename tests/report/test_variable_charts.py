"""The charts of effects and shares draw the table of variables."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import leastwise as lw
from leastwise.report.charts.variables import WHY_UNKNOWN, _effect
from leastwise.shapes import Obstacle

ZONES = {"east": 0.0, "north": 1.0, "west": 3.0}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(1)
    rows = 400
    frame = pd.DataFrame(
        {
            "area": random.normal(50, 10, rows),
            "age": random.uniform(-2, 2, rows),
            "lift": random.choice(["no", "yes"], rows, p=[0.7, 0.3]),
            "zone": random.choice(list(ZONES), rows),
        }
    )
    signal = 0.3 * frame.area - frame.age**2 + 2 * (frame.lift == "yes") + frame.zone.map(ZONES)
    return frame.assign(y=signal + random.normal(size=rows))


def rows_of(panel):
    return {tick.get_text(): height for height, tick in enumerate(panel.get_yticklabels())}


def lines_at(panel, height):
    _zero_line, *lines = panel.lines
    return [line for line in lines if set(line.get_ydata()) == {height}]


def test_effects_are_per_deviation_or_between_levels(frame):
    model = lw.fit(frame, "y ~ area + age + age^2 + lift + zone", std_errors="classical")
    reference = smf.ols("y ~ area + age + I(age**2) + lift + zone", frame).fit()
    intervals = reference.conf_int()
    (panel,) = model.plot("effects").axes
    heights = rows_of(panel)

    interval, _ = lines_at(panel, heights["area"])
    expected = intervals.loc["area"].to_numpy() * frame.area.std(ddof=0)
    assert interval.get_xdata() == pytest.approx(expected)
    interval, _ = lines_at(panel, heights["lift: yes vs no"])
    assert interval.get_xdata() == pytest.approx(intervals.loc["lift[T.yes]"].to_numpy())
    _, mark = lines_at(panel, heights["age"])
    assert mark.get_label() == "the sign changes"

    (band,) = panel.patches
    by_row = frame.zone.map(lambda zone: reference.params.get(f"zone[T.{zone}]", 0.0))
    assert band.get_center() == pytest.approx((0, heights["zone (3 levels)"]))
    assert band.get_width() == pytest.approx(2 * by_row.std(ddof=0))


def test_what_cannot_be_estimated_is_not_drawn(frame):
    doubled = frame.assign(twice=2 * frame.area)
    (panel,) = lw.fit(doubled, "y ~ area + twice + lift").plot("effects").axes
    assert not lines_at(panel, rows_of(panel)["area"])
    assert [text.get_text() for text in panel.texts] == ["cannot be separated"] * 2


def test_an_arbitrary_slope_is_not_the_one_that_is_charted(frame):
    model = lw.fit(frame.assign(twice=2 * frame.area), "y ~ area + twice + age")
    assert model.plot("feature").axes[0].get_xlabel() == "age"


def test_every_obstacle_has_its_words():
    assert set(WHY_UNKNOWN) == set(get_args(Obstacle))


def test_each_share_has_its_unique_share_beside_it(frame):
    model = lw.fit(frame, "y ~ area + age + age^2 + zone")
    variables = model.variables.sort_values("share", ascending=False)
    (panel,) = model.plot("shares").axes
    shares, unique_shares = panel.containers
    assert list(rows_of(panel)) == variables.variable.tolist()
    assert list(shares.datavalues) == variables.share.tolist()
    assert list(unique_shares.datavalues) == variables.unique_share.tolist()


def test_the_logarithm_of_a_skewed_number_is_measured_by_its_own_deviation():
    logs, other, noise = np.random.default_rng(2).normal(size=(3, 500))
    frame = pd.DataFrame({"x": np.exp(3 * logs), "z": other, "y": logs + 2 * other + noise})
    ridge = lw.fit(frame, "y ~ log(x) + z", penalty="ridge", strength=0.01)
    assert ridge.answers["importance"].startswith("z, then x")

    result = lw.fit(frame, "y ~ log(x) + z")._result
    slope = smf.ols("y ~ np.log(x) + z", frame).fit().params["np.log(x)"]
    drawn = _effect(result, result.summary.variables[0])
    assert drawn.value == pytest.approx(slope * np.std(3 * logs))
