"""The first stages and the tests of instruments, rounded, since each counts every row."""

from copy import deepcopy
from dataclasses import replace

from leastwise.figures import Interval
from leastwise.results import Summary
from leastwise.saving.privacy.rounding import decimals_for, rounded_if_known, rounded_p_value


def blurred_instruments(summary: Summary) -> Summary:
    level = summary.confidence
    stages = deepcopy(summary.first_stage)
    for stage in stages:
        stage["f_value"] = rounded_if_known(stage["f_value"])
        stage["p_value"] = rounded_p_value(stage["p_value"], level)
        stage["partial_r_squared"] = rounded_if_known(stage["partial_r_squared"])
        if "conditional_f_value" in stage:
            stage["conditional_f_value"] = rounded_if_known(stage["conditional_f_value"])
            stage["conditional_p_value"] = rounded_p_value(stage["conditional_p_value"], level)
    tests = deepcopy(summary.instrument_tests)
    made = (tests.get("overidentification"), tests.get("endogeneity"), tests.get("anderson_rubin"))
    for test in filter(None, made):
        test["statistic"] = rounded_if_known(test["statistic"])
        test["p_value"] = rounded_p_value(test["p_value"], level)
    if "confidence_set" in tests:
        tests["confidence_set"] = _blurred_pieces(tests["confidence_set"])
    return replace(summary, first_stage=stages, instrument_tests=tests)


def _blurred_pieces(pieces: list[Interval]) -> list[Interval]:
    """Each end to the digits that keep it apart from zero and from the other ends."""
    ends = [end for piece in pieces for end in (piece["low"], piece["high"]) if end is not None]

    def blurred(end: float | None) -> float | None:
        if not end:
            return end
        nearest = min(abs(end - other) for other in (0.0, *ends) if other != end)
        return round(end, decimals_for(nearest))

    return [Interval(low=blurred(piece["low"]), high=blurred(piece["high"])) for piece in pieces]
