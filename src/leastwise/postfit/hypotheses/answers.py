"""The test of a hypothesis, and the estimate of a combination, from their text."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from leastwise.errors import OptionError
from leastwise.postfit.combinations import estimate_rows, joint_test
from leastwise.postfit.hypotheses.names import Names
from leastwise.postfit.hypotheses.parser import Parser
from leastwise.postfit.hypotheses.restrictions import Restrictions
from leastwise.results import HypothesisRow, Result
from leastwise.support.wording import quoted

TEST_SCHEMA = {
    "f_value": pl.Float64(),
    "degrees_of_freedom": pl.Int64(),
    "p_value": pl.Float64(),
    "note": pl.String(),
}


def hypothesis_row(result: Result, hypothesis: str | Sequence[str]) -> HypothesisRow:
    """The F test that every restriction holds. Those of a list are tested together."""
    if result.summary.penalty:
        raise OptionError(
            "A hypothesis has no test after a penalty or --positive, which leave no standard "
            "errors. Fit the model without it."
        )
    text = _as_one_text(hypothesis)
    parsed = Parser(text, Names(result.design), "hypothesis").restrictions()
    by_content = {(*one.multiples.items(), one.constant): one for one in parsed}
    distinct = list(by_content.values())
    restrictions = Restrictions.of(distinct, 1 + len(result.slopes)).independent()
    if restrictions is None:
        raise OptionError(
            f"The hypothesis {quoted(text)} contradicts itself: no coefficients could satisfy it. "
            "Correct or remove a restriction. A baseline level counts as 0."
        )
    if not len(restrictions.rows):
        raise OptionError(
            f"The hypothesis {quoted(text)} holds whatever the coefficients are, so there is "
            "nothing to test. A baseline level counts as 0."
        )
    test, note = joint_test(result, restrictions.rows, restrictions.constants)
    return HypothesisRow(
        hypothesis=text,
        degrees_of_freedom=test.degrees_of_freedom,
        f_value=test.f_value,
        p_value=test.p_value,
        note=note,
    )


def hypothesis_frame(result: Result, hypothesis: str | Sequence[str]) -> pl.DataFrame:
    row = hypothesis_row(result, hypothesis)
    return pl.DataFrame({name: [getattr(row, name)] for name in TEST_SCHEMA}, TEST_SCHEMA)


def with_hypotheses(result: Result, hypotheses: Sequence[str]) -> Result:
    """With a test of each in its summary."""
    rows = [hypothesis_row(result, hypothesis) for hypothesis in hypotheses]
    return replace(result, summary=replace(result.summary, hypotheses=rows))


def estimate_frame(result: Result, combination: str) -> pl.DataFrame:
    """One row: a sum of multiples of the coefficients, with its test and its interval."""
    parsed = Parser(combination, Names(result.design), "combination").combination()
    rows, constants = Restrictions.of([parsed], 1 + len(result.slopes))
    return estimate_rows(result, rows, constants).frame()


def _as_one_text(hypothesis: str | Sequence[str]) -> str:
    if isinstance(hypothesis, str):
        return hypothesis
    if isinstance(hypothesis, list | tuple) and all(isinstance(one, str) for one in hypothesis):
        return ", ".join(hypothesis)
    raise OptionError(
        f'The hypothesis must be text, such as "a = b", not a {type(hypothesis).__name__}.'
    )
