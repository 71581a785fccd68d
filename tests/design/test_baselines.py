"""The user's choices for a category are kept: in the fit, its formula and its files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import A, Y, column, terms

import leastwise as lw

ORDER = ["none", "low", "medium", "high"]  # no row has the first
DOSES = ["high", "medium", "high", "low", "high", "medium", "low", "high"]


def by_every_route(frame, formula, path, **options):
    """The model as fitted, as loaded, from moments, and from saved moments."""
    yield lw.fit(frame, formula, save=path, **options)
    yield lw.load(path)
    moments = lw.Moments.compute(frame, formula, **options)
    yield moments.fit()
    moments.save(path)
    yield lw.Moments.load(path).fit()


@pytest.mark.parametrize(
    ("level", "written"),
    [
        ("a", "a"),
        ("2.5", "2.5"),
        ("-1", "'-1'"),
        ("New York", "'New York'"),
        ('O\'Brien "`"', '`O\'Brien "``"`'),
        ("(missing)", "'(missing)'"),
    ],
)
def test_the_formula_keeps_the_baseline_and_reads_back(tmp_path, level, written):
    frame = {"g": [level] * 3 + ["z"] * 5, "x": A, "y": Y}
    category = f"C(g, base={written})"
    for model in by_every_route(frame, f"y ~ {category} * x", tmp_path / "saved.json"):
        formula = model.to_dict()["formula"]
        assert formula == f"y ~ {category} + x + {category}:x"
        assert terms(model) == ["(intercept)", "g[z]", "x", "g[z]:x"]
        assert_allclose(column(lw.fit(frame, formula)), column(model))


def test_a_penalised_fit_keeps_the_choice_too():
    model = lw.fit({"g": DOSES, "y": Y}, "y ~ C(g, base=low)", penalty="ridge", strength=1)
    assert model.to_dict()["formula"] == "y ~ C(g, base=low)"


@pytest.mark.parametrize("levels", [[-1, 0, 5], [True, False], ["$5", "$7", "$10"]])
def test_the_formula_keeps_a_categorical_column(tmp_path, levels):
    frame = {"g": np.resize(levels, 8), "y": Y}
    for model in by_every_route(frame, "y ~ g", tmp_path / "saved.json", categorical="g"):
        assert model.to_dict()["formula"] == "y ~ C(g)"
        assert terms(model) == terms(lw.fit(frame, "y ~ C(g)"))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"g": pd.Categorical(DOSES, ORDER, ordered=True), "y": Y}),
        pl.DataFrame({"g": pl.Series(DOSES, dtype=pl.Enum(ORDER)), "y": Y}),
    ],
    ids=["pandas", "polars"],
)
def test_an_ordered_category_starts_from_its_first_level(tmp_path, frame):
    low, medium, high = (Y[np.array(DOSES) == dose].mean() for dose in ORDER[1:])
    for model in by_every_route(frame, "y ~ g", tmp_path / "saved.json"):
        assert terms(model) == ["(intercept)", "g[medium]", "g[high]"]
        assert_allclose(column(model), [low, medium - low, high - low])
    merged = lw.Moments.compute(frame[:3], "y ~ g") + lw.Moments.compute(frame[3:], "y ~ g")
    assert terms(merged.fit()) == ["(intercept)", "g[medium]", "g[high]"]
    assert terms(lw.fit(frame, "y ~ C(g, base=high)"))[1:] == ["g[low]", "g[medium]"]


def test_missing_cells_come_last_and_an_unordered_category_is_as_text():
    doses = [None, *DOSES[1:]]
    ordered = pd.DataFrame({"g": pd.Categorical(doses, ORDER, ordered=True), "y": Y})
    assert terms(lw.fit(ordered, "y ~ g"))[1:] == ["g[medium]", "g[high]", "g[(missing)]"]
    unordered = pd.DataFrame({"g": pd.Categorical(DOSES, ORDER), "y": Y})
    assert lw.fit(unordered, "y ~ g").to_dict()["baselines"] == {"g": "high"}
