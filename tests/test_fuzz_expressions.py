"""Random expressions against an independent evaluation, and the grammar's limits.

An expression is a tree. It is written with every bracket for the parser, and worked out row by row
with Python's own arithmetic, in which None is a missing value.
"""

import json
import math
import operator
import re
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.design.transforms import TRANSFORMS
from leastwise.saving.envelope import HEADER, checksum

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "a": [None, *RANDOM.integers(-3, 6, 39).tolist()],
        "b": [*RANDOM.uniform(0.5, 3, 39).round(2).tolist(), None],
        "c d": RANDOM.integers(1, 4, 40),
        "g": [["p", "q", "it's", None][at] for at in RANDOM.integers(0, 4, 40)],
        "y": RANDOM.normal(size=40),
    }
)
ROWS = FRAME.to_dicts()


def both(left, right):
    if left == 0 or right == 0:
        return 0
    return None if None in (left, right) else 1


def either(left, right):
    if left or right:
        return 1
    return None if None in (left, right) else 0


CONNECTIVES = {"({} and {})": both, "({} | {})": either}
OPERATIONS = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({} * {})": operator.mul,
    "({} / {})": operator.truediv,
    "({} < {})": operator.lt,
    "({} >= {})": operator.ge,
    "({} == {})": operator.eq,
    "({} != {})": operator.ne,
    "(-{})": operator.neg,
    "(not {})": operator.not_,
    "({} ^ 2)": lambda value: value**2,
    "({} ** -1)": lambda value: 1 / value,
    "(2 ^ {})": lambda value: 2**value,
    "abs({})": abs,
    "exp({})": math.exp,
    "sqrt({})": math.sqrt,
    "log({})": math.log,
    "log1p({})": lambda value: math.log(1 + value),
}
LEAVES = {
    "a": lambda row: row["a"],
    "b": lambda row: row["b"],
    "`c d`": lambda row: row["c d"],
    "(g == 'p')": lambda row: row["g"] and row["g"] == "p",
    "(g not in ('q', 'it''s'))": lambda row: row["g"] and row["g"] == "p",
    "(a in (1, -2))": lambda row: None if row["a"] is None else row["a"] in (1, -2),
    "2": lambda row: 2,
    "(-0.25)": lambda row: -0.25,
    "1": lambda row: 1,
}


def branches(inner):
    def with_operands(pattern):
        return st.tuples(st.just(pattern), *[inner] * pattern.count("{}"))

    return st.sampled_from([*OPERATIONS, *CONNECTIVES]).flatmap(with_operands)


TREES = branches(st.recursive(st.sampled_from(list(LEAVES)), branches, max_leaves=4))


def text_of(tree):
    if isinstance(tree, str):
        return tree
    pattern, *operands = tree
    return pattern.format(*map(text_of, operands))


def value_of(tree, row):
    if isinstance(tree, str):
        return LEAVES[tree](row)
    pattern, *operands = tree
    values = [value_of(operand, row) for operand in operands]
    if pattern in CONNECTIVES:
        return CONNECTIVES[pattern](*values)
    return None if None in values else float(OPERATIONS[pattern](*values))


def values_of(tree):
    """NaN for missing. A tree that leaves a domain, or has no column, is passed over."""
    assume(re.search(r"\b[abcg]\b", text_of(tree)))
    try:
        values = np.array([value_of(tree, row) for row in ROWS], float)
    except (ArithmeticError, ValueError):
        assume(False)
    assume(not (np.abs(values) > 1e12).any())
    return values


def fit(formula, **options):
    return lw.fit(FRAME, formula, folds=0, no_checks=True, **options)


@given(TREES)
def test_a_term_has_the_values_of_its_expression_and_prints_as_itself(tree):
    expected = values_of(tree)
    assume(np.nanstd(expected) > 1e-6)
    model = fit(f"y ~ I({text_of(tree)})")
    assert_allclose(model.design_matrix(FRAME)[:, 0], expected, rtol=1e-9, atol=1e-12)
    again = fit(model.to_dict()["formula"])
    assert again.to_dict() == model.to_dict()


@given(TREES)
def test_a_condition_keeps_the_rows_in_which_it_is_true(tree):
    values = values_of(tree)
    assume(not (np.abs(values - 0.123) < 1e-9).any())
    kept = FRAME["y"].to_numpy()[values > 0.123]
    assume(len(kept))
    (column,) = lw.explore(FRAME, features="y", where=f"{text_of(tree)} > 0.123").to_dict()[
        "columns"
    ]
    assert column["mean"] == pytest.approx(kept.mean())


WORDS = [
    "a", "b", "g", "y", "`c d`", "'p'", "'2020-01-01'", "1", "0", "2.5", "1e99", "true", " and ",
    " or ", "not ", " in ", "%in%", "==", "<=", "log(", "exp(", "I(", "factor(", "scale(", "poly(",
    "spline(", "lag(", "diff(", "month(", ", 2)", *"()[]+-*/^:|&!=<,.~'` ",
]  # fmt: skip
SOUP = st.lists(st.sampled_from(WORDS) | st.characters(codec="utf-8"), max_size=10).map("".join)


@given(SOUP)
def test_any_text_gives_a_result_or_one_of_our_errors(text):
    with suppress(lw.OptionError, lw.DataError):
        fit("y ~ b", where=text)
    for formula in (f"y ~ {text}", f"y ~ I({text})", f"{text} ~ b"):
        with suppress(lw.OptionError, lw.DataError):
            fit(formula)


LONG = 12_000
EXCESSES = {
    "length": ("a + " * 250_001 + "a", "the limit is 1,000,000"),
    "brackets": ("(" * LONG + "a" + ")" * LONG, "20 deep"),
    "calls": ("abs(" * LONG + "a" + ")" * LONG, "20 deep"),
    "signs": ("-" * LONG + "a", "20 deep"),
    "negations": ("not " * LONG + "a", "20 deep"),
    "towers": ("b^" * LONG + "a", "20 deep"),
    "lags": ("lag(" * LONG + "a" + ")" * LONG, "20 deep"),
    "sums": ("a + " * LONG + "a", "500 operations"),
    "sums of sums": (" + ".join(["(" + "a + " * 400 + "a)"] * 20), "500 operations"),
    "choices": ("a in (" + "1, " * LONG + "1)", "10,000 choices"),
    "powers": ("a^31", "at most 30"),
    "numbers": ("a * 9^9^9", "at most 1e"),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_limits(excess):
    text, message = EXCESSES[excess]
    with pytest.raises(lw.OptionError, match=message):
        fit(f"y ~ I({text})")
    with pytest.raises(lw.OptionError, match=message):
        fit("y ~ b", where=text)


def test_repeated_products_are_refused_though_their_terms_are_few(monkeypatch):
    monkeypatch.setattr("leastwise.design.parsing.expansion.MAX_WORK", 10_000)
    for terms in ("(a + b + g)^30:" * 100 + "a", ". + " * 3_000 + "a"):
        with pytest.raises(lw.OptionError, match="more than 10,000 factors"):
            fit(f"y ~ {terms}")


@pytest.fixture(scope="module")
def with_steps(tmp_path_factory):
    """Opens a model whose one term has been given other steps, under a valid checksum."""
    path = tmp_path_factory.mktemp("steps") / "model.json"
    fit("y ~ I(b + a * (g == 'p'))", save=path)
    document = json.loads(path.read_text())

    def opened(steps):
        document["design"]["encoding"]["terms"][0][0]["steps"][1:] = steps
        fields = {name: value for name, value in document.items() if name not in HEADER}
        path.write_text(json.dumps(document | {"checksum": checksum(fields)}))
        return lw.load(path)

    return opened


def saved_steps(factors):
    step = st.fixed_dictionaries(
        {
            "function": st.sampled_from(list(TRANSFORMS)),
            "argument": st.sampled_from([None, None, 0.0, 1.0, 2.0, -0.5, 1e300]),
            "fitted": st.sampled_from([False, False, True]),
        },
        optional={
            "operand": factors | st.sampled_from(["p", "2020-01-01", [], [1.0, "p"]]),
            "reflected": st.booleans(),
        },
    )
    return st.lists(step, max_size=2)


def saved_factors(steps):
    return st.fixed_dictionaries({"column": st.sampled_from(["a", "b", "g", "z"]), "steps": steps})


@given(saved_steps(saved_factors(saved_steps(saved_factors(st.just([]))))))
def test_any_saved_steps_give_a_model_or_one_of_our_errors(with_steps, steps):
    with suppress(lw.LeastwiseError):
        model = with_steps(steps)
        assert repr(model)
        model.export("sql")
        model.predict(FRAME, interval=0.9)


def test_a_saved_expression_too_deep_to_decode_is_refused(tmp_path):
    path = tmp_path / "model.json"
    fit("y ~ abs(a)", save=path)
    opening = '"steps":[{"function":"add","argument":null,"fitted":false,"operand":{"column":"a",'
    nested = opening * LONG + '"steps":[]' + "}}]" * LONG
    compact = json.dumps(json.loads(path.read_text()), separators=(",", ":"))
    path.write_text(compact.replace('"steps":[]', nested, 1))
    with pytest.raises(lw.ModelFileError):
        lw.load(path)
