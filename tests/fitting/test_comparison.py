"""Comparisons agree with R and with separate fits, and withhold what cannot be compared."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import leastwise as lw
from leastwise.core.passes import Pass
from leastwise.inference.held_out_gap import BatchErrors, gap_p_value
from leastwise.tables.sources import delimited

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "comparisons.json").read_text())
FORMULAS = ["y ~ a", "y ~ a + b + g", "y ~ a * g + b + c"]


def simulated(rows=240, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    frame["g"] = random.choice(["north", "south", "west"], rows)
    frame["w"] = random.integers(1, 4, rows)
    frame["unit"] = np.arange(rows) // 6
    frame["t"] = np.arange(rows)
    frame["y"] = 10 + frame.a + frame.b + random.normal(size=rows)
    return frame


def column(comparison, name):
    return [model[name] for model in comparison.to_dict()["models"]]


def nearly(record):
    """Equal to the record, but for rounding in its numbers."""
    return {
        name: pytest.approx(value, rel=1e-8) if isinstance(value, float) else value
        for name, value in record.items()
    }


def kinds(comparison):
    return {finding.kind for finding in comparison.findings}


@pytest.mark.parametrize(
    ("case", "kind"),
    [(case, kind) for case in REFERENCE for kind in case["tests"]],
    ids=lambda value: value if isinstance(value, str) else value["file"],
)
def test_agrees_with_r(data, case, kind):
    path = data / case["file"]
    options = {"weights": case["weights"], "std_errors": kind}
    if kind == "cluster":
        options["cluster"] = case["cluster"]
    models = [lw.fit(path, formula, no_checks=True, **options) for formula in case["formulas"]]
    for comparison in (lw.compare(path, *case["formulas"], **options), lw.compare(*models)):
        (test,) = comparison.to_dict()["tests"]
        expected = case["tests"][kind]
        assert {name: test[name] for name in expected} == pytest.approx(expected, rel=1e-8, abs=0)
        # R counts the noise's variance as one more parameter.
        assert np.add(column(comparison, "aic"), 2) == pytest.approx(case["aic"], rel=1e-10)
        if case["formulas"][0] != "Postwt ~ Treat - 1":  # R overlooks that its levels span ones
            assert column(comparison, "r_squared") == pytest.approx(case["r_squared"], rel=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"weights": "w", "weight_kind": "frequency", "std_errors": "hc1"},
        {"split": "70/15/15"},
        {"test": simulated(60, seed=1), "folds": 0},
        {"validation": simulated(60, seed=1), "cluster": "unit"},
        {"group": "unit"},
        {"time": "t", "gap": 3, "std_errors": "hac"},
        {"penalty": "ridge"},
        {"missing": "impute"},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("target", ["y", "log(y)"])
def test_formulas_give_what_separate_fits_do(options, target):
    frame = simulated()
    if "missing" in options:
        frame.loc[::7, "b"] = np.nan
    if not {"penalty", "group", "cluster"} & options.keys():
        options = {"std_errors": "classical"} | options
    formulas = [f"{target} ~ {terms}" for terms in ("a", "a + b + g", "a * g + spline(b, 3)")]
    models = [lw.fit(frame, formula, no_checks=True, **options) for formula in formulas]
    together = lw.compare(frame, *formulas, **options).to_dict()
    apart = lw.compare(*models).to_dict()
    held_out = together["prediction"]["held_out"]
    for ours, model in zip(together["models"], models, strict=True):
        assert ours["held_out_rmse"] == pytest.approx(model.metrics[held_out]["rmse"], rel=1e-10)
        for row, fitted in zip(ours["coefficients"], model.to_dict()["coefficients"], strict=True):
            assert row == nearly({name: fitted[name] for name in row})
    assert together["prediction"] == nearly(apart["prediction"])
    assert together["prediction"]["p_value"] is not None
    assert len(together["tests"]) == (0 if "penalty" in options else 2)
    for ours, theirs in zip(together["tests"], apart["tests"], strict=True):
        assert ours == nearly(theirs)


def test_formulas_share_their_rows_and_say_what_that_cost():
    frame = simulated()
    frame.loc[:9, "b"] = np.nan
    frame.loc[5:14, "c"] = np.nan
    comparison = lw.compare(frame, *FORMULAS)
    assert column(comparison, "rows") == [225] * 3
    assert column(comparison, "rows_given_up") == [15, 5, 0]
    assert "That cost (1) 15 rows and (2) 5 rows." in str(comparison)


def test_each_target_is_required_in_every_model():
    frame = simulated()
    frame.loc[:9, "c"] = np.nan
    comparison = lw.compare(frame, "y ~ a", "c ~ a", "y ~ c", missing="impute")
    assert column(comparison, "rows") == [230] * 3
    assert [aic is None for aic in column(comparison, "aic")] == [False, True, False]


def test_formulas_share_the_most_cautious_errors():
    frame = simulated(600)
    frame["y"] += 3 * frame.a * frame.b
    formulas = ["y ~ a + b", "y ~ a * b"]
    alone = [lw.fit(frame, formula).to_dict()["std_errors"] for formula in formulas]
    assert alone == ["hc3", "classical"]
    assert column(lw.compare(frame, *formulas), "std_errors") == ["hc3", "hc3"]


def test_moments_are_summed_once(monkeypatch):
    summed = []
    measure = Pass.__call__
    monkeypatch.setattr(Pass, "__call__", lambda *given: summed.append(1) or measure(*given))
    lw.compare(simulated(), *FORMULAS)
    assert len(summed) == 1


@pytest.mark.parametrize(("std_errors", "reads"), [("classical", 1), ("hc3", 2)])
def test_a_streamed_file_is_read_once_for_all_the_formulas(write, monkeypatch, std_errors, reads):
    frame = simulated()
    frame.loc[:9, "c"] = np.nan
    path = write(frame.to_csv(index=False))
    expected = lw.compare(path, *FORMULAS, std_errors=std_errors)
    passes = []
    reduce = delimited.DelimitedTable.reduce
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 0)
    monkeypatch.setattr(
        delimited.DelimitedTable, "reduce", lambda *given: passes.append(1) or reduce(*given)
    )
    streamed = lw.compare(path, *FORMULAS, std_errors=std_errors)
    assert len(passes) == reads
    for name in ("aic", "held_out_rmse", "rows_given_up"):
        assert column(streamed, name) == pytest.approx(column(expected, name), rel=1e-10)


def test_models_of_a_streamed_file_that_has_changed_are_refused(write, monkeypatch):
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 0)
    path = write(simulated().to_csv(index=False))
    models = [lw.fit(path, formula) for formula in FORMULAS[:2]]
    write(simulated(100).to_csv(index=False))
    with pytest.raises(lw.DataError, match="has changed since the fit"):
        lw.compare(*models)


def test_a_spline_in_time_is_judged_by_each_folds_own_knots():
    frame = simulated(600)
    frame["y"] += 3 * frame.c**2
    formulas = ["y ~ spline(t, 5) + c", "y ~ spline(t, 5) + c + c^2"]
    models = [lw.fit(frame, formula, time="t", std_errors="hc3") for formula in formulas]
    together = lw.compare(frame, *formulas, time="t", std_errors="hc3")
    expected = [model.metrics["cv"]["rmse"] for model in models]
    assert column(together, "held_out_rmse") == pytest.approx(expected, rel=1e-10)
    assert together.to_dict()["prediction"] == nearly(lw.compare(*models).to_dict()["prediction"])


def test_a_redundant_column_adds_no_restriction():
    frame = simulated().eval("total = a + b + 5")
    plain = lw.compare(frame, "y ~ a", "y ~ a + b + c", std_errors="hc3").to_dict()
    for larger in ("y ~ a + b + total + c", "y ~ total + b + a + c"):
        redundant = lw.compare(frame, "y ~ a", larger, std_errors="hc3")
        assert redundant.to_dict()["tests"][0] == nearly(plain["tests"][0])
        assert "redundant" in kinds(redundant)


def test_a_relation_that_holds_only_in_the_sample_is_no_nesting():
    frame = simulated(60_000)
    frame["almost"] = frame.a + frame.b
    assert lw.compare(frame, "y ~ almost", "y ~ a + b").to_dict()["tests"]
    for row in (11, 4_242, 50_001):
        changed = frame.copy()
        changed.loc[row, "almost"] += 3
        assert not lw.compare(changed, "y ~ almost", "y ~ a + b").to_dict()["tests"]


@settings(max_examples=8)
@given(order=st.permutations(range(3)), unit=st.sampled_from([1e-6, 1.0, 1e9]))
def test_neither_order_nor_units_change_the_conclusions(order, unit):
    frame = simulated()
    formulas = ["y ~ I(a + b)", "y ~ a + b", "y ~ b + c + a"]
    expected = lw.compare(frame, *formulas, names=formulas).to_dict()
    shuffled = [formulas[at] for at in order]
    found = lw.compare(frame.assign(y=frame.y * unit), *shuffled, names=shuffled).to_dict()
    assert found["prediction"] == nearly(expected["prediction"])
    tests = {test["model"]: test for test in found["tests"]}
    assert len(tests) == 2
    for test in expected["tests"]:
        assert tests[test["model"]] == nearly(test)


def test_the_same_model_twice_is_a_tie():
    compared = lw.compare(simulated(), "y ~ a + g", "y ~ g + a - 1").to_dict()
    assert compared["prediction"]["verdict"] == "tie"
    assert not compared["tests"]


def different_models():
    frame = simulated()
    coin = frame.assign(y=np.arange(len(frame)) % 2)
    one_gap_each = coin.assign(a=coin.a.mask(coin.t == 0), b=coin.b.mask(coin.t == 2))
    yield "rows", lw.fit(frame[:120], "y ~ a"), lw.fit(frame[120:], "y ~ a + b")
    yield "rows", lw.fit(one_gap_each, "y ~ a"), lw.fit(one_gap_each, "y ~ b")
    yield "values", lw.fit(coin[:120], "y ~ a"), lw.fit(coin[120:], "y ~ a + b")
    yield "weights", lw.fit(frame, "y ~ a"), lw.fit(frame, "y ~ a + b", weights="w")
    weighted = lw.fit(frame.assign(w=4 - frame.w), "y ~ a", weights="w")
    yield "weights", weighted, lw.fit(frame, "y ~ a + b", weights="w")
    yield "target", lw.fit(frame, "c ~ a"), lw.fit(frame, "y ~ a + b")


def test_models_of_different_data_are_not_compared():
    for difference, *models in different_models():
        comparison = lw.compare(*models)
        compared = comparison.to_dict()
        assert kinds(comparison) == {f"different_{difference}"}
        assert column(comparison, "aic") == column(comparison, "held_out_rmse") == [None, None]
        assert not compared["tests"]
        assert "cannot be said" in compared["answer"]
        assert "cannot be compared" in comparison.to_latex()


def test_other_folds_withhold_only_the_held_out_error():
    frame = simulated()
    comparison = lw.compare(lw.fit(frame, "y ~ a"), lw.fit(frame, "y ~ a + b", seed=1))
    assert kinds(comparison) == {"different_folds"}
    assert column(comparison, "held_out_rmse") == [None, None]
    assert None not in column(comparison, "aic")
    assert comparison.to_dict()["tests"]


def test_another_scale_leaves_only_the_held_out_error():
    comparison = lw.compare(simulated(), "y ~ a", "log(y) ~ a + b")
    assert kinds(comparison) == {"different_scale"}
    assert column(comparison, "aic") == [None, None]
    assert not comparison.to_dict()["tests"]
    assert "in the units of y" in str(comparison)
    assert comparison.to_dict()["prediction"]["best"] == "(2)"


def test_rows_that_were_dropped_by_hand_are_the_same_rows():
    frame = simulated()
    frame.loc[:9, "b"] = np.nan
    comparison = lw.compare(lw.fit(frame.dropna(), "y ~ a"), lw.fit(frame, "y ~ a + b"))
    assert comparison.to_dict()["tests"]


def test_the_odd_model_alone_is_left_out():
    frame = simulated()
    models = [lw.fit(frame[1:], "y ~ c"), lw.fit(frame, "y ~ a"), lw.fit(frame, "y ~ a + b")]
    comparison = lw.compare(*models)
    assert [aic is None for aic in column(comparison, "aic")] == [True, False, False]
    assert comparison.to_dict()["answer"].startswith("Of (2) and (3), model (3) predicts best")


@pytest.mark.parametrize("std_errors", ["classical", "hc3"])
def test_loaded_models_are_compared_as_far_as_their_files_allow(tmp_path, std_errors):
    frame = simulated()
    models = [lw.fit(frame, formula, std_errors=std_errors) for formula in FORMULAS[:2]]
    expected = lw.compare(*models)
    models[0].save(tmp_path / "first.json")
    models[1].save(tmp_path / "second.json")
    loaded = [lw.load(tmp_path / name) for name in ("first.json", "second.json")]
    for pair in (loaded, [models[0], loaded[1]], pickle.loads(pickle.dumps(models))):
        comparison = lw.compare(*pair)
        compared = comparison.to_dict()
        assert compared["tests"][0] == nearly(expected.to_dict()["tests"][0])
        assert column(comparison, "held_out_rmse") == column(expected, "held_out_rmse")
        assert compared["prediction"]["verdict"] == "untested"
    other_rows = lw.fit(simulated(seed=1), "y ~ a + b")
    assert "different_rows" in kinds(lw.compare(loaded[0], other_rows))
    assert "different_folds" in kinds(lw.compare(loaded[0], lw.fit(frame, "y ~ b", seed=1)))
    with pytest.raises(lw.FileError, match="is an input"):
        lw.compare(*loaded, output=tmp_path / "first.json")


def test_models_from_descent_and_from_moments_are_compared():
    frame = simulated()
    descended = lw.fit(frame, "y ~ a", solver="descent")
    from_moments = lw.Moments.compute(frame, "y ~ a + b").fit()
    assert lw.compare(descended, from_moments).to_dict()["prediction"]["best"] == "(2)"


def test_without_refitting_the_gap_has_a_paired_t_test():
    first, second = np.random.default_rng(0).chisquare(1, size=(2, 40))
    errors = [BatchErrors(squares, np.ones(40), 40) for squares in (first, second)]
    p_value = gap_p_value(*errors, gap=np.mean(first - second), refitted_columns=0)
    assert p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)


@pytest.mark.parametrize(
    ("memory", "second_slope", "least", "most"),
    [(0.0, 0.7, 0, 6), (0.7, 0.7, 0, 6), (0.0, 0.2, 50, 60)],
)
def test_a_lead_is_seldom_claimed_by_chance_and_usually_when_real(
    memory, second_slope, least, most
):
    random = np.random.default_rng(0)
    claims = 0
    for _ in range(60):
        a, b, noise = signal.lfilter([1], [1, -memory], random.normal(size=(3, 200)))
        rows = {"a": a, "b": b, "t": np.arange(200), "y": 0.7 * a + second_slope * b + noise}
        comparison = lw.compare(pd.DataFrame(rows), "y ~ a", "y ~ b", time="t" if memory else None)
        claims += comparison.to_dict()["prediction"]["verdict"] == "clear"
    assert least <= claims <= most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["one"]}, "1 name for 2 models"),
        ({"names": ["one", "one"]}, "tells no model apart"),
        ({"output": "table.docx"}, "names no format"),
        ({"no_checks": True}, "no_checks has no meaning"),
        ({"target": "y"}, "not both"),
        ({"solver": "descent"}, 'no option "solver"'),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(lw.OptionError, match=message):
        lw.compare(simulated(), *FORMULAS[:2], **options)


def test_arguments_that_make_no_sense_are_refused():
    frame = simulated()
    model = lw.fit(frame, "y ~ a")
    for arguments in ([], [frame], [model, "y ~ b"], [[model, model]], [frame, FORMULAS]):
        with pytest.raises(lw.OptionError, match="Give models"):
            lw.compare(*arguments)
    with pytest.raises(lw.OptionError, match="std_errors has no meaning"):
        lw.compare(model, model, std_errors="hc3")
    with pytest.raises(lw.OptionError, match="the limit is 30"):
        lw.compare(*[model] * 31)
    with pytest.raises(lw.DataError, match="cannot be a target"):
        lw.compare(frame, "y ~ g", "g ~ a")
