"""The analyst's questions, answered in plain sentences.

They speak of variables and not of coefficients, and of cause only where there are instruments.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from leastwise.design.terms import Factor, Term
from leastwise.findings import MISSING_TERMS, NO_ERRORS
from leastwise.report.directions import direction_sentence
from leastwise.report.earlier_release import FIT_AGAIN, NOT_KNOWN, lacks_overall_test
from leastwise.report.gaps import gap_sentences
from leastwise.report.kinds import wording_of
from leastwise.report.kinds.least_squares import HELD_OUT, TOO_FEW_ROWS, FitWording
from leastwise.report.losses import fits_from_zero
from leastwise.report.sizes import size_sentences
from leastwise.results import Result, Summary
from leastwise.support.wording import counted, joined, p_phrase

MOST_DETAILS = 10  # the table of variables has the rest


class Answer(NamedTuple):
    key: str  # in the JSON
    question: str
    text: str
    details: tuple[str, ...] = ()  # how much, for each variable


def answers(result: Result) -> list[Answer]:
    """Each question that this model can answer, in the order in which they are read."""
    wording = wording_of(result)
    prediction = Answer("prediction", "How well will it predict?", _prediction(wording))
    if not result.summary.variables:
        if explained := wording.effects_alone():
            return [Answer("relation", "How much do the effects explain?", explained), prediction]
        return [prediction]
    details = tuple(islice(detail_sentences(result), MOST_DETAILS))
    return [
        Answer("relation", "Is there a relation?", _relation(wording)),
        Answer("direction", "In which direction?", _direction(wording), details=details),
        Answer("importance", "What matters most?", wording.importance()),
        Answer("linearity", "Is it linear?", _linearity(wording)),
        prediction,
    ]


def answer_texts(result: Result) -> dict[str, str]:
    """The answers as the JSON holds them."""
    return {answer.key: " ".join([answer.text, *answer.details]) for answer in answers(result)}


def detail_sentences(result: Result) -> Iterator[str]:
    """All the sentences on how much. A difference in differences comes before any control."""
    yield from gap_sentences(result)
    yield from size_sentences(result)


def _has_doubtful_tests(summary: Summary) -> bool:
    """Whether copied rows have made the p-values too small."""
    has_tests = summary.std_errors is not None and "clusters" not in summary.statistics
    return has_tests and summary.has_finding("copied_rows")


def _relation(wording: FitWording) -> str:
    """Judged by the F test or, for a fit that has no tests, by the error on held-out rows."""
    summary = wording.summary
    if "r_squared" not in summary.statistics:  # only a model from an earlier release lacks it
        return NOT_KNOWN
    if summary.statistics["r_squared"] is None:
        return wording.without_r_squared()
    if own := wording.own_relation():
        return own
    strength = wording.strength(summary.explained_share or 0.0)
    if lacks_overall_test(summary):
        return f"{strength}. Whether that is more than chance is not known. {FIT_AGAIN}"
    if summary.has_finding("trending"):
        return (
            f"Cannot tell. {strength}, but unrelated series that trend often do as much. "
            "Fit their differences instead, with diff()."
        )
    if all(shape.obstacle == "dynamic_bias" for shape in summary.shapes.values()):
        return f"Cannot tell. {strength}, but the absorbed effects bias the test of its own lag."
    centred_r_squared = summary.metrics["train"].get("centred_r_squared") or 0.0
    if centred_r_squared < 0 and fits_from_zero(wording.result):
        outcome = wording.target.outcome_name
        return (
            f"Cannot tell: with no intercept, the model fits {outcome} worse than its "
            "mean does. Unless the line must pass through zero, fit one with an intercept."
        )
    if summary.std_errors is None or _has_doubtful_tests(summary):
        return _relation_on_held_out_rows(wording, strength)

    p_value = summary.statistics.get("f_p_value")
    if p_value is None:
        return _relation_without_f_test(wording, strength)
    grounds = f"{strength} (F test, {p_phrase(p_value)})."
    return f"Yes. {grounds}" if summary.is_significant(p_value) else _not_shown(summary, grounds)


def _relation_without_f_test(wording: FitWording, strength: str) -> str:
    summary = wording.summary
    if not summary.statistics.get("degrees_of_freedom"):
        return TOO_FEW_ROWS
    if exact := wording.exact_relation():
        return exact
    if all(shape.obstacle == "constant" for shape in summary.shapes.values()):
        return "Cannot tell: no variable varies."
    # One variable's test is enough, if it allows for how many were tried (Bonferroni).
    p_values = [row.p_value for row in summary.variables if row.p_value is not None]
    if summary.is_significant(min(p_values, default=None), among=len(p_values)):
        return f"Yes. {strength}, though these standard errors allow no test of it as a whole."
    return f"Cannot tell. {strength}, but {_no_overall_test(summary)}."


def _no_overall_test(summary: Summary) -> str:
    if summary.has_finding(NO_ERRORS):
        return "it has no standard errors to test that by"
    return "these standard errors allow no test of it as a whole"


def _relation_on_held_out_rows(wording: FitWording, strength: str) -> str:
    summary = wording.summary
    beats_rival = wording.beats_rival()
    if beats_rival is None:
        return f"{strength} on its own rows. No held-out error confirms it."
    if beats_rival:
        return f"Yes. {strength}, and beats {wording.rival} on held-out rows."
    grounds = f"{strength}, but does not clearly beat {wording.rival} on held-out rows."
    penalty = summary.penalty
    if penalty and penalty["strength"] and "chosen_by" not in penalty and not penalty["nonzero"]:
        return "Cannot tell: a penalty of this strength sets every slope to zero."
    if penalty and penalty["positive"]:
        return f"There is no evidence of a positive one, and no other was allowed. {grounds}"
    return _not_shown(summary, grounds)


def _not_shown(summary: Summary, grounds: str) -> str:
    """The model shows no relation, but the checks may have found one that it has no term for."""
    if any(map(summary.has_finding, MISSING_TERMS)):
        return f"Yes, but through a curve or product that the model lacks. {grounds}"
    return f"There is no evidence of one. {grounds}"


def _direction(wording: FitWording) -> str:
    """With a caution if some variables pass their tests while the model as a whole does not."""
    summary = wording.summary
    sentence = " ".join([direction_sentence(wording.result), *wording.direction_caveats()])
    if fits_from_zero(wording.result):
        sentence += " This assumes that there is no intercept."
    if _has_doubtful_tests(summary):
        return f"{sentence} Copied rows overstate the evidence for this."
    p_value = summary.statistics.get("f_p_value")
    is_doubtful = p_value is not None and not summary.is_significant(p_value)
    is_doubtful &= not summary.has_weak_instruments  # then that test is not safe
    if is_doubtful and any(row.direction not in ("none", "unknown") for row in summary.variables):
        tried = counted(len(summary.variables), "variable")
        return f"{sentence} Among {tried}, chance alone could give this."
    return sentence


def _linearity(wording: FitWording) -> str:
    """The term that would help most or, failing that, the curves and products that already do."""
    result = wording.result
    summary = result.summary
    encoding = result.encoding
    if gain := _best_addition(wording, kinds=MISSING_TERMS):
        return f"No. {gain}."
    if wording.is_exact():
        return "The model as written fits exactly."
    if summary.has_finding("trending"):
        return "Cannot tell, since series that wander can seem to curve by chance."
    was_checked = summary.statistics.get("checked_linearity")
    possible_gain = _best_addition(wording, kinds=("possible_term",))
    if needed := _needed_curves_and_products(result):
        text = f"No. The model needs {joined(needed)}, which it has."
        if was_checked and not possible_gain:
            text += " No further curve or product was found to help much."
        return " ".join([text, *wording.curve_caveats()])
    if possible_gain:
        return f"Perhaps not. {possible_gain}, but the evidence is weak."
    if all(variable in encoding.levels for variable in encoding.variables):
        return "That does not arise: with only categories, there is no line that could bend."
    if all(row.estimate is None for row in summary.coefficients) and summary.absorbed:
        return "That does not arise: the effects leave no line that could bend."
    if not was_checked:
        return wording.unchecked_linearity()
    if all(map(encoding.is_plain, encoding.variables)) and not encoding.target.steps:
        return "As far as can be seen: no curved term or product would lower the error much."
    return "No curve or product beyond the terms as written was found to help much."


def _best_addition(wording: FitWording, kinds: tuple[str, ...]) -> str | None:
    """What the best of the terms that findings of these kinds suggest would gain."""
    suggestions = [finding for finding in wording.summary.findings if finding.kind in kinds]
    best = max(suggestions, key=lambda finding: finding.evidence["gain"], default=None)
    if best is None or best.suggested_term is None:
        return None
    change = f"Adding {best.suggested_term}"
    if best.replaced_term:
        change = f"Using {best.suggested_term} in place of {best.replaced_term}"
    return f"{change} would {wording.gain(best)}"


def _needed_curves_and_products(result: Result) -> list[str]:
    """Those that pass their tests beside their own plain columns, allowing for how many there are.

    Without the plain column, the test of log(x) or x^2 shows a relation, and not that it curves.
    """
    terms = result.encoding.terms
    p_values = {
        row.term: row.p_value
        for term, row in zip(terms, result.summary.terms, strict=False)
        if row.p_value is not None and _has_lower_terms(term, terms)
    }
    is_significant = result.summary.is_significant
    needed = [name for name in p_values if is_significant(p_values[name], among=len(p_values))]
    curved = [name for shape in result.summary.shapes.values() for name in shape.curved_terms]
    return list(dict.fromkeys([*curved, *needed]))


def _has_lower_terms(term: Term, terms: tuple[Term, ...]) -> bool:
    """Whether it is a product or a curve, and the model also has its plain parts."""
    if len(term) > 1:
        return all((factor,) in terms for factor in term)
    return bool(term[0].steps) and (Factor(term[0].column),) in terms


def _prediction(wording: FitWording) -> str:
    summary = wording.summary
    name = next((name for name in HELD_OUT if name in summary.metrics), None)
    if name is None:
        if summary.has_finding("unscored"):
            return "Not known, since no held-out row has levels whose effects are known."
        return "Not known, since no rows were held out."
    metrics = summary.metrics[name]
    digits = 2 if summary.has_finding("withheld") else 4  # that model's scores are rounded
    text = wording.held_out_error(name, digits)
    coverage = metrics.get("coverage")
    if coverage is not None:
        is_conformal = summary.statistics.get("interval_kind") == "conformal"
        kind = "conformal" if is_conformal else "classical"
        text += f" Its 95% intervals ({kind}) cover {coverage:.0%} of held-out rows."
    return " ".join([text, *wording.prediction_caveats()])
