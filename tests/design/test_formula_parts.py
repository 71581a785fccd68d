"""The parts of a formula that follow a bar: absorbed effects and instruments."""

import pytest

from leastwise.design.parsing.formula import parse_formula
from leastwise.design.terms import term_name
from leastwise.errors import OptionError

COLUMNS = ["y", "x", "w", "firm", "year", "d", "educ", "z"]


def parsed(text):
    return parse_formula(text, str, lambda target: [name for name in COLUMNS if name != target])


def names(terms):
    return [term_name(term) for term in terms]


@pytest.mark.parametrize(
    ("part", "keys"),
    [
        ("firm + year", [("firm",), ("year",)]),
        ("firm:year + year^firm", [("firm", "year")]),
        ("C(firm) + factor(year)", [("firm",), ("year",)]),
        ("firm^month(d)", [("firm", "month(d)")]),
        ("I(x > 1 | w > 1)", [("factor(x > 1 or w > 1)",)]),
        ("`a|b`", [("a|b",)]),
        ("0", []),
    ],
)
def test_absorbed_keys(part, keys):
    formula = parsed(f"y ~ x | {part}")
    assert list(formula.absorbed) == keys
    assert names(formula.terms) == ["x"]
    assert not formula.categories


@pytest.mark.parametrize(("middle", "keys"), [("", ()), ("| firm", (("firm",),))])
def test_instruments(middle, keys):
    formula = parsed(f"y ~ x + x:w {middle} | educ ~ z + z^2")
    assert formula.absorbed == keys
    assert names(formula.terms) == ["x", "educ", "x:w"]
    assert names(formula.endogenous) == ["educ"]
    assert names(formula.instruments) == ["z", "z^2"]


def test_the_dot_leaves_out_the_later_parts():
    formula = parsed("y ~ . + x:firm | firm + year:month(d) | educ ~ z")
    assert names(formula.terms) == ["x", "w", "educ", "x:firm"]


@pytest.mark.parametrize("terms", ["1", "0", "x - 1"])
def test_absorbed_effects_include_the_intercept(terms):
    assert parsed(f"y ~ {terms} | firm").intercept


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("y ~ w | firm[x]", r"C\(firm\):x \| firm"),
        ("y ~ x + (1 | firm)", r"y ~ x \| g"),
        ("y ~ x | firm * year", "write a:b"),
        ("y ~ x |", "expected a column whose effects"),
        ("y ~ x | firm^2", "expected a column whose effects"),
        ("y ~ x | firm | year", "Join terms with"),
        ("y ~ x | educ ~ z | firm", "in order"),
        ("y ~ x + educ | educ ~ z", "only after the"),
        ("y ~ x | educ ~ z + x", "its own instrument"),
        ("y ~ x | educ ~ educ", "cannot be an instrument"),
        ("y ~ x | educ ~ z - 1", "intercept"),
        ("y ~ x | educ ~ .", "Name each column"),
    ],
)
def test_advice(text, advice):
    with pytest.raises(OptionError, match=advice):
        parsed(text)
