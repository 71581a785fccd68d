"""What the user is told of the cleaning of their data: rows left out, gaps filled, and so on."""

from collections import Counter
from collections.abc import Collection

from leastwise.design.constants import as_level, constants_of, matched_columns
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.folds.splits import OneFold
from leastwise.design.levels import spellings
from leastwise.design.row_filter import IN_GAP, NEW_LEVEL, NO_HISTORY, SINGLETON, ZERO_WEIGHT
from leastwise.design.terms import key_name
from leastwise.design.training_summary import Summariser, TrainingSummary
from leastwise.design.where.chosen_rows import excluded_rows
from leastwise.errors import DataError
from leastwise.findings import Finding, note
from leastwise.support.wording import counted, joined, listed, quoted, suggestion

# How many of each a message lists, so that it stays a line or two long.
CAUSES_SHOWN = 6
SPELLINGS_SHOWN = 3

HEAVY_LOSS = 0.1  # of the rows: past this, those that are left may not stand for them all

# The causes of dropped rows that follow from the user's own choices, and not from gaps in a column.
_CHOSEN_CAUSES = {ZERO_WEIGHT: "zero weight", NO_HISTORY: "no earlier period for a lag"}


def data_findings(dataset: Dataset, encoder: FittedEncoder) -> list[Finding]:
    """What was assumed about the data, and what was done to it."""
    findings = [
        note("assumed", message) for scan, _ in dataset.sources for message in scan.table.notes()
    ]
    findings += excluded_rows(dataset.scan.table)
    findings += dataset.selection_findings
    findings += _period_notes(dataset)
    accounted_for = (IN_GAP, SINGLETON, NEW_LEVEL)  # the last are counted with the held-out error
    summary = encoder.summary.apart_from(*accounted_for)
    findings += dropped_rows(summary, dataset.numeric, can_impute=dataset.can_impute)
    findings += _singleton_notes(dataset, encoder.summary)
    findings += _gap_notes(dataset, encoder.summary)
    for scan, row_filter in dataset.sources[1:]:
        counter = Summariser(row_filter=row_filter, training=(False,) * dataset.fold_count)
        counts = scan.reduce(counter, TrainingSummary.merge)
        # The finding is saved with the model, so it does not name the file.
        is_test = row_filter.splitter == OneFold(dataset.splitter.test)
        label = "the test table" if is_test else "the validation table"
        findings += excluded_rows(scan.table, label)
        findings += dropped_rows(counts.apart_from(NEW_LEVEL), dataset.numeric, label)
    findings += imputed_numbers(encoder.summary)
    findings += merged_levels(encoder)
    findings += unknown_levels(encoder.encoding)
    return findings


def _singleton_notes(dataset: Dataset, summary: TrainingSummary) -> list[Finding]:
    count = summary.dropped[SINGLETON]
    if not count:
        return []
    factors = tuple(map(key_name, dataset.sources[0].row_filter.absorbed))
    message = (
        f"Dropped {counted(count, 'singleton')} of {counted(summary.read, 'row')}. A row that is "
        f"alone in a level of {' or '.join(map(quoted, factors))} is fitted exactly by that "
        "level's effect, and says nothing about the slopes."
    )
    return [Finding("singletons", message, factors, level="note", evidence={"rows": count})]


def _period_notes(dataset: Dataset) -> list[Finding]:
    if not dataset.derived.looks_back:
        return []
    from leastwise.design.derived.history import period_note

    return [period_note(dataset.derived)]


def _gap_notes(dataset: Dataset, summary: TrainingSummary) -> list[Finding]:
    """What --gap left out, and where it could not apply."""
    if not dataset.options.gap:
        return []
    periods = counted(dataset.options.gap, "period")
    sentences = []
    if dataset.splitter.stretches:
        sentences.append(f"Each fold was predicted without the {periods} before it.")
    if dataset.splitter.gaps:
        rows = counted(summary.dropped[IN_GAP], "row")
        sentences.append(
            f"Left out {rows}, to keep a gap of {periods} before each held-out part of the split."
        )
    if len(dataset.sources) > 1:
        sentences.append("No gap is kept before the rows of a separate table.")
    return [note("gap", " ".join(sentences))]


def no_training_rows(summary: TrainingSummary, label: str, imputable: Collection[str]) -> DataError:
    """The error for a table, so labelled, that leaves no row to train on.

    `imputable` are the columns that --missing impute would fill.
    """
    if not summary.read:
        return DataError(f"{label} has no rows of data.")
    if summary.dropped[SINGLETON]:
        return DataError(
            f"Every usable row of {label} is alone in an absorbed level, or comes to be as such "
            "rows are dropped, so none is left to fit. Absorb fewer factors, or coarser ones."
        )
    if summary.used:
        usable = counted(summary.used, "usable row")
        return DataError(f"{label} has {usable}, too few to split. Leave out --split.")
    advice = "Fill in such columns, or leave them out."
    if any(cause in imputable for cause in summary.dropped):
        advice = "Drop such columns, or try --missing impute."
    if 2 * summary.dropped[NO_HISTORY] > summary.read:
        advice = "Use a shorter lag, or check --time and --panel."
    return DataError(f"No row of {label} can be used: {_causes(summary.dropped)}. {advice}")


def dropped_rows(
    summary: TrainingSummary,
    features: Collection[str],
    label: str | None = None,
    can_impute: bool = True,
) -> list[Finding]:
    """The finding that rows were dropped, if any were. `label` names a held-out table."""
    if not summary.dropped:
        return []
    dropped = summary.read - summary.used
    rows = counted(summary.read, "row")
    where = "" if label is None else f" of {label}"
    by_column: dict[str, float] = {
        cause: count for cause, count in summary.dropped.items() if cause not in _CHOSEN_CAUSES
    }
    message = f"Dropped {dropped:,} of {rows}{where}: {_causes(summary.dropped)}."
    lost = dropped - sum(summary.dropped[cause] for cause in _CHOSEN_CAUSES)
    is_heavy = lost > HEAVY_LOSS * summary.read
    if is_heavy:
        message += f" {_way_out(summary.dropped, features, can_impute)}"
    finding = Finding(
        kind="dropped_rows",
        message=message,
        terms=tuple(by_column),
        level="warning" if is_heavy or dropped > summary.used else "note",
        evidence=by_column,
    )
    return [finding]


def _way_out(dropped: Counter[str], features: Collection[str], can_impute: bool) -> str:
    """How to keep more rows. Only a feature can be left out or filled in, not a target."""
    caution = "The rows that are left may not be typical."
    gappy = [cause for cause, _ in dropped.most_common() if cause in features]
    if not gappy:
        return caution
    columns = joined(map(quoted, gappy), limit=CAUSES_SHOWN)
    or_impute = ", or use --missing impute" if can_impute else ""
    return f"{caution} To keep more, leave out {columns} (--drop){or_impute}."


def imputed_numbers(summary: TrainingSummary) -> list[Finding]:
    """The note that missing numbers were filled in, if any were."""
    filled = {name: values.missing for name, values in summary.ranges.items() if values.missing}
    if not filled:
        return []
    cells = ", ".join(f"{count:,} in {quoted(name)}" for name, count in filled.items())
    message = f"Filled missing numbers with the training rows' mean: {cells}."
    return [note("imputed", message, *filled)]


def merged_levels(encoder: FittedEncoder) -> list[Finding]:
    """A note for each category in which several spellings count as one level."""
    encoding = encoder.encoding
    notes = []
    for column in encoding.levels:
        counts = encoder.summary.levels[(column,)]
        merged = [names for names in spellings(counts, encoding.case_sensitive) if len(names) > 1]
        if not merged:
            continue
        first, *others = merged
        example = " and ".join(map(quoted, first[:SPELLINGS_SHOWN]))
        likewise = f", and likewise {counted(len(others), 'other')}" if others else ""
        message = (
            f"In {quoted(column)}, {example} count as one level{likewise}. "
            "--case-sensitive keeps them apart."
        )
        notes.append(note("merged_levels", message, column))
    return notes


def _causes(dropped: Counter[str]) -> str:
    """Why rows were dropped, the commonest cause first."""
    causes = []
    for cause, count in dropped.most_common(CAUSES_SHOWN):
        lack = _CHOSEN_CAUSES.get(cause, f"no {quoted(cause)}")
        causes.append(f"{count:,} with {lack}")
    if len(dropped) > CAUSES_SHOWN:
        causes.append(f"and gaps in {counted(len(dropped) - CAUSES_SHOWN, 'more column')}")
    return ", ".join(causes)


def unknown_levels(encoding: Encoding) -> list[Finding]:
    """A warning for each category that is compared with a level which no training row has."""
    findings = []
    for column, levels in encoding.levels.items():
        tests = (test for each in encoding.factors_using(column) for test in matched_columns(each))
        asked = (constants_of(step) for name, step in tests if name == column)
        names = dict.fromkeys(as_level(constant) for constants in asked for constant in constants)
        if unknown := [name for name in names if encoding.code(column, name) == len(levels)]:
            message = (
                f"The formula compares {quoted(column)} with {listed(unknown)}, which no training "
                f"row has. {suggestion(unknown[0], levels)}"
            )
            findings.append(Finding(kind="unknown_level", message=message, terms=(column,)))
    return findings
