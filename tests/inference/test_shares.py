"""Shares of R², against the mean gain over every order, from least squares on each subset."""

from functools import cache
from itertools import permutations
from math import factorial

import numpy as np
import pandas as pd
import pytest

import leastwise as lw
from leastwise.inference.shares import sampled, shapley


def table(rows=240, seed=0):
    random = np.random.default_rng(seed)
    x, z, u, noise = random.normal(size=(4, rows))
    town = np.clip(np.round(2.5 + x + random.normal(size=rows)), 0, 5).astype(int)
    kind = np.clip(np.round(1 + z + random.normal(size=rows)), 0, 2).astype(int)
    return pd.DataFrame(
        {
            "x": x + 3,
            "z": z + x,
            "u": u - z,
            "total": 3 + 2 * x + u,
            "double": 2 * (x + 3),
            "flag": (u > 0) * 1.0,
            "one": 1.0,
            "year": np.round(2000 + 4 * z + 4 * u),
            "town": [f"t{code}" for code in town],
            "state": [f"s{code // 2}" for code in town],
            "kind": [f"k{code}" for code in kind],
            "grade": np.where(kind == 0, "none", np.where(u > 0, "good", "poor")),
            "w": random.integers(1, 6, rows),
            "y": 5 + x + x * z + u**2 + town % 2 + kind * x + noise,
        }
    )


def columns_of(term, frame):
    """A column for every combination of the term's levels."""
    columns = np.ones((len(frame), 1))
    for factor in term.split(":"):
        name, _, power = factor.partition("^")
        if pd.api.types.is_numeric_dtype(frame[name]):
            own = frame[[name]].to_numpy(float) ** int(power or 1)
        else:
            own = pd.get_dummies(frame[name]).to_numpy(float)
        columns = (columns[:, :, None] * own[:, None, :]).reshape(len(frame), -1)
    return columns


def brute_force(frame, terms, constant=True, weights=None):
    made_of = {term: {part.partition("^")[0] for part in term.split(":")} for term in terms}
    names = sorted(set().union(*made_of.values()))
    roots = np.sqrt(frame[[weights]].to_numpy(float)) if weights else np.ones((len(frame), 1))
    target = roots[:, 0] * frame.y.to_numpy()

    @cache
    def unexplained(subset):
        parts = [columns_of(term, frame) for term in terms if made_of[term] <= subset]
        matrix = roots * np.hstack([np.full((len(frame), 1), float(constant)), *parts])
        slopes = np.linalg.lstsq(matrix, target, rcond=1e-13)[0]
        return np.sum((target - matrix @ slopes) ** 2)

    gains = dict.fromkeys(names, 0.0)
    for order in permutations(names):
        for at, name in enumerate(order):
            before = frozenset(order[:at])
            gains[name] += unexplained(before) - unexplained(before | {name})
    scale = factorial(len(names)) * unexplained(frozenset())
    return {name: gain / scale for name, gain in gains.items()}


def shares_of(data, formula=None, how="exact", **options):
    result = lw.fit(data, formula, **options).to_dict()
    shares = {row["variable"]: row["share"] for row in result["variables"]}
    assert result["statistics"].get("shares") == how
    if how:
        assert sum(shares.values()) == pytest.approx(result["statistics"]["r_squared"], abs=1e-9)
    return shares


MODELS = [
    "x + x^2",
    "x + z + u + town",
    "x + z + u + x:z + x:u + z:u + x:z:u + u^2",
    "x + z:u + x:z",
    "x + kind + x:kind + town",
    "town + kind + town:kind + u",  # with empty cells
    "town:kind + x",
    "x:kind + x:town + u",  # the second borrows its baseline from the first
    "state + town + x",
    "town + state + x + x:state + x:town",
    "kind + grade + u",  # which share a level
    "x + z + u + total + double",
    "double + total + u + z + x + total:z",
    "flag + flag^2 + one + x + one:x",
]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("terms", MODELS)
def test_a_share_is_the_mean_gain_over_every_order(terms, weights):
    frame = table()
    expected = brute_force(frame, terms.split(" + "), weights=weights)
    assert shares_of(frame, f"y ~ {terms}", weights=weights) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("terms", "constant"),
    [
        ("x + z + x:z", False),
        ("x:kind + x:town + u", False),
        ("x + double + u", False),
        ("kind + town + x", True),
        ("state + town + x + x:kind", True),
        ("town:kind + x", True),
        ("one + x + z", True),
    ],
)
def test_without_an_intercept_shares_are_centred_if_the_terms_span_one(terms, constant):
    frame = table()
    expected = brute_force(frame, terms.split(" + "), constant)
    assert shares_of(frame, f"y ~ {terms} - 1") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "terms",
    [
        "year + year^2 + year^3 + x + kind",
        "year + year^2 + year^3 + x + kind - 1",
        "(year + year^2) * kind + u",
        "year * x * z",
        "year * town * kind",
    ],
)
def test_a_far_origin_moves_no_share(terms):
    frame = table()
    far = frame.assign(x=frame.x + 1e4)
    centred = frame.assign(year=frame.year - 2000)
    expected = shares_of(centred, f"y ~ {terms}")
    assert shares_of(far, f"y ~ {terms}") == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("others", ["u + kind", "state + town"])
def test_a_tiny_difference_of_two_variables_can_carry_the_fit(others):
    frame = table()
    frame["start"] = 1e7 * np.random.default_rng(1).normal(size=len(frame))
    frame["end"] = frame.start + frame.z
    terms = f"start + end + {others}"
    expected = brute_force(frame, terms.split(" + "))
    assert shares_of(frame, f"y ~ {terms}") == pytest.approx(expected, abs=1e-6)


def test_an_exact_fit_shares_out_everything():
    frame = table().assign(y=lambda frame: frame.x - 2 * frame.z)
    expected = brute_force(frame, ["x", "z", "u"])
    assert shares_of(frame, "y ~ x + z + u") == pytest.approx(expected, abs=1e-9)


def test_columns_that_never_vary_have_no_share():
    frame = table().assign(two=2.0)
    assert shares_of(frame, "y ~ one + two") == {"one": 0, "two": 0}


def test_a_penalised_fit_has_no_shares():
    assert shares_of(table(), "y ~ x + z", None, penalty="ridge") == {"x": None, "z": None}


def many_variables(kind, count=18):
    """A frame whose columns other than y are all features."""
    random = np.random.default_rng(2)
    features = random.normal(size=(400, count))
    slopes = random.normal(size=count)
    if kind == "one factor":
        features += 2 * random.normal(size=(400, 1))
        slopes = np.abs(slopes)
    if kind == "three copies":
        features[:, :3] = features[:, :1] + 0.05 * features[:, :3]
        slopes[0] = 20
    if kind == "many copies":
        features[:, :-4] = features[:, :1] + 0.05 * features[:, :-4]
        features[:, -4:] += features[:, :1]
        slopes = np.abs(slopes)
    frame = pd.DataFrame(features).add_prefix("v")
    return frame.assign(y=features @ slopes + random.normal(size=400))


def every_kind_of_term():
    frame = many_variables("one factor", 10).drop(columns="y").join(table(400))
    numbers = [f"v{number}" for number in range(10)]
    return frame, [*numbers, "x", "z", "u", "total", "town", "state", "kind", "x:z", "x:kind"]


def sampled_and_exact(monkeypatch, *arguments, **options):
    monkeypatch.setattr(shapley, "SLIGHT_WORK", np.inf)
    exact = shares_of(*arguments, **options)
    monkeypatch.undo()
    monkeypatch.setattr(shapley, "exact_work", lambda game: np.inf)
    return shares_of(*arguments, how="sampled", **options), exact


@pytest.mark.parametrize("kind", ["independent", "one factor", "three copies", "many copies"])
def test_sampled_shares_are_close_to_exact_ones(monkeypatch, kind):
    found, exact = sampled_and_exact(monkeypatch, many_variables(kind), target="y")
    assert found == pytest.approx(exact, abs=0.003)


def test_sampling_allows_for_products_categories_and_relations(monkeypatch):
    frame, terms = every_kind_of_term()
    found, exact = sampled_and_exact(monkeypatch, frame, "y ~ " + " + ".join(terms), weights="w")
    assert found == pytest.approx(exact, abs=0.003)


def test_no_arbitrary_choice_moves_a_sampled_share(monkeypatch):
    monkeypatch.setattr(shapley, "exact_work", lambda game: np.inf)
    frame, terms = every_kind_of_term()
    expected = shares_of(frame, "y ~ " + " + ".join(terms), "sampled")
    changed = frame[::-1].assign(
        town=frame.town.replace({"t0": "z", "t3": "a"}), x=1e3 * frame.x + 5e4, y=frame.y / 7 - 40
    )
    formula = "y ~ " + " + ".join(terms[::-1]).replace("+ state", "+ C(state, base=s2)")
    assert shares_of(changed, formula, "sampled", seed=9) == pytest.approx(expected, abs=1e-9)


def test_hundreds_of_variables_get_no_shares():
    shares = shares_of(many_variables("independent", 300), target="y", how=None)
    assert set(shares.values()) == {None}


def test_shares_that_stay_unstable_are_withheld(monkeypatch):
    frame = many_variables("many copies", 40)
    shares_of(frame, target="y", how="sampled")
    monkeypatch.setattr(sampled, "WANTED_ERROR", 1e-5)
    monkeypatch.setattr(sampled, "TOLERATED_ERROR", 1e-5)
    monkeypatch.setattr(shapley, "MOST_WORK", 2e7)
    assert set(shares_of(frame, target="y", how=None).values()) == {None}


def test_copies_among_many_variables_share_alike_for_little_work(monkeypatch):
    monkeypatch.setattr(shapley, "MOST_WORK", 2e7)
    frame = many_variables("three copies", 60).assign(v1=lambda frame: frame.v0)
    shares = shares_of(frame, target="y", how="sampled")
    assert shares["v0"] > 0.2
    assert shares["v1"] == pytest.approx(shares["v0"], abs=0.003)


def test_the_tutorial_has_the_shares_that_r_gives(data):
    shares = shares_of(data / "marketing.csv", "sales ~ youtube * facebook + log(youtube)")
    assert shares == pytest.approx({"youtube": 0.6459662, "facebook": 0.3507073}, abs=1e-7)


def test_a_useless_square_does_not_demote_its_variable(data):
    frame = pd.read_csv(data / "misleading" / "shares.csv")
    shares = shares_of(frame, "y ~ age + age^2 + z")
    assert shares == pytest.approx(brute_force(frame, ["age", "age^2", "z"]), abs=1e-9)
    assert shares["age"] > shares["z"]


def ames_shares(data, **options):
    path = data / "ordinary" / "ames_train.csv"
    return shares_of(path, target="SalePrice", how="sampled", **options)


def test_the_ames_houses_have_the_shares_of_a_long_run(data):
    """From 12,000 plain random orders of every level's columns, with standard errors of 0.001."""
    expected = {
        "Neighborhood": 0.0661,
        "OverallQual": 0.0602,
        "GrLivArea": 0.0549,  # the sum of three other columns, so the fit drops it
        "BsmtQual": 0.0411,
        "Foundation": 0.0162,
    }
    shares = ames_shares(data)
    assert {name: shares[name] for name in expected} == pytest.approx(expected, abs=0.004)
    assert sorted(shares, key=shares.get, reverse=True)[:3] == list(expected)[:3]
    assert ames_shares(data, seed=7) == pytest.approx(shares, abs=1e-9)
