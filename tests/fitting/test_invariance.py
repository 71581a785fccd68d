"""No answer depends on a baseline, on names, on units or origin, or on the order of anything."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from oracle import variables

import leastwise as lw

# Each brings its own lower terms.
PIECES = ["a", "b", "g", "h", "a * b", "a * g", "b * h", "g * h", "a + a^2", "a * b * h", "log(c)"]
FIGURES = ("degrees_of_freedom", "f_value", "p_value", "share", "unique_share")


def random_table(random):
    """Simulated rows, with unequal levels, correlated columns, and effects of every size."""
    count = random.integers(90, 200)
    frame = pd.DataFrame({"a": random.normal(size=count), "c": random.lognormal(size=count)})
    frame["b"] = random.normal(size=count) + 0.5 * frame.a
    frame["g"] = random.permutation(np.resize(list("ppqqqrr"), count))
    frame["h"] = random.permutation(np.resize(list(random.choice(["uv", "uvv"])), count))
    is_q = frame.g == "q"
    is_u = frame.h == "u"
    shapes = [frame.a, frame.b, is_q, is_u, frame.a * frame.b, frame.a**2, frame.a * is_q]
    sizes = random.normal(size=len(shapes)) * random.choice([0, 0.2, 1], len(shapes))
    frame["y"] = np.column_stack(shapes) @ sizes + np.log(frame.c) + random.normal(size=count)
    return frame


def disguised(frame, pieces, random):
    """The same data and model, said another way. Also returns the numbers' new units."""
    units = {name: 10.0 ** random.integers(-3, 4) for name in "abcy"}
    other = frame.sample(frac=1, random_state=random)
    for name in "aby":
        other[name] = (other[name] + random.choice([0, -7, 2000])) * units[name]
    other["c"] *= units["c"]
    other["g"] = other.g.map(dict(zip("pqr", random.permutation(list("xyz")), strict=True)))
    other["h"] = other.h.map(dict(zip("uv", random.permutation(list("mn")), strict=True)))
    formula = "y ~ " + " + ".join(random.permutation(pieces))
    for name in "gh":
        formula = formula.replace(f" {name}", f" C({name}, base={random.choice(other[name])})", 1)
    return other, formula, units


def term_tests(model):
    """Without the lower power of a curve, which by R's convention is tested at zero."""
    tests = {frozenset(t["term"].split(":")): t["f_value"] for t in model.to_dict()["terms"]}
    if frozenset(["a^2"]) in tests:
        del tests[frozenset("a")]
    return tests


@given(
    st.integers(0, 2**32 - 1),
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4, unique=True),
    st.sampled_from(["auto", "classical", "hc3"]),
)
@example(seed=431380, pieces=["b", "g"], std_errors="auto")  # a curve at the edge of a warning
def test_answers_survive_any_disguise(seed, pieces, std_errors):
    random = np.random.default_rng(seed)
    frame = random_table(random)
    model = lw.fit(frame, "y ~ " + " + ".join(pieces), std_errors=std_errors)
    other_frame, other_formula, units = disguised(frame, pieces, random)
    other = lw.fit(other_frame, other_formula, std_errors=std_errors, seed=seed)

    for key in ("relation", "importance"):
        assert other.answers[key] == model.answers[key]
    verdicts = [fit.answers["linearity"].split()[0] for fit in (model, other)]
    assert verdicts[0] == verdicts[1]
    assert term_tests(other) == pytest.approx(term_tests(model), rel=1e-5)
    for name, row in variables(model).items():
        other_row = variables(other)[name]
        assert other_row["direction"] == row["direction"]
        expected = {field: row[field] for field in FIGURES}
        assert {field: other_row[field] for field in FIGURES} == pytest.approx(expected, rel=1e-5)
        if row["effect"] is not None:
            rescaled = other_row["effect"] * units.get(name, 1.0) / units["y"]
            assert rescaled == pytest.approx(row["effect"], rel=1e-5)
