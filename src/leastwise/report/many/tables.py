"""The short tables of many fits, and the names of their groups."""

import datetime
import math

from leastwise.fits_result import FitsResult
from leastwise.fitting.many.summary.records import FitsSummary, Keys, ListedFit, TermSummary
from leastwise.report.document import Element, Grid, footnote
from leastwise.support.wording import UNDEFINED, counted, figure, shortened

MOST_TERMS = 12  # rows of a table of terms
MOST_LISTED_TERMS = 5  # columns of a table of groups
LONGEST_KEY = 40  # characters
RANGE_HEADINGS = ("Lowest", "25%", "Median", "75%", "Highest")


def key_text(value: object) -> str:
    """A key or a time, as it would be typed."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return shortened(str(value), LONGEST_KEY)


def group_label(keys: Keys) -> str:
    return " / ".join(map(key_text, keys.values()))


def group_name(keys: Keys) -> str:
    """For a sentence. A key that is no word has its column's name, as in "store 12"."""
    return " / ".join(
        key_text(value) if key_text(value)[:1].isalpha() else f"{name} {key_text(value)}"
        for name, value in keys.items()
    )


def amount(value: float | None, digits: int = 3) -> str:
    """As `figure`, but for many fits, in which NaN is an empty figure."""
    if value is None or math.isnan(value):
        return UNDEFINED
    return figure(value, digits)


def of_groups(result: FitsResult, summary: FitsSummary) -> list[Element]:
    """A few groups are listed, and more are summed up."""
    return _listing(result, summary) if summary.listed else _range_table(summary)


def _range_table(summary: FitsSummary) -> list[Element]:
    """A row for each term: how many fits estimate it, and how the estimates are spread."""
    header = ["Term", "Groups", *RANGE_HEADINGS]
    rows = [[term.term, *_range_cells(term)] for term in summary.terms[:MOST_TERMS]]
    return [Grid(header, rows), *_more_terms(len(summary.terms) - MOST_TERMS)]


def latest_table(summary: FitsSummary, latest: ListedFit) -> list[Element]:
    """A row for each term of one series: its latest estimate, and its range over the windows."""
    header = ["Term", "Latest", "Windows", *RANGE_HEADINGS]
    rows = [
        [term.term, _estimate_cell(latest, term.term), *_range_cells(term)]
        for term in summary.terms[:MOST_TERMS]
    ]
    return [Grid(header, rows), *_more_terms(len(summary.terms) - MOST_TERMS)]


def _listing(result: FitsResult, summary: FitsSummary) -> list[Element]:
    """A row for each of a few groups."""
    terms = result.terms
    if len(terms) > MOST_LISTED_TERMS:
        terms = [terms[at] for at in result.slope_places][:MOST_LISTED_TERMS]
    has_times = summary.listed[0].time is not None
    time = [str(result.windows.time)] if result.windows and has_times else []
    header = [" / ".join(result.by), *time, "Rows", *terms, "R²"]
    rows = [
        [
            group_label(fit.group),
            *(key_text(fit.time) for _ in time),
            f"{fit.rows:,}",
            *(_estimate_cell(fit, term) for term in terms),
            UNDEFINED if math.isnan(fit.r_squared) else f"{fit.r_squared:z.3f}",
        ]
        for fit in summary.listed
    ]
    return [Grid(header, rows), *_more_terms(len(result.terms) - len(terms))]


def _estimate_cell(fit: ListedFit, term: str) -> str:
    estimate = amount(fit.coefficients[term], 4)
    error = fit.std_errors[term]
    return estimate if math.isnan(error) else f"{estimate} ({amount(error, 2)})"


def _range_cells(term: TermSummary) -> list[str]:
    if (known := term.range) is None:
        return ["0", *[UNDEFINED] * len(RANGE_HEADINGS)]
    ends = known.lowest, known.lower_quartile, known.median, known.upper_quartile, known.highest
    return [f"{known.fits:,}", *map(amount, ends)]


def _more_terms(count: int) -> list[Element]:
    return footnote([f"--output has {counted(count, 'more term')}."] if count > 0 else [])
