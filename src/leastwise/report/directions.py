"""In which direction does each variable go with the target?"""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.design.terms import key_name
from leastwise.findings import MISSING_TERMS
from leastwise.postfit.fitted_statistic import measure_of
from leastwise.report.earlier_release import FIT_AGAIN, lacks_direction
from leastwise.report.losses import modelled_target, rising_with_fit
from leastwise.results import Result, Summary, VariableRow
from leastwise.support.wording import joined

OBSTACLES = {
    "constant": ("does not vary", "do not vary"),
    "absorbed": (
        "is absorbed by the effects, so its own direction cannot be told",
        "are absorbed by the effects, so their own directions cannot be told",
    ),
    "no_average": (
        "matters, but the data do not give its effect in every row, so it has no average",
        "matter, but the data do not give their effects in every row, so they have no average",
    ),
    "untested": ("cannot be tested", "cannot be tested"),
    "trending": ("cannot be tested, as the series trend", "cannot be tested, as the series trend"),
    "dynamic_bias": (
        "has a slope that the absorbed effects bias, so no size or interval is claimed for it",
        "have slopes that the absorbed effects bias, so no sizes or intervals are claimed for them",
    ),
    "weak_instruments": (
        "cannot be given a direction, as the instruments are too weak",
        "cannot be given directions, as the instruments are too weak",
    ),
    "borrowed_evidence": (
        "passes its test only because a product lacks its lower terms",
        "pass their tests only because a product lacks its lower terms",
    ),
    "test_not_saved": ("cannot be judged from the file", "cannot be judged from the file"),
    "direction_not_saved": (
        "matters, in a direction that was not saved",
        "matter, in directions that were not saved",
    ),
}
MOST_TIES_NAMED = 2  # inseparable variables that get a clause of their own
SHARE_DECIMALS = 12  # to which shares are compared, so that rounding cannot order equals
WEAK_EVIDENCE = 2  # a p-value within this many times the level is not called "no evidence"


def ranked(result: Result) -> list[VariableRow]:
    """The variables by share of R² or, where there are none, by the next best measure."""
    summary = result.summary

    def weight(row: VariableRow) -> float:
        for measure in (row.share, row.unique_share):
            if measure is not None:
                return round(measure, SHARE_DECIMALS)
        return summary.shapes[row.variable].size or 0.0

    return sorted(summary.variables, key=lambda row: (-weight(row), row.variable))


def direction_sentence(result: Result) -> str:
    """One sentence on which way every variable goes."""
    rows = ranked(result)
    claims = [*_claims(result, rows), *_obstacles(result, rows)]
    sentence = "; ".join(claims) + "."
    if lacks_direction(result.summary):
        sentence += f" {FIT_AGAIN}"
    is_claimed = any(row.direction != "unknown" for row in rows)
    if result.design.absorbed and is_claimed:
        valid = ", if the instruments are valid" if result.design.endogenous else ""
        others = ", and with the other variables held equal" if len(rows) > 1 else ""
        return f"{within_the_same(result.design)}{others}{valid}, {sentence}"
    if result.design.endogenous and is_claimed:
        others = " and the other variables are held equal" if len(rows) > 1 else ""
        return f"If the instruments are valid{others}, {sentence}"
    if len(rows) > 1 and is_claimed:
        return f"With the other variables held equal, {sentence}"
    # A column's name keeps its case, even where it opens the sentence.
    own_words = ["the model ", "the predicted "]
    if result.summary.loss:
        own_words.append(modelled_target(result))
    return f"T{sentence[1:]}" if sentence.startswith(tuple(own_words)) else sentence


def absorbed_names(design: Design) -> str:
    return joined(map(key_name, design.absorbed))


def within_the_same(design: Design) -> str:
    """Such as "Within the same firm and year"."""
    return f"Within the same {absorbed_names(design)}"


def _claims(result: Result, rows: list[VariableRow]) -> Iterator[str]:
    """With no tests to go by, the claims can speak only of the model, and not of the evidence."""
    was_tested = result.summary.std_errors is not None
    loss = result.summary.loss
    target = rising_with_fit(result.encoding.target)
    if loss:
        target = measure_of(loss, target)
    article = "a " if loss else ""
    instrumented = _instrumented_variables(result.design)

    def having(direction: str) -> list[VariableRow]:
        return [row for row in rows if row.direction == direction]

    for direction in ("higher", "lower"):
        causes = [_with_level(row) for row in having(direction) if row.variable in instrumented]
        if causes:
            yield f"{_with_verb(causes, 'leads', 'lead')} to {direction} {target}"
        names = [_with_level(row) for row in having(direction) if row.variable not in instrumented]
        if names and was_tested:
            yield f"{_with_verb(names, 'is', 'are')} associated with {article}{direction} {target}"
        elif names:
            yield f"the model predicts {article}{direction} {target} with {joined(names)}"
    if mixed := [row.variable for row in having("mixed")]:
        subject = _with_verb(mixed, "goes", "go")
        lower = "a lower one" if loss else "lower"
        yield f"{subject} with {article}higher {target} in some rows and {lower} in others"
    if varying := [row.variable for row in having("varies")]:
        subject = modelled_target(result) if was_tested else f"the predicted {target}"
        yield f"{subject} varies with {joined(varying)}"
    if was_tested:
        yield from _not_found(result, having("none"), instrumented)
    elif absent := [row.variable for row in having("none")]:
        yield f"{_with_verb(absent, 'is', 'are')} set to zero"


def _instrumented_variables(design: Design) -> set[str]:
    """Those whose every term is endogenous. Their slopes are effects, and not associations."""
    encoding = design.encoding
    endogenous = {encoding.terms.index(term) for term in design.endogenous}
    return {name for name, terms in encoding.variables.items() if endogenous.issuperset(terms)}


def _not_found(result: Result, rows: list[VariableRow], instrumented: set[str]) -> Iterator[str]:
    """What is shown by the variables that fail their tests."""
    summary = result.summary
    in_missing_terms = in_suggested_terms(summary)
    # A variable that leaves one quantile where it is may still move the others.
    of_one_quantile = summary.loss and "quantile" in summary.loss
    association = "an association"
    if of_one_quantile:
        association += f" with {modelled_target(result)}"
    by_verdict: dict[str, list[str]] = {}
    told: set[str] = set()
    for row in rows:
        if others := summary.shapes[row.variable].tied_to:
            if row.variable not in told:
                tied = joined([row.variable, *others])
                yield f"{tied} matter together, but are too closely related to be told apart"
            told.update(others)
            continue
        link = "an effect" if row.variable in instrumented else association
        if row.variable in in_missing_terms:
            verdict = "an association through a term that the model lacks"
        elif row.p_value and summary.is_significant(row.p_value / WEAK_EVIDENCE):
            verdict = f"only weak evidence of {link}"
        else:
            verdict = f"no evidence of {link}"
        by_verdict.setdefault(verdict, []).append(row.variable)
    for verdict, names in by_verdict.items():
        yield f"{_with_verb(names, 'shows', 'show')} {verdict}"


def in_suggested_terms(summary: Summary) -> set[str]:
    """The variables in curves and products that the checks found to be missing."""
    missing = [finding for finding in summary.findings if finding.kind in MISSING_TERMS]
    return {variable for finding in missing for variable in finding.terms}


def _obstacles(result: Result, rows: list[VariableRow]) -> Iterator[str]:
    """Why some directions are unknown."""
    shapes = result.summary.shapes
    by_obstacle: dict[str, list[str]] = {}
    for row in rows:
        if row.direction == "unknown":
            obstacle = shapes[row.variable].obstacle or "untested"
            by_obstacle.setdefault(obstacle, []).append(row.variable)
    tied = by_obstacle.pop("inseparable", [])
    is_one_set = all({name, *shapes[name].tied_to} == set(tied) for name in tied)
    if len(tied) > 1 and is_one_set:
        yield f"{joined(tied)} cannot be separated from one another"
    elif len(tied) > MOST_TIES_NAMED:
        yield f"{joined(tied)} cannot be separated from other variables"
    else:
        for name in tied:
            others = joined(shapes[name].tied_to) or "the other terms"
            yield f"{name} cannot be separated from {others}"
    for kind, names in by_obstacle.items():
        yield _with_verb(names, *OBSTACLES[kind])


def _with_level(row: VariableRow) -> str:
    return row.variable if row.level is None else f"{row.variable} = {row.level}"


def _with_verb(names: list[str], singular: str, plural: str) -> str:
    return f"{joined(names)} {singular if len(names) == 1 else plural}"
