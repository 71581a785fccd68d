"""The analyst's questions, answered in plain sentences.

They speak of variables and not of coefficients, and of cause only where there are instruments.
"""

from itertools import chain, islice
from typing import NamedTuple

from leastwise.design.terms import Factor, Term
from leastwise.figures import HELD_OUT_SETS, Metrics
from leastwise.findings import MISSING_TERMS, NO_ERRORS
from leastwise.report import instruments, losses, within
from leastwise.report.directions import direction_sentence, size_sentences
from leastwise.report.earlier_release import FIT_AGAIN, NOT_KNOWN, lacks_overall_test
from leastwise.report.gaps import gap_sentences
from leastwise.report.importance import importance_sentence
from leastwise.report.quantities import percent
from leastwise.results import Result, Summary
from leastwise.support.wording import counted, figure, joined, p_phrase

MOST_DETAILS = 10  # the table of variables has the rest

# The sets of held-out rows, the one to quote first.
HELD_OUT = {
    "test": "On the test rows",
    "cv": "Under cross-validation",
    "validation": "On the validation rows",
}


class Answer(NamedTuple):
    key: str  # in the JSON
    question: str
    text: str
    details: tuple[str, ...] = ()  # how much, for each variable


def answers(result: Result) -> list[Answer]:
    """Each question that this model can answer, in the order in which they are read."""
    prediction = Answer("prediction", "How well will it predict?", _prediction(result))
    if not result.summary.variables:
        if result.design.absorbed:
            question = "How much do the effects explain?"
            return [Answer("relation", question, within.effects_alone(result)), prediction]
        return [prediction]
    details = tuple(islice(chain(gap_sentences(result), size_sentences(result)), MOST_DETAILS))
    return [
        Answer("relation", "Is there a relation?", _relation(result)),
        Answer("direction", "In which direction?", _direction(result), details=details),
        Answer("importance", "What matters most?", _importance(result)),
        Answer("linearity", "Is it linear?", _linearity(result)),
        prediction,
    ]


def answer_texts(result: Result) -> dict[str, str]:
    """The answers as the JSON holds them."""
    return {answer.key: " ".join([answer.text, *answer.details]) for answer in answers(result)}


def _has_doubtful_tests(summary: Summary) -> bool:
    """Whether copied rows have made the p-values too small."""
    has_tests = summary.std_errors is not None and "clusters" not in summary.statistics
    return has_tests and summary.has_finding("copied_rows")


def _is_exact(summary: Summary) -> bool:
    if summary.loss:
        return summary.has_finding("identity")
    return summary.statistics.get("residual_std_error") == 0


def _relation(result: Result) -> str:
    """Judged by the F test or, for a fit that has no tests, by the error on held-out rows."""
    summary = result.summary
    statistics = summary.statistics
    target = result.encoding.target
    if "r_squared" not in statistics:  # only a model from an earlier release lacks it
        return NOT_KNOWN
    r_squared = statistics["r_squared"]
    if r_squared is None and summary.loss and summary.metrics["train"]["baseline_rmse"]:
        return f"None shows: most rows have the same {target.outcome_name}, and the fit is flat."
    if r_squared is None:
        return f"There is nothing to explain: {target.outcome_name} does not vary."
    if result.design.endogenous:
        return instruments.relation_sentence(result)
    about = " about zero, since it has no intercept" if losses.fits_from_zero(result) else ""
    strength = (
        f"The model accounts for {percent(max(0.0, r_squared))} of the variation in "
        f"{target.name()}{about}"
    )
    if summary.loss:
        strength = losses.strength(result, max(0.0, r_squared))
    if result.design.absorbed:
        if summary.explained_share is None:
            return f"There is nothing left to explain: the effects give {target.name()} exactly."
        if all(row.estimate is None for row in summary.coefficients):
            return "Cannot tell: the effects absorb every variable."
        strength = within.strength_within(result, summary.explained_share)
    if lacks_overall_test(summary):
        return f"{strength}. Whether that is more than chance is not known. {FIT_AGAIN}"
    if summary.has_finding("trending"):
        return (
            f"Cannot tell. {strength}, but unrelated series that trend often do as much. "
            "Fit their differences instead, with diff()."
        )
    if all(shape.obstacle == "dynamic_bias" for shape in summary.shapes.values()):
        return f"Cannot tell. {strength}, but the absorbed effects bias the test of its own lag."
    if (summary.metrics["train"].get("centred_r_squared") or 0.0) < 0 and about:
        return (
            f"Cannot tell: with no intercept, the model fits {target.outcome_name} worse than its "
            "mean does. Unless the line must pass through zero, fit one with an intercept."
        )
    if summary.std_errors is None or _has_doubtful_tests(summary):
        return _relation_on_held_out_rows(summary, strength)

    p_value = statistics.get("f_p_value")
    if p_value is not None:
        grounds = f"{strength} (F test, {p_phrase(p_value)})."
        return (
            f"Yes. {grounds}" if summary.is_significant(p_value) else _not_shown(summary, grounds)
        )
    if not statistics.get("degrees_of_freedom"):
        return "Cannot tell: with no more rows than coefficients, any target would fit exactly."
    if _is_exact(summary):
        return f"Yes, an exact one: the model gives {target.name()} with no error."
    if losses.fits_most_rows_exactly(result):
        return f"Yes: the model gives {target.name()} with no error in most of the rows."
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


def _relation_on_held_out_rows(summary: Summary, strength: str) -> str:
    baseline = "the effects alone" if summary.absorbed else "the mean"
    beats_mean = summary.statistics.get("beats_effects" if summary.absorbed else "beats_mean")
    if summary.loss:
        baseline = "a constant"
        beats_mean = summary.statistics.get("beats_constant")
    if beats_mean is None:
        return f"{strength} on its own rows. No held-out error confirms it."
    if beats_mean:
        return f"Yes. {strength}, and beats {baseline} on held-out rows."
    grounds = f"{strength}, but does not clearly beat {baseline} on held-out rows."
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


def _direction(result: Result) -> str:
    """With a caution if some variables pass their tests while the model as a whole does not."""
    summary = result.summary
    sentence = direction_sentence(result)
    if result.design.endogenous:
        sentence = " ".join([sentence, *instruments.direction_caveats(result)])
    if losses.fits_from_zero(result):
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


def _importance(result: Result) -> str:
    if result.design.endogenous:
        return instruments.size_ranking(result)
    return importance_sentence(result)


def _linearity(result: Result) -> str:
    """The term that would help most or, failing that, the curves and products that already do."""
    summary = result.summary
    encoding = result.encoding
    if gain := _best_addition(result, kinds=MISSING_TERMS):
        return f"No. {gain}."
    if _is_exact(summary):
        return "The model as written fits exactly."
    if summary.has_finding("trending"):
        return "Cannot tell, since series that wander can seem to curve by chance."
    was_checked = summary.statistics.get("checked_linearity")
    possible_gain = _best_addition(result, kinds=("possible_term",))
    if needed := _needed_curves_and_products(result):
        text = f"No. The model needs {joined(needed)}, which it has."
        if was_checked and not possible_gain:
            text += " No further curve or product was found to help much."
        if result.design.endogenous:
            text += " With instruments, no other curve or product is checked."
        return text
    if possible_gain:
        return f"Perhaps not. {possible_gain}, but the evidence is weak."
    if all(variable in encoding.levels for variable in encoding.variables):
        return "That does not arise: with only categories, there is no line that could bend."
    if all(row.estimate is None for row in summary.coefficients) and summary.absorbed:
        return "That does not arise: the effects leave no line that could bend."
    if not was_checked:
        if result.design.endogenous:
            return instruments.UNCHECKED_LINEARITY
        if summary.loss and summary.has_finding("influential"):
            return "Cannot tell while rows that are far out in their features decide the fit."
        return "That was not checked."
    if all(map(encoding.is_plain, encoding.variables)) and not encoding.target.steps:
        return "As far as can be seen: no curved term or product would lower the error much."
    return "No curve or product beyond the terms as written was found to help much."


def _best_addition(result: Result, kinds: tuple[str, ...]) -> str | None:
    """What the best of the terms that findings of these kinds suggest would gain."""
    suggestions = [finding for finding in result.summary.findings if finding.kind in kinds]
    best = max(suggestions, key=lambda finding: finding.evidence["gain"], default=None)
    if best is None or best.suggested_term is None:
        return None
    target = result.encoding.target
    change = f"Adding {best.suggested_term}"
    if best.replaced_term:
        change = f"Using {best.suggested_term} in place of {best.replaced_term}"
    if result.summary.loss:  # the gain is in the scores, and no error of the fit's
        return f"{change} would fit {losses.modelled_target(result)} better"
    scale = f" of {target.name()}" if target.is_transformed else ""
    aside = ", outliers aside" if "rows_set_aside" in best.evidence else ""
    gain = best.evidence["gain"]
    return f"{change} would lower the held-out error{scale} by {gain:.0%}{aside}"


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


def _prediction(result: Result) -> str:
    summary = result.summary
    name = next((name for name in HELD_OUT if name in summary.metrics), None)
    if name is None:
        if summary.has_finding("unscored"):
            return "Not known, since no held-out row has levels whose effects are known."
        return "Not known, since no rows were held out."
    metrics = summary.metrics[name]
    digits = 2 if summary.has_finding("withheld") else 4  # that model's scores are rounded
    if summary.loss:
        text = losses.held_out_sentences(result, metrics, HELD_OUT[name], digits)
    else:
        text = _held_out_rmse(result, name, digits)
    coverage = metrics.get("coverage")
    if coverage is not None:
        is_conformal = summary.statistics.get("interval_kind") == "conformal"
        kind = "conformal" if is_conformal else "classical"
        text += f" Its 95% intervals ({kind}) cover {coverage:.0%} of held-out rows."
    if result.design.endogenous:
        text += f" {instruments.PREDICTION_CAVEAT}"
    return text


def _held_out_rmse(result: Result, name: str, digits: int) -> str:
    summary = result.summary
    metrics = summary.metrics[name]
    target = result.encoding.target
    units = f" in the units of {target.outcome_name}" if target.steps else ""
    baselines = f"{figure(metrics['baseline_rmse'], digits)} for predicting the mean."
    if result.design.absorbed:
        baselines = within.against_baselines(result, metrics, digits)
    rmse = figure(metrics["rmse"], digits)
    text = f"{HELD_OUT[name]} its RMSE is {rmse}{units}, against {baselines}"
    r_squared = summary.statistics.get("held_out_r_squared")
    if target.is_transformed and summary.statistics.get("beats_mean") and _loses_to_mean(metrics):
        judged = next(name for name in HELD_OUT_SETS if name in summary.metrics)
        text += (
            f" {HELD_OUT[judged]} it does beat the mean on the scale of {target.name()}, with an "
            f"R² of {figure(r_squared, 2)}."
        )
    return text


def _loses_to_mean(metrics: Metrics) -> bool:
    rmse = metrics["rmse"]
    return rmse is None or rmse >= (metrics["baseline_rmse"] or 0)
