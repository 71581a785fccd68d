"""What is said of an instrumented fit: its answers, its first stage and its tests."""

from collections.abc import Iterator

from leastwise.design.model_matrix import Design
from leastwise.design.terms import term_name
from leastwise.diagnostics.instruments import written_set
from leastwise.figures import FirstStage
from leastwise.findings import OVERIDENTIFICATION
from leastwise.report.directions import ranked
from leastwise.report.document import Element, Grid, footnote
from leastwise.report.importance import MOST_LISTED, MOST_NAMED
from leastwise.results import Result, Summary
from leastwise.support.wording import figure, joined, p_figure, p_phrase, t_figure

UNCHECKED_LINEARITY = (
    "That was not checked: the noise is related to an endogenous term by design, so a curve in "
    "the residuals would be no evidence."
)
PREDICTION_CAVEAT = (
    "Instruments aim at an effect, so least squares usually predicts better, and that is no fault."
)
NO_SHARES = "Shares of R² have no meaning with instruments."


def endogenous_names(design: Design) -> str:
    return joined(map(term_name, design.endogenous))


def instrumented_sentence(design: Design) -> str:
    verb = "is" if len(design.endogenous) == 1 else "are"
    return f"{endogenous_names(design)} {verb} instrumented by {joined(design.instruments)}."


def own_captions(design: Design) -> dict[str, str]:
    """For the charts that would otherwise be read as those of least squares are."""
    if not design.endogenous:
        return {}
    return {
        "predicted": "With instruments, the rows need not follow the line.",
        "residuals": "The noise is related to an endogenous term, so a trend is no fault.",
    }


def relation_sentence(result: Result) -> str:
    """By a test of all the terms or, failing that, of each variable (Bonferroni)."""
    summary = result.summary
    if not summary.statistics.get("degrees_of_freedom"):
        return "Cannot tell: with no more rows than coefficients, any target would fit exactly."
    if summary.statistics.get("residual_std_error") == 0:
        return f"Yes, an exact one: the model gives {result.encoding.target.name()} with no error."
    if summary.has_finding("trending"):
        return "Cannot tell, since series that trend often seem related. Fit their differences."
    if summary.has_finding(OVERIDENTIFICATION):
        return "Cannot tell: that takes valid instruments, and these disagree with one another."
    p_value = summary.statistics.get("f_p_value")
    if p_value is not None and not summary.has_weak_instruments:
        grounds = f"(Wald test of all the terms, {p_phrase(p_value)})"
        if summary.is_significant(p_value):
            return f"Yes, if the instruments are valid {grounds}."
        return f"There is no evidence of one {grounds}."
    tested = [row for row in summary.variables if row.p_value is not None]
    found = [row.variable for row in tested if summary.is_significant(row.p_value, len(tested))]
    if not summary.has_weak_instruments:
        opening = "Yes, if the instruments are valid, though" if found else "Cannot tell:"
        return f"{opening} these standard errors allow no test of the model as a whole."
    if found:
        return f"Yes, with {joined(found)}, if the instruments are valid, weak as they are."
    return "Cannot tell: the instruments are too weak."


def direction_caveats(result: Result) -> Iterator[str]:
    """What the directions rest on."""
    summary = result.summary
    target = result.encoding.target.outcome_name
    are_claimed = any(row.direction != "unknown" for row in summary.variables)
    if are_claimed and summary.has_weak_instruments:
        yield "This allows for weak instruments, by the Anderson-Rubin test and interval."
    if are_claimed:
        yield (
            f"Valid means related to {target} only through "
            f"{endogenous_names(result.design)}, which the data cannot show."
        )
    if summary.has_finding(OVERIDENTIFICATION):
        yield "These disagree with one another, so do not rely on any direction."


def size_ranking(result: Result) -> str:
    """In place of shares: the variables that pass their tests, by the size of their effects."""
    summary = result.summary
    rows = ranked(result)
    if len(rows) == 1:
        return f"{rows[0].variable} is the only variable."
    if summary.has_weak_instruments:
        return f"Cannot tell: the instruments are too weak to rank the effects. {NO_SHARES}"
    sizes = {row.variable: summary.shapes[row.variable].size or 0.0 for row in rows}
    found = [row.variable for row in rows if row.direction not in ("none", "unknown")]
    named = [name for name in found if sizes[name]][:MOST_NAMED]
    if not named:
        return f"No variable can be said to matter most. {NO_SHARES}"
    first, *others = (f"{name} ({figure(sizes[name], 3)})" for name in named)
    order = f"{first}, then {joined(others)}" if others else first
    sentences = [
        f"{order}, by the standard deviation of what each adds to {result.encoding.target.name()}, "
        "if the instruments are valid."
    ]
    unranked = [
        row.variable
        for row in rows
        if summary.shapes[row.variable].obstacle not in ("constant", "absorbed")
        and row.variable not in named
        and (row.direction in ("none", "unknown") or not sizes[row.variable])
        and not 0 < _largest_size(result, row.variable) < sizes[named[0]]
    ]
    if unranked:
        sentences.append(f"{joined(unranked, MOST_LISTED)} may matter more.")
    return " ".join([*sentences, NO_SHARES])


def _largest_size(result: Result, variable: str) -> float:
    """The size at the far end of the effect's interval, if it has one. Zero if it is unknown."""
    row = next(row for row in result.summary.variables if row.variable == variable)
    size = result.summary.shapes[variable].size or 0.0
    if not row.effect or row.effect_low is None or row.effect_high is None:
        return size
    return size * max(abs(row.effect_low), abs(row.effect_high)) / abs(row.effect)


def instrument_table(result: Result) -> list[Element]:
    """Each first stage and each test, with what a small p would show. Empty without instruments."""
    summary = result.summary
    if not summary.first_stage:
        return []
    rows = [row for stage in summary.first_stage for row in _stage_rows(stage, summary)]
    tests = summary.instrument_tests
    kinds = {
        "Overidentification": tests.get("overidentification"),
        "Endogeneity": tests.get("endogeneity"),
        "No effect": tests.get("anderson_rubin"),
    }
    for kind, test in kinds.items():
        if test:
            figures = [t_figure(test["statistic"]), p_figure(test["p_value"])]
            rows.append([f"{kind} ({test['name']})", str(test["degrees_of_freedom"]), *figures])
    grid = Grid(header=["Instruments", "df", "Statistic", "p"], rows=rows)
    return [grid, *footnote(_table_notes(summary))]


def _stage_rows(stage: FirstStage, summary: Summary) -> Iterator[list[str]]:
    freedom = stage["degrees_of_freedom"]
    figures = [t_figure(stage["f_value"]), p_figure(stage["p_value"])]
    yield [f"First-stage F: {stage['term']}", str(freedom), *figures]
    if "conditional_f_value" in stage:
        freedom -= len(summary.first_stage) - 1
        p_value = stage.get("conditional_p_value")
        figures = [t_figure(stage["conditional_f_value"]), p_figure(p_value)]
        yield [f"Conditional F: {stage['term']}", str(freedom), *figures]


def _table_notes(summary: Summary) -> Iterator[str]:
    tests = summary.instrument_tests
    if "overidentification" in tests:
        yield "A small p for overidentification shows that the instruments disagree."
    elif tests:
        yield "With no instrument to spare, overidentification cannot be tested."
    if "endogeneity" in tests:
        yield "A small p for endogeneity shows that least squares would differ by more than chance."
    if "confidence_set" in tests:
        yield (
            f"The {100 * summary.confidence:g}% Anderson-Rubin set for "
            f"{summary.first_stage[0]['term']} {written_set(tests['confidence_set'])}."
        )
