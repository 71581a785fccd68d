"""A saved model gives away no row, and what it still says is true."""

import json
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import simulated_table

import leastwise as lw
from leastwise.saving.privacy.rounding import rounded_p_value

TABLE = simulated_table(3000)
WITH_CASTLE = TABLE.assign(zone=TABLE.zone.mask(TABLE.index == 0, "castle"))


def numbers(value):
    """Every float in a document, and every number in its messages."""
    if isinstance(value, dict):
        return numbers([value[name] for name in value if name != "checksum"])
    if isinstance(value, list):
        return [number for inner in value for number in numbers(inner)]
    if isinstance(value, str):
        return [float(number) for number in re.findall(r"\d+\.?\d*", value)]
    return [value] if isinstance(value, float) else []


def with_first_row_moved(frame, formula):
    """Its level's own coefficient stays as it is if the row moves along the others' surface."""
    moved = frame.copy()
    moved.loc[0, ["price", "area"]] += [4, 900]
    places = pd.concat([frame[:1], moved[:1]]).assign(zone="north")
    before, after = lw.fit(frame[1:], formula, folds=0).predict(places).prediction
    moved.loc[0, "y"] += after - before
    return moved


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ price + area + zone",
        "y ~ price * area + zone",
        "y ~ price * zone + area",
        "y ~ log(price) + area + area^2 + sale * price + zone",
    ],
)
def test_the_row_of_a_one_row_level_leaves_no_trace(saved, formula):
    """Move that row along the fitted surface. An unchanged file cannot tell where it is."""
    model, path = saved(WITH_CASTLE, formula, folds=0)
    before = json.loads(path.read_text())
    frame = with_first_row_moved(WITH_CASTLE, formula)
    saved(frame, formula, folds=0)
    after = json.loads(path.read_text())

    assert_allclose(numbers(after), numbers(before), rtol=1e-8, atol=1e-12)
    reloaded = lw.load(path).predict(frame, 0.95)
    assert np.isnan(reloaded.lower[0])
    assert "under 5 training rows" in reloaded.note[0]
    assert_allclose(reloaded.lower[1:], model.predict(frame, 0.95).lower[1:], rtol=1e-10)


@pytest.mark.parametrize("zone", ["zone", "C(zone, base=castle)"])
def test_no_relation_holds_the_value_of_a_one_row_level(saved, zone):
    model, path = saved(WITH_CASTLE, f"y ~ price * {zone}")
    price = WITH_CASTLE.price[0]
    assert any(str(price) in finding.message for finding in model.findings)
    assert not np.isclose(np.abs(numbers(json.loads(path.read_text()))), price, rtol=1e-6).any()

    # Nor can it be found by trying prices until one gets a prediction.
    rows = pd.DataFrame({"zone": "castle", "price": [price, price + 1]})
    assert model.predict(rows).prediction.notna().to_list() == [True, False]
    predicted = lw.load(path).predict(rows)
    assert predicted.prediction[0] == model.predict(rows).prediction[0]
    assert predicted.note[0] == predicted.note[1]
    assert "may not be estimable" in predicted.note[0]


def test_common_levels_are_still_held_to_a_relation_that_is_partly_withheld(saved):
    rates = {"north": 3.0, "south": 5.0, "Île de Ré": 4.0, "castle": 8.125}
    frame = WITH_CASTLE.assign(tax=WITH_CASTLE.zone.map(rates))
    path = saved(frame, "y ~ zone + tax")[1]
    assert not {8.125, 5.125} & set(np.abs(numbers(json.loads(path.read_text()))).round(6))

    loaded = lw.load(path)
    rows = pd.DataFrame({"zone": ["south", "south", "castle"], "tax": [5.0, 6.0, 8.125]})
    predicted = loaded.predict(rows).prediction
    assert predicted.notna().to_list() == [True, False, True]
    database = sqlite3.connect(":memory:")
    rows.to_sql("new", database)
    in_sql = pd.read_sql(f"SELECT {loaded.export('sql')} AS prediction FROM new", database)
    database.close()
    assert_allclose(in_sql.prediction, predicted)


def test_rare_levels_are_still_held_to_their_nesting(saved):
    towns = np.repeat(["p1", "p2", "q1", "q2"], 3)
    frame = pd.DataFrame({"town": towns, "state": [town[0] for town in towns], "y": TABLE.y[:12]})
    loaded = lw.load(saved(frame, "y ~ state + town")[1])
    predicted = loaded.predict(pd.DataFrame({"state": ["p", "q"], "town": "p2"}))
    assert predicted.prediction.notna().to_list() == [True, False]


@pytest.mark.parametrize("values", [(7.0, 3.0), (7.0, -3.0), (-7.0, -3.0)], ids=str)
@pytest.mark.parametrize("rows", [[0, 1], [1500, 2999]], ids=str)
def test_a_mostly_zero_column_is_rare_whatever_its_signs(saved, values, rows):
    frame = TABLE.assign(refund=0.0)
    frame.loc[rows, "refund"] = values
    loaded = lw.load(saved(frame, "y ~ price + refund")[1])
    assert "withheld" in [finding.kind for finding in loaded.findings]
    assert loaded.coefficients["std_error"].is_null().to_list() == [False, False, True]
    assert loaded.variables["effect_std_error"].is_null().to_list() == [False, True]


@pytest.mark.parametrize("noise", [0.0, 1.0, 10.0, 100.0])
def test_rounded_scores_make_the_same_sentences(saved, noise):
    signal = 0.5 * WITH_CASTLE.price + 0.003 * WITH_CASTLE.area + 2 * WITH_CASTLE.sale
    errors = np.random.default_rng(1).normal(0, 0.5 + noise, len(signal))
    model, path = saved(WITH_CASTLE.assign(y=signal + errors), "y ~ price + area + sale + zone")
    for question in ("relation", "direction", "importance", "linearity"):
        assert lw.load(path).answers[question] == model.answers[question]


def test_an_average_effect_is_rounded_in_the_table_and_not_quoted(saved):
    frame = WITH_CASTLE.assign(y=WITH_CASTLE.y + 0.3 * WITH_CASTLE.price * WITH_CASTLE.sale)
    model, path = saved(frame, "y ~ price * sale + zone")
    loaded = lw.load(path)
    exact = model.variables.iloc[0]
    coarse = loaded.variables.to_pandas().iloc[0]
    assert coarse.effect == round(exact.effect, 2)
    assert coarse.effect_low <= exact.effect_low < exact.effect_high <= coarse.effect_high
    assert coarse.direction == exact.direction

    assert "on average" in model.answers["direction"]
    assert "on average" not in loaded.answers["direction"]
    by_sale = re.search(r"depends on sale: .*? at sale = 1", model.answers["direction"])
    assert by_sale[0] in loaded.answers["direction"]


@pytest.mark.parametrize("p_value", [0.0496, 0.04999, 0.05001, 0.0504])
def test_rounding_never_moves_a_p_value_across_the_level(p_value):
    assert (rounded_p_value(p_value, 0.95) < 1 - 0.95) == (p_value < 0.05)


@pytest.mark.parametrize("shop_count", [30, 220])
@pytest.mark.parametrize(
    "options",
    [
        {"std_errors": "hc1"},
        {"cluster": "shop"},
        {"cluster": "shop", "std_errors": "cluster"},
        {"cluster": "chain", "std_errors": "cluster"},
        {"cluster": "year"},
        {"cluster": "year", "std_errors": "cluster"},
        {"cluster": ["shop", "year"], "std_errors": "cluster"},
        {"panel": "shop", "time": "year", "std_errors": "driscoll-kraay"},
    ],
    ids=str,
)
def test_a_singular_covariance_has_no_trace_of_a_one_row_level(saved, shop_count, options):
    random = np.random.default_rng(0)
    shops, years = np.divmod(np.arange(shop_count * 8 + 1), 8)  # the last shop has one row
    x, z, noise = random.normal(size=(3, len(shops)))
    frame = pd.DataFrame({"x": x + np.cos(shops), "z": z + 40, "y": x + z + np.sin(shops) + noise})
    frame = frame.assign(shop=[f"s{shop:03}" for shop in shops], chain=shops // 4, year=years)

    def centre_and_root():
        model, path = saved(frame, "y ~ x + z + shop", folds=0, **options)
        common = frame[:-1]
        before, after = (
            one.predict(common, 0.95, interval_kind="row").lower for one in (model, lw.load(path))
        )
        assert_allclose(after, before, rtol=1e-8)
        return numbers(json.loads(path.read_text())["uncertainty"])

    first = centre_and_root()
    frame.loc[len(frame) - 1, ["x", "z", "y"]] += [2, -1, 3]
    assert_allclose(centre_and_root(), first, rtol=1e-6, atol=1e-9)
