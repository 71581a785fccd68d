"""The test of a model that absorbs more effects than another."""

from leastwise.fitting.comparison.records import Candidate, NestedTest
from leastwise.inference.hypotheses import FTest, f_test
from leastwise.results import Result
from leastwise.solvers.absorption.linkage import Linkage

NOT_CLASSICAL = "the added effects have no test, since that takes classical standard errors"


def added_effects_test(smaller: Candidate, larger: Candidate) -> NestedTest | None:
    """R's anova of the two as fits with dummies. None unless the smaller is known to be nested."""
    of_smaller = smaller.result.summary.statistics
    of_larger = larger.result.summary.statistics
    deviation = of_larger.get("residual_std_error")
    deviation_without = of_smaller.get("residual_std_error")
    if not (deviation and deviation_without and _is_nested(smaller.result, larger.result)):
        return None
    if not (_counts_exactly(smaller.result) and _counts_exactly(larger.result)):
        return None
    freedom = of_larger["degrees_of_freedom"]
    added = round(of_smaller["degrees_of_freedom"] - freedom)
    if added < 1:
        return None
    if larger.result.summary.std_errors != "classical":
        return NestedTest(against=smaller.name, test=FTest(added), note=NOT_CLASSICAL)
    gain = (deviation_without / deviation) ** 2 * of_smaller["degrees_of_freedom"] - freedom
    return NestedTest(against=smaller.name, test=f_test(max(gain, 0.0) / added, added, freedom))


def _is_nested(smaller: Result, larger: Result) -> bool:
    """Each of its factors must be among the larger's, or be a part of one of their products."""
    if smaller.design.endogenous or larger.design.endogenous:
        return False
    has_its_effects = all(
        any(set(key) <= set(finer) for finer in larger.design.absorbed)
        for key in smaller.design.absorbed
    )
    terms = set(map(frozenset, larger.encoding.terms))
    has_its_terms = terms.issuperset(map(frozenset, smaller.encoding.terms))
    is_filled_alike = smaller.encoding.fills.items() <= larger.encoding.fills.items()
    is_coded_alike = all(
        smaller.encoding.levels.get(name) == larger.encoding.levels.get(name)
        for name in smaller.encoding.variables
    )
    return has_its_effects and has_its_terms and is_filled_alike and is_coded_alike


def _counts_exactly(result: Result) -> bool:
    """Whether its degrees of freedom are known to count only effects that can be estimated."""
    if len(result.design.absorbed) < 2:
        return True
    training = result.fixed_effects and result.fixed_effects.training
    if not training:
        return False
    linkage = Linkage.of(training)
    return linkage.rank == linkage.nominal_count
