"""Many fits as a document: a short answer for the terminal, and a page with charts."""

from collections.abc import Iterator, Sequence

from leastwise.fits_result import FitsResult, Shortfall
from leastwise.fitting.many.summary.records import FitsSummary, WindowSummary
from leastwise.report.document import Charts, Element, Paragraph, footnote, remarks
from leastwise.report.fit_text import short_formula
from leastwise.report.many import group_answers, tables
from leastwise.report.many.frames import NOTES
from leastwise.report.many.tables import amount, key_text
from leastwise.report.quantities import percent
from leastwise.support.wording import counted, joined

SAME_ERROR = 0.0005  # a smaller share of an error would be printed as none
ESTIMATES_CAPTION = (
    "Sorted estimates rise even if all the groups are alike, and by chance some intervals miss "
    "the median."
)
PATH_CAPTION = (
    "A band is for each window alone, and a path wanders even if nothing changes. The axis may "
    "cut off the widest bands."
)
NO_CHANGE_TESTED = (
    "Windows share rows, and their estimates wander even when nothing changes, so a range is no "
    "evidence of change."
)


def summary_text(result: FitsResult, summary: FitsSummary, *, with_notes: bool) -> list[Element]:
    """What the terminal and a notebook show."""
    elements: list[Element] = [
        Paragraph(_title(result), "title"),
        Paragraph(" ".join(_what_was_fitted(result, summary))),
    ]
    if summary.fitted and summary.windows:
        elements += _forecast_answer(result, summary.windows)
        elements += _window_tables(result, summary, summary.windows)
    elif summary.fitted:
        elements += group_answers.answers(result, summary)
        elements += _group_tables(result, summary)
    elements += remarks(result.findings, "warning")
    if with_notes:
        elements += remarks(result.findings, "note")
    return elements


def page(result: FitsResult, summary: FitsSummary, charts: Sequence[str]) -> list[Element]:
    """The whole report, with the charts of these names."""
    has_paths = summary.windows is not None and not result.is_loaded
    heading = "Each coefficient's path" if has_paths else "Each group's estimate"
    captions = dict.fromkeys(charts[:1], PATH_CAPTION if has_paths else ESTIMATES_CAPTION)
    return [*summary_text(result, summary, with_notes=True), Charts(heading, charts, captions)]


def _title(result: FitsResult) -> str:
    parts = [short_formula(result.design)]
    if windows := result.windows:
        if windows.half_life is not None:
            parts.append(f"with a half-life of {_length(windows.half_life)}")
        if windows.window == "expanding":
            parts.append("in expanding windows")
        elif windows.window is not None:
            is_longer = isinstance(windows.window, int) and result.rows.max() > windows.window
            ties = " and any that are tied with them" if is_longer else ""
            parts.append(f"in windows of {_length(windows.window)}{ties}")
    if result.by:
        parts.append(f"for each {joined(result.by)}")
    return ", ".join(parts)


def _length(length: float | str) -> str:
    if isinstance(length, str):
        return length
    return counted(int(length), "row") if length % 1 == 0 else f"{length:g} rows"


def _what_was_fitted(result: FitsResult, summary: FitsSummary) -> Iterator[str]:
    noun = "window" if summary.windows else "group"
    fitted = counted(summary.fits, noun)
    if summary.fitted < summary.fits:
        fitted = f"{summary.fitted:,} of {fitted}"
    if summary.windows and result.by:
        fitted += f" in {counted(summary.groups, 'group')}"
    where = f" where {result.where}" if result.where else ""
    weighted = f", weighted by {result.weights['column']}" if result.weights else ""
    verb = "Loaded" if result.is_loaded else "Fitted"
    yield f"{verb} {fitted}, from {counted(result.row_counts['used'], 'row')}{where}{weighted}."
    if summary.median_rows is not None and summary.median_r_squared is not None:
        size = _length(round(summary.median_rows))
        yield f"The median size is {size}, and the median R² is {summary.median_r_squared:z.3f}."
    if summary.unfitted:
        yield f"No fit: {_reasons(summary.unfitted, noun)}."
    if summary.shortfalls:
        yield f"Some figures are empty: {_reasons(summary.shortfalls, noun)}."


def _reasons(counts: dict[str, int], noun: str) -> str:
    return "; ".join(
        f"{NOTES[Shortfall[name.upper()]].removesuffix(' here')} ({counted(count, noun)})"
        for name, count in counts.items()
    )


def _group_tables(result: FitsResult, summary: FitsSummary) -> list[Element]:
    notes = [*_figure_notes(result, summary), *group_answers.assumptions(result, summary)]
    return tables.of_groups(result, summary) + footnote(notes)


def _window_tables(
    result: FitsResult, summary: FitsSummary, windows: WindowSummary
) -> list[Element]:
    notes = list(_figure_notes(result, summary))
    if result.by or result.is_loaded:
        table = tables.of_groups(result, summary)
        whose = "each group's" if result.by else "the"
        return table + footnote([f"The figures are of {whose} latest fitted window.", *notes])
    (latest,) = summary.listed
    if windows.time:
        notes.insert(0, f"The latest fitted window ends at {windows.time} {key_text(latest.time)}.")
    if windows.unsettled:
        early = counted(windows.unsettled, "window")
        notes.append(f"The ranges leave out {early} with very few rows.")
    return tables.latest_table(summary, latest) + footnote([*notes, NO_CHANGE_TESTED])


def _figure_notes(result: FitsResult, summary: FitsSummary) -> Iterator[str]:
    kind = result.std_error_kind
    if kind is None:
        effect = "has shrunk the slopes" if result.ridge_strength else "shrinks nothing"
        yield f"Ridge, of strength {result.ridge_strength:g}, {effect}."
    elif summary.listed and not (summary.windows and result.is_loaded):
        name = kind if kind == "classical" else kind.upper()
        independent = ", which take the rows to be independent" if summary.windows else ""
        yield f"In brackets are {name} standard errors{independent}."
    target = result.design.encoding.target
    if target.is_transformed:
        yield f"The coefficients and R² are on the scale of {target.name()}."
    if baselines := result.design.baselines:
        levels = joined(f"{level} for {column}" for column, level in baselines.items())
        yield f"Every fit has the same baseline: {levels}."


def _forecast_answer(result: FitsResult, windows: WindowSummary) -> list[Element]:
    """It says what happened in these rows, and claims nothing about others."""
    error = windows.forecast_error
    if error is None:
        return []
    gap = error.rmse - error.mean_rmse
    if abs(gap) <= SAME_ERROR * error.mean_rmse:
        compared = "the same as"
    elif gap < 0:
        compared = f"{percent(-gap / error.mean_rmse)} less than"
    else:
        compared = "more than"
    outcome = result.design.encoding.target.outcome_name
    text = (
        f"Predicting each of {counted(error.rows, 'row')} from the window before it missed "
        f"{outcome} by {amount(error.rmse, 4)} (RMSE). That is {compared} the "
        f"{amount(error.mean_rmse, 4)} of using that window's mean."
    )
    if error.unsettled_rows:
        early = counted(error.unsettled_rows, "forecast")
        text += f" It leaves out {early} from windows with very few rows."
    return [Paragraph(text, lead="How well did it forecast?")]
