"""What the outlier warning says of the slopes, against refits; and the loss that it offers."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import leastwise as lw
from leastwise.support.wording import figure

MOVE = re.compile(r'of "([^"]+)" would be (\S+), not (\S+?)[;.](?: |$)')


def warning(table, formula="y ~ x + z + g", **options):
    findings = lw.fit(table, formula, folds=0, **options).findings
    return next(finding for finding in findings if finding.kind == "outliers")


def simulated(rows, wild, x_shift=0.0, y_shift=40.0):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame({"x": rng.uniform(size=rows), "z": rng.uniform(size=rows)})
    frame["g"] = np.resize(list("pqr"), rows)
    frame["w"] = rng.integers(1, 4, rows)
    frame["y"] = 9 * frame.x + rng.normal(size=rows) + y_shift * (frame.index < wild)
    frame["x"] += x_shift * (frame.index < wild)
    return frame


@pytest.mark.parametrize(
    "weights", [{}, {"weights": "w"}, {"weights": "w", "weight_kind": "frequency"}]
)
@pytest.mark.parametrize("shape", [(40, 1, 0), (60, 12, 5), (30_000, 900, 3)])
def test_the_figures_are_those_of_a_refit(shape, weights):
    frame = simulated(*shape, y_shift=-40)
    found = warning(frame, "y ~ x + z", **weights)
    assert found.evidence["count"] == shape[1]

    def slopes(rows):
        return smf.wls("y ~ x + z", rows, weights=rows.w if weights else 1.0).fit().params

    moves = MOVE.findall(found.message)
    assert moves
    for name, new, old in moves:
        assert new == figure(slopes(frame[shape[1] :])[name], 3)
        assert old == figure(slopes(frame)[name], 3)


def test_phones(data):
    found = warning(data / "textbook/phones.csv", "calls ~ year")
    rest = pd.read_csv(data / "textbook/phones.csv").drop(index=np.array(found.rows) - 2)
    slope = figure(np.polyfit(rest.year, rest.calls, 1)[0], 3)
    assert f'Without these rows, the slope of "year" would be {slope}, not 5.04.' in found.message
    assert found.message.endswith("use --loss mm.")


@pytest.mark.parametrize(
    ("shape", "loss"), [((200, 2, 0), "huber"), ((200, 2, 3), "mm"), ((100, 30, 0), "mm")]
)
def test_the_offer_suits_the_rows_and_works(shape, loss):
    frame = simulated(*shape, y_shift=-40)
    assert warning(frame).message.endswith(f"use --loss {loss}.")
    model = lw.fit(frame, "y ~ x + z + g", loss=loss, folds=0)
    estimates = dict(zip(model.coefficients["term"], model.coefficients["estimate"], strict=True))
    assert estimates["x"] == pytest.approx(9, abs=1)


@pytest.mark.parametrize("formula", ["y ~ x | g", "y ~ z | x ~ v"])
def test_no_loss_is_offered_that_would_be_refused(formula):
    frame = simulated(200, 1)
    message = warning(frame.assign(v=frame.x + frame.w / 30), formula).message
    assert "--loss" not in message
    assert "would be" not in message


def test_a_slight_move_is_called_so():
    frame = simulated(3000, 1, y_shift=8)
    frame.loc[0, ["x", "z"]] = 0.5
    frame.loc[0, "y"] = 14
    assert "no slope would move by a tenth" in warning(frame, "y ~ x + z").message


def test_a_slope_that_only_the_outliers_settle_gets_no_figure():
    frame = simulated(100, 1).assign(flag=lambda rows: (rows.index < 2) * 1.0)
    found = warning(frame, "y ~ x + flag")
    assert set(found.rows) == {1, 2}
    assert '"flag"' not in found.message


def test_learned_columns_are_said_to_stay():
    assert "with the same columns" in warning(simulated(40, 1), "y ~ scale(x)").message
