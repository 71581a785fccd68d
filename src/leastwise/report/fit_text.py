"""A fit as a document: brief or in full for the terminal, and as a page."""

import math
from collections.abc import Iterable, Iterator, Sequence

from leastwise.design.model_matrix import Design
from leastwise.figures import SET_ASIDE
from leastwise.findings import Finding
from leastwise.report import folding
from leastwise.report.answers import answers, detail_sentences
from leastwise.report.document import (
    WIDEST_PROSE,
    Charts,
    Element,
    Fold,
    Grid,
    Paragraph,
    footnote,
    remarks,
)
from leastwise.report.effect_tables import effect_tables
from leastwise.report.fit_tables import (
    coefficient_table,
    error_table,
    method_notes,
    statistics_line,
    term_table,
)
from leastwise.report.hypothesis_table import hypothesis_table
from leastwise.report.instruments import instrument_table
from leastwise.report.kinds import wording_of
from leastwise.report.method import method_sentences
from leastwise.report.variable_table import variable_table
from leastwise.results import CoefficientRow, Result, Summary
from leastwise.support.wording import counted, joined

BRIEF_LINES = 64  # what a long model's summary aims at, with its notes: a tall screen
FRAME_LINES = 14  # of those, about what blank lines, headers, footnotes and the errors take
SHORT_MODEL_DETAILS = 5  # sentences on how much; the tables have the other amounts
LONG_MODEL_DETAILS = 3
MOST_RELATIONS = 2  # more warnings of redundant terms are put as one
LONGEST_FORMULA = 2 * WIDEST_PROSE  # characters
CUT_FORMULA = 80  # so that a longer one takes one line, with its count of terms
ROW_CHARTS = ("predicted", "residuals", "qq", "leverage", "feature", "partial_residuals")


def summary_text(result: Result, *, with_notes: bool, full: bool) -> list[Element]:
    """What the terminal and a notebook show."""
    elements = _in_full(result) if full else _in_brief(result)
    if with_notes:
        elements += remarks(result.summary.findings, "note")
    return elements


def _in_full(result: Result) -> list[Element]:
    summary = result.summary
    return [
        Paragraph(result.design.formula, "title"),
        *map(Paragraph, method_sentences(result)),
        *_answer_paragraphs(result, details=list(detail_sentences(result))),
        *remarks(summary.findings, "warning"),
        *variable_table(result, folding.in_reading_order(result)),
        *term_table(summary),
        *coefficient_table(result, summary.coefficients),
        *instrument_table(result),
        *hypothesis_table(summary),
        *effect_tables(result, full=True),
        *_down_weighted(result, full=True),
        *error_table(result),
        *statistics_line(result),
    ]


def _in_brief(result: Result) -> list[Element]:
    """The answers and warnings, and as much of the tables as there is then room for."""
    summary = result.summary
    details = list(detail_sentences(result))
    is_short = len(summary.variables) <= folding.SHORT_TABLE
    shown_details = details[: SHORT_MODEL_DETAILS if is_short else LONG_MODEL_DETAILS]
    opening: list[Element] = [
        Paragraph(short_formula(result.design), "title"),
        *map(Paragraph, method_sentences(result)),
        *_answer_paragraphs(result, details=shown_details),
        *_brief_warnings(summary, pointer="--full gives the relations."),
    ]
    prose = [*opening, *remarks(summary.findings, "note")]
    room = BRIEF_LINES - FRAME_LINES - _wrapped_lines(prose)
    tables, omitted = _brief_tables(result, room)
    if rest := len(details) - len(shown_details):
        omitted.append(f"{counted(rest, 'sentence')} on how much")
    if omitted:
        tables += footnote([f"Not shown: {'; '.join(omitted)}. --full prints everything."])
    tables += instrument_table(result)
    tables += hypothesis_table(summary)
    tables += effect_tables(result, full=False)
    tables += _down_weighted(result, full=False)
    return [*opening, *tables, *error_table(result), *statistics_line(result)]


def _wrapped_lines(elements: Iterable[Element]) -> int:
    """Roughly how many lines the paragraphs take."""
    paragraphs = (element for element in elements if isinstance(element, Paragraph))
    return sum(math.ceil(len(f"{one.lead} {one.text}") / WIDEST_PROSE) for one in paragraphs)


def _brief_tables(result: Result, room: int) -> tuple[list[Element], list[str]]:
    """Tables of about `room` rows that say nothing twice, and phrases for what they leave out."""
    summary = result.summary
    coefficients, omitted = folding.fold_coefficients(result)
    if _coefficients_say_it_all(result, coefficients):
        return coefficient_table(result, coefficients, with_shares=bool(summary.std_errors)), []

    room -= len(coefficients)
    with_effects = summary.has_weak_instruments or not folding.shows_every_effect(
        result, coefficients
    )
    variables = folding.leading_variables(result, room)
    tables = variable_table(result, variables, with_effects=with_effects)
    if any(isinstance(table, Grid) and table.width > WIDEST_PROSE for table in tables):
        variables = folding.leading_variables(result, room // 2)  # each row takes two lines
        tables = variable_table(result, variables, with_effects=with_effects)
    if _terms_are_worth_showing(result):
        tables += term_table(summary)
    if coefficients:
        tables += coefficient_table(result, coefficients)
    else:
        tables += footnote(method_notes(result))

    if rest := len(summary.variables) - len(variables):
        measure = folding.ranking_measure(result)
        omitted = [f"{counted(rest, 'variable')} ranked lower by {measure}", *omitted]
    return tables, omitted


def _coefficients_say_it_all(result: Result, shown: list[CoefficientRow]) -> bool:
    """Whether a table of variables would only repeat these coefficients and their tests."""
    summary = result.summary
    if summary.has_weak_instruments:  # the variables then have tests of their own
        return False
    if not summary.variables or len(shown) < len(summary.coefficients):
        return False
    encoding = result.encoding
    if not all(map(encoding.is_plain, encoding.variables)):
        return False
    has_a_slope_each = all(len(members) == 1 for members in result.design.members)
    return has_a_slope_each or not summary.std_errors


def _terms_are_worth_showing(result: Result) -> bool:
    """Whether they are few, and some term's test is neither a coefficient's nor a variable's."""
    summary = result.summary
    if len(summary.terms) > folding.SHORT_TABLE:
        return False
    variables = {row.variable for row in summary.variables}
    return any(term.degrees_of_freedom > 1 and term.term not in variables for term in summary.terms)


def _many_relations(summary: Summary) -> list[Finding]:
    """The warnings of redundant terms, if they are so many that they would bury the others."""
    relations = [finding for finding in summary.findings if finding.kind == "redundant"]
    return relations if len(relations) > MOST_RELATIONS else []


def _brief_warnings(summary: Summary, pointer: str) -> list[Element]:
    """Every warning, but with many redundant terms named in one, which ends with `pointer`."""
    relations = _many_relations(summary)
    warnings = remarks((one for one in summary.findings if one not in relations), "warning")
    if relations:
        redundant = [row.term for row in summary.coefficients if row.estimate is None]
        text = (
            f"{joined(redundant, 4)} get no estimate, since each is constant or an exact "
            f"combination of other terms. {pointer}"
        )
        warnings.append(Paragraph(text, "warning"))
    return warnings


def page(result: Result) -> list[Element]:
    """The answers first, then the evidence, then what was done to the data."""
    summary = result.summary
    wording = wording_of(result)
    captions = wording.captions()
    return [
        Paragraph(wording.title(), "title"),
        Paragraph(short_formula(result.design), "aside"),
        *(Paragraph(sentence, "aside") for sentence in method_sentences(result)),
        *_answer_paragraphs(result),
        *_warnings_section(summary),
        Paragraph("Effects", "heading"),
        *_page_variables(result),
        Charts(heading="", names=("effects", "shares"), captions=captions),
        *_page_terms(result),
        *instrument_table(result),
        *hypothesis_table(summary),
        *effect_tables(result, full=True),
        Paragraph("Errors", "heading"),
        *error_table(result),
        *statistics_line(result),
        Charts(heading="", names=ROW_CHARTS, captions=captions),
        *_page_weights(result, captions),
        Charts(heading="How it was fitted", names=("history", "path", "error_curve")),
        Paragraph("What was done to the data", "heading"),
        Paragraph(f"{counted(summary.rows['read'], 'row')} read, {summary.rows['used']:,} used."),
        *remarks(summary.findings, "note"),
    ]


def _page_variables(result: Result) -> list[Element]:
    """The leading variables, and the rest in a fold."""
    rows = folding.in_reading_order(result)
    elements = variable_table(result, rows[: folding.MOST_CHARTED])
    if len(result.summary.coefficients) > folding.MOST_COEFFICIENTS:
        elements += footnote(method_notes(result))  # or they would be hidden with the coefficients
    if rest := rows[folding.MOST_CHARTED :]:
        measure = folding.ranking_measure(result)
        label = f"{counted(len(rest), 'more variable')}, ranked lower by {measure}"
        elements.append(Fold(label, variable_table(result, rest)))
    return elements


def _down_weighted(result: Result, *, full: bool) -> list[Element]:
    found = result.summary.down_weighted
    if found is None:
        return []
    from leastwise.report.down_weighted import down_weighted_table

    return down_weighted_table(result, found, full=full)


def _page_weights(result: Result, captions: dict[str, str]) -> list[Element]:
    """The rows that count least, folded if they are many, and the chart of every row's weight."""
    found = result.summary.down_weighted
    if found is None:
        return [Charts(heading="Down-weighted rows", names=("weights",), captions=captions)]
    table = _down_weighted(result, full=True)
    if len(found["rows"]) > folding.SHORT_TABLE:
        table = [Fold(f"{counted(found['count'], 'row')} with a weight under {SET_ASIDE}", table)]
    chart = Charts(heading="", names=("weights",), captions=captions)
    return [Paragraph("Down-weighted rows", "heading"), *table, chart]


def _page_terms(result: Result) -> Iterator[Fold]:
    """The coefficients and the terms' tests, open if they are short and have something to add."""
    summary = result.summary
    coefficients = summary.coefficients
    yield Fold(
        label=counted(len(coefficients), "coefficient"),
        elements=coefficient_table(result, coefficients),
        is_open=len(coefficients) <= folding.MOST_COEFFICIENTS,
    )
    if summary.terms:
        yield Fold(
            label=f"Tests of {counted(len(summary.terms), 'term')}",
            elements=term_table(summary),
            is_open=_terms_are_worth_showing(result),
        )


def _answer_paragraphs(result: Result, details: Sequence[str] = ()) -> Iterator[Paragraph]:
    """Each answer with its details. Any that are given replace those of the direction."""
    for answer in answers(result):
        yield Paragraph(answer.text, lead=answer.question)
        shown = details if details and answer.key == "direction" else answer.details
        for detail in shown:
            yield Paragraph(detail, "detail")


def _warnings_section(summary: Summary) -> list[Element]:
    warnings = _brief_warnings(summary, pointer="The relations are below.")
    if not warnings:
        return []
    if relations := _many_relations(summary):
        warnings.append(Fold("Relations among the terms", remarks(relations, "warning")))
    return [Paragraph("What deserves a second look", "heading"), *warnings]


def short_formula(design: Design) -> str:
    """The formula, cut after a whole term if it is long."""
    if len(design.formula) <= LONGEST_FORMULA:
        return design.formula
    first_term_ends = design.formula.find(" + ")
    cut = max(design.formula.rfind(" + ", 0, CUT_FORMULA), first_term_ends)
    if cut < 0:
        return design.formula
    return f"{design.formula[:cut]} + … ({len(design.encoding.terms)} terms)"
