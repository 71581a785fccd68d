"""The sentences, the tables and the charts agree with each other. All the data are simulated."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.report.answers import answer_texts
from leastwise.report.charts.variables import effects


def direction(model):
    return answer_texts(model._result)["direction"]


def test_a_curve_is_mixed_only_if_it_clearly_turns():
    seen = set()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 80)
        y = 0.9 * x**2 + 0.15 * x + rng.normal(size=80) * 0.8
        model = lw.fit(pl.DataFrame({"x": x, "y": y}), "y ~ spline(x, 3)")
        text = direction(model)
        found = model.variables["direction"][0]
        seen.add(found)
        assert not (found == "mixed" and "do not clearly show a turn" in text)
        assert (found == "varies") == ("y varies with x" in text)
    assert {"mixed", "varies"} <= seen


@pytest.mark.parametrize("root", ["sqrt(x)", "x^0.5"])
def test_a_root_of_zero_has_a_reason_and_a_size(root):
    rng = np.random.default_rng(0)
    x = rng.poisson(2, 200).astype(float)
    z = rng.normal(size=200)
    y = 2 * np.sqrt(x) + z + rng.normal(size=200)
    model = lw.fit(pl.DataFrame({"x": x, "z": z, "y": y}), f"y ~ {root} + z")
    slope = np.linalg.lstsq(np.column_stack([np.ones(200), np.sqrt(x), z]), y)[0][1]

    text = " ".join(str(model.summary()).split())
    assert "x has no Effect, since the slope of a root is infinite at zero." in text
    assert f"the change is {slope:.3f}." in text
    (panel,) = effects(model._result).axes
    marks = [line.get_xdata()[0] for line in panel.lines if len(line.get_xdata()) == 1]
    assert marks[0] == pytest.approx(slope * np.sqrt(x).std(), rel=0.005)


def near_copies(count, slope):
    rng = np.random.default_rng(3)
    common = rng.normal(size=300)
    columns = {name: common + 0.02 * rng.normal(size=300) for name in "abcd"[:count]}
    y = slope * common + rng.normal(size=300)
    return pl.DataFrame({**columns, "idle": rng.normal(size=300), "y": y})


@pytest.mark.parametrize("count", [2, 4])
def test_collinear_variables_matter_together(count, tmp_path):
    model = lw.fit(near_copies(count, slope=1.0), "y ~ .")
    model.save(tmp_path / "model.json")
    for each in (model, lw.load(tmp_path / "model.json")):
        together, rest = direction(each).split("; ")
        assert together.endswith("matter together, but are too closely related to be told apart")
        assert set("abcd"[:count]) <= set(together.replace(",", "").split())
        assert rest == "idle shows no evidence of an association."


def test_collinear_variables_that_explain_nothing_do_not_matter_together():
    assert "together" not in direction(lw.fit(near_copies(2, slope=0.0), "y ~ ."))


def test_unique_shares_beside_absorbed_effects_are_said_to_be_of_within_r_squared():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    frame = pl.DataFrame({"x": x, "z": z, "firm": np.arange(200) % 10, "y": 2 * x + z + noise})
    result = lw.fit(frame, "y ~ x + z | firm")._result
    unshared = [replace(row, share=None) for row in result.summary.variables]  # as in a wide model
    result = replace(result, summary=replace(result.summary, variables=unshared))
    assert "what within R² loses" in answer_texts(result)["importance"]
