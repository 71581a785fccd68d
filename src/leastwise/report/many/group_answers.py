"""Whether the groups differ, and which stand out, in words."""

from leastwise.design.model_matrix import INTERCEPT
from leastwise.fits_result import FitsResult
from leastwise.fitting.many.summary.records import FitsSummary, GroupTest
from leastwise.report.document import Element, Paragraph
from leastwise.report.many.tables import amount, group_name
from leastwise.report.quantities import percent
from leastwise.support.wording import counted, joined, p_phrase

DIFFER = "Do the groups differ?"
STAND_OUT = "Which stand out?"
IF_EVENLY_NOISY = ", if the noise is even within each group"  # else classical errors mislead
CHOSEN_ERRORS = {
    "classical": "They use classical errors, since the residuals show no need for HC3.",
    "hc3": "They use HC3 errors, since the noise is uneven within groups.",
}
INDEPENDENT = "They take a group's rows to be independent."
PERSISTS = "Noise persists from row to row, so some errors and intervals are too small."
MOST_DETAILS = 5  # terms, under each question
MOST_NAMED = 3  # groups, in a sentence

Tests = dict[str, GroupTest]  # by the name of what is tested


def answers(result: FitsResult, summary: FitsSummary) -> list[Element]:
    if summary.groups == 1:
        return []
    tests = {_subject(result, term.term): term.test for term in summary.terms if term.test}
    if not tests:
        return [Paragraph(f"Not tested. {_why_untested(result, summary)}", lead=DIFFER)]
    is_unchecked = result.std_error_kind == "classical" and summary.noise is None
    proviso = IF_EVENLY_NOISY if is_unchecked else ""
    persistent_terms = summary.noise.persistent if summary.noise else ()
    persistent = [_subject(result, term) for term in persistent_terms]
    return [*_whether_they_differ(tests, proviso, persistent), *_which_stand_out(tests)]


def assumptions(result: FitsResult, summary: FitsSummary) -> list[str]:
    """What the tests rest on, if any were made."""
    if not any(term.test for term in summary.terms):
        return []
    sentences = ["The tests allow for the number of groups and terms, and for each group's noise."]
    if summary.noise:
        sentences.append(CHOSEN_ERRORS[summary.noise.std_errors])
        sentences.append(PERSISTS if summary.noise.persistent else INDEPENDENT)
    elif result.std_error_kind == "classical":
        sentences.append(
            "They take a group's rows to be independent and equally noisy; "
            "--std-errors hc3 allows for uneven noise."
        )
    else:
        sentences.append(INDEPENDENT)
    if "redundant" in summary.shortfalls:
        sentences.append("Where a term is collinear, the group's other terms take up its effect.")
    return sentences


def _subject(result: FitsResult, term: str) -> str:
    if term == INTERCEPT:
        return f"the mean of {result.design.encoding.target.spoken_name}"
    return f"the coefficient of {term}"


def _why_untested(result: FitsResult, summary: FitsSummary) -> str:
    if summary.untested == "penalty":
        return "Ridge leaves no standard errors, so a real difference cannot be told from noise."
    if summary.untested == "small_errors":
        return (
            f"{str(result.std_error_kind).upper()} errors tend to be too small, which would make "
            "like groups seem to differ. Use --std-errors hc3."
        )
    return "That needs two groups with enough rows, and some noise, to give a slope an error."


def _whether_they_differ(tests: Tests, proviso: str, persistent: list[str]) -> list[Element]:
    differing = [subject for subject, test in tests.items() if test.verdict == "yes"]
    if differing:
        several = f"{len(differing)} of the {len(tests)} coefficients tested"
        if len(differing) == len(tests):
            several = "every coefficient tested"
        verdict = f"Yes, in {differing[0] if len(differing) == 1 else several}{proviso}."
    elif any(test.verdict == "unclear" for test in tests.values()):
        verdict = "Cannot tell."
    else:
        subject = next(iter(tests)) if len(tests) == 1 else "any slope"
        verdict = f"There is no evidence that they do, in {subject}."
    strongest = sorted(tests, key=lambda name: (tests[name].verdict != "yes", tests[name].p_value))
    details = [
        _scatter_sentence(subject, tests[subject], persists=subject in persistent)
        for subject in strongest[:MOST_DETAILS]
    ]
    if len(tests) > MOST_DETAILS:
        details.append(
            f"--json has the tests of {counted(len(tests) - MOST_DETAILS, 'more term')}."
        )
    return [Paragraph(verdict, lead=DIFFER), *(Paragraph(text, "detail") for text in details)]


def _scatter_sentence(subject: str, test: GroupTest, *, persists: bool) -> str:
    start = f"Over {counted(test.groups, 'group')}, {subject}"
    p_value = p_phrase(test.p_value)
    if test.real_std_deviation is not None and test.real_share is not None:
        return (
            f"{start} varies more than noise explains ({p_value}). Without the noise its standard "
            f"deviation is about {amount(test.real_std_deviation, 2)}. Real differences make "
            f"up {percent(test.real_share)} of the variance of a typical group's estimate."
        )
    if test.verdict == "yes":
        return f"{start} clearly differs in {test.standing_out:,}, but not across the board."
    if test.verdict == "unclear" and persists:
        return (
            f"{start} varies more than its errors predict, but they are too small: within a "
            "group, each row's noise is like that of the row before, as in a time series."
        )
    if test.verdict == "unclear":
        return (
            f"{start} varies more than its errors predict, but inexact errors or a few wild rows "
            "could do that."
        )
    return f"{start} varies no more than noise could explain ({p_value})."


def _which_stand_out(tests: Tests) -> list[Element]:
    """Where most groups differ from the median, none is the odd one."""
    differing = [test for test in tests.values() if test.verdict == "yes" and test.groups > 2]
    if not differing:
        return []
    details = [
        Paragraph(_outstanding_sentence(subject, test), "detail")
        for subject, test in tests.items()
        if 0 < test.standing_out <= test.groups / 2
    ]
    if details:
        answer = "These differ from the median, even allowing for the number of groups."
    elif any(test.standing_out for test in differing):
        answer = "None in particular: most of them differ from the median."
    else:
        answer = "No one group clearly does, after allowing for their number."
    return [Paragraph(answer, lead=STAND_OUT), *details[:MOST_DETAILS]]


def _outstanding_sentence(subject: str, test: GroupTest) -> str:
    furthest = test.furthest[:MOST_NAMED]
    names = joined(f"{group_name(one.group)} ({amount(one.estimate)})" for one in furthest)
    start = f"In {subject}, whose median is {amount(test.median)}:"
    if test.standing_out > len(furthest):
        return f"{start} {test.standing_out:,} groups, of which the furthest are {names}."
    return f"{start} {names}."
