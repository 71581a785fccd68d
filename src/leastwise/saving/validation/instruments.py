"""That a saved model's instruments, first stages and tests agree with its design."""

import math

from leastwise.saving.schemas import model as schema
from leastwise.saving.schemas.instruments import FirstStage, InstrumentTests
from leastwise.saving.validation.rules import (
    require,
    require_ascending,
    require_between,
    require_indices,
    require_not_negative,
    require_positive,
)


def validate_instruments(summary: schema.Summary, design: schema.Design) -> None:
    require_indices("endogenous", design.endogenous, len(design.encoding.terms))
    parts = (design.endogenous, design.instruments, summary.first_stage)
    require(
        all(parts) or not (any(parts) or summary.instrument_tests),
        "it has only some of `endogenous`, `instruments` and `first_stage`",
    )
    estimated = {row.term for row in summary.coefficients if row.estimate is not None}
    for stage in summary.first_stage:
        require(stage["term"] in estimated, "`first_stage` names a term that has no estimate")
        _validate_first_stage(stage)
    _validate_tests(summary.instrument_tests, endogenous=len(summary.first_stage))


def _validate_first_stage(stage: FirstStage) -> None:
    require_positive("first_stage.degrees_of_freedom", stage["degrees_of_freedom"])
    f_values = [stage["f_value"], stage.get("conditional_f_value")]
    require_not_negative("first_stage.f_value", f_values)
    shares = [stage["p_value"], stage.get("conditional_p_value"), stage["partial_r_squared"]]
    require_between("first_stage", shares, 0, 1)


def _validate_tests(tests: InstrumentTests, endogenous: int) -> None:
    made = (tests.get("overidentification"), tests.get("endogeneity"), tests.get("anderson_rubin"))
    for test in filter(None, made):
        require_not_negative("instrument_tests", [test["statistic"], test["degrees_of_freedom"]])
        require_between("instrument_tests.p_value", [test["p_value"]], 0, 1)
    if "confidence_set" not in tests:
        return
    require(endogenous == 1, "`confidence_set` needs exactly one endogenous coefficient")
    ends = []
    for piece in tests["confidence_set"]:
        ends.append(-math.inf if piece["low"] is None else piece["low"])
        ends.append(math.inf if piece["high"] is None else piece["high"])
    require_ascending("confidence_set", ends)
