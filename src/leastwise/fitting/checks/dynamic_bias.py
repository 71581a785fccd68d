"""The bias of a lag of the target beside absorbed unit effects (Nickell, 1981).

A unit's mean holds the noise of all its periods, so taking it out ties the lag to the noise. With
T periods, a true slope r is estimated about (1 + r) / T too low, however many units there are.
"""

import math
from collections.abc import Iterator

from leastwise.design.derived.definitions import looks_back, needed_for, stored_columns
from leastwise.design.model_matrix import Design
from leastwise.design.parsing.formula import Formula
from leastwise.design.terms import Factor, Term, columns_of, key_name
from leastwise.findings import DYNAMIC_BIAS, Finding
from leastwise.fitting.analysis import Analysis
from leastwise.support.wording import figure, joined, quoted

FEWEST_PERIODS = 2  # a unit with fewer is a singleton, unless weights repeat its row


def check_dynamic_bias(analysis: Analysis) -> Iterator[Finding]:
    """A warning if the bias is over a standard error, and otherwise a note."""
    design = analysis.design
    if not (design.absorbed and design.derived.looks_back):
        return
    dataset = analysis.data.dataset
    assert dataset
    assert dataset.panel
    unit = design.derived.panel
    lags = _biased_lags(dataset.formula)
    by_key = zip(dataset.panel.keys, dataset.panel.rows, strict=True)
    rows_by_level = max((rows for key, rows in by_key if unit in key), key=len, default=None)
    if unit is None or rows_by_level is None or not lags:
        return
    periods = max(float(rows_by_level.mean()), FEWEST_PERIODS)
    persistence = _persistence(analysis, lags)
    bias = (1 + persistence) / (periods - 1)  # in terms of the estimate, which is itself too low
    std_error = math.sqrt((1 - persistence**2) / rows_by_level.sum())  # of an autocorrelation
    message = (
        f"Beside the effects of {quoted(unit)}, a lag of the target is biased (Nickell bias). With "
        f"about {periods:.0f} periods to a unit, {joined(lags)} may understate the share of the "
        f"target that carries over by roughly {figure(bias, 2)}."
    )
    is_serious = bias > std_error
    if is_serious:
        message += (
            " The intervals and tests do not allow for that, and other slopes may share the bias. "
            "If the noise is not autocorrelated, instrument the lagged difference instead"
            f"{_way_out(design, lags)}"
        )
    yield Finding(
        kind=DYNAMIC_BIAS,
        message=message,
        terms=tuple(lags),
        level="warning" if is_serious else "note",
        evidence={"bias": -bias, "periods": periods},
    )


def _biased_lags(formula: Formula) -> list[str]:
    """The variables that hold the target's past, unless something else instruments them."""
    of_target = set(stored_columns(formula.target.columns, formula.derived))

    def own_lags(terms: list[Term]) -> list[str]:
        columns = columns_of(factor for term in terms for factor in term)
        return [
            name
            for name in columns
            if looks_back(needed_for([name], formula.derived))
            and of_target.issubset(stored_columns([name], formula.derived))
        ]

    if own_lags(list(formula.instruments)):
        return own_lags(formula.terms)
    return own_lags([term for term in formula.terms if term not in formula.endogenous])


def _plain_lags(design: Design, lags: list[str]) -> dict[Term, int]:
    """The terms that are the target itself in an earlier period, with how far back each looks."""
    definitions = design.derived.definitions
    return {
        (Factor(name),): definitions[name].periods
        for name in lags
        if (Factor(name),) in design.encoding.terms
        and definitions[name].function == "lag"
        and definitions[name].source == design.encoding.target
    }


def _persistence(analysis: Analysis, lags: list[str]) -> float:
    """The sum of the plain lags' slopes, within the range of a series that does not explode."""
    design = analysis.design
    places = (design.encoding.terms.index(term) for term in _plain_lags(design, lags))
    total = sum(float(analysis.estimate.slopes[design.members[at]].sum()) for at in places)
    return min(max(total, -1.0), 1.0)


def _way_out(design: Design, lags: list[str]) -> str:
    """Anderson and Hsiao's formula: this model's own, if each term can be differenced."""
    encoding = design.encoding
    first_lags = [term for term, periods in _plain_lags(design, lags).items() if periods == 1]
    others = [term for term in encoding.terms if term not in first_lags]
    factors = [encoding.target, *(factor for term in others for factor in term)]
    are_plain = all(len(term) == 1 and encoding.is_numeric(term) for term in others)
    is_learned = any(factor.is_learned for factor in factors)
    if design.endogenous or is_learned or not (first_lags and are_plain):
        return ', as in "diff(y) ~ diff(x) | lag(diff(y)) ~ lag(y, 2)".'
    target, *features = (factor.expression(in_formula=True) for factor in factors)
    differences = " + ".join(f"diff({feature})" for feature in features)
    keys = (key for key in design.absorbed if design.derived.panel not in key)
    parts = [
        f"diff({target}) ~ {differences or '1'}",
        " + ".join(key_name(key, in_formula=True) for key in keys),
        f"lag(diff({target})) ~ lag({target}, 2)",
    ]
    formula = design.derived.in_formula(" | ".join(filter(None, parts)))
    return f': "{formula}".'
