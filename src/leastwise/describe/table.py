"""From a table to its description. A column that cannot be read is listed too, with the reason."""

from collections import Counter
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np

from leastwise.describe.description import Column, Description
from leastwise.describe.digest import MOST_DISTINCT, SAMPLE_ROWS, Digest, Digester, NumericDigest
from leastwise.design.selection import why_not_a_category
from leastwise.design.where.chosen_rows import excluded_rows, open_chosen_rows
from leastwise.errors import DataError
from leastwise.figures import defined
from leastwise.findings import Finding, note
from leastwise.options import ExploreOptions
from leastwise.parallel.threads import single_threaded_blas
from leastwise.support.frames import TableSource
from leastwise.tables.cells.column_types import ColumnType, Kind, likely_kind
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.text import MISSING_NAME, level_key
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan
from leastwise.tables.table import Request, Table

MOST_COLUMNS = 2_000  # the correlations grow with the square of this
LEVELS_LISTED = 10  # enough to show what a category holds


@dataclass(frozen=True, slots=True)
class _Measured:
    column_types: dict[str, ColumnType]
    digest: Digest
    unreadable: list[Finding]


def describe(data: TableSource, options: ExploreOptions) -> Description:
    """Each chosen column's kind, counts and statistics, and the numeric ones' correlations."""
    named = [name for name in (options.target, *options.features) if name]
    table = open_chosen_rows(data, options, named)
    target = table.find(options.target) if options.target else None
    names = _chosen_columns(table, target, options)
    as_text = frozenset(map(table.find, options.categorical)) - {target}
    scan = Scan(table, Request(columns=names, as_text=as_text), options)

    with single_threaded_blas():
        fuse_passes(scan, lambda stand_in: _measure(stand_in, target))
        measured = _measure(scan, target)
    digest = measured.digest
    if not digest.rows:
        raise DataError(f"{table.label} has no rows of data.")

    columns = dict.fromkeys(names, Column(kind="unreadable"))
    columns |= _numeric_columns(measured.column_types, digest)
    for name, category in digest.categories.items():
        columns[name] = _category_column(
            name, category.spellings, digest.rows, case_sensitive=options.case_sensitive
        )
    return Description(
        label=table.label,
        rows=digest.rows,
        target=target,
        where=options.where,
        columns=columns,
        correlated=list(digest.numeric),
        correlations=digest.pairwise.correlations(),
        sample={
            name: column.sample for name, column in (digest.numeric | digest.categories).items()
        },
        findings=_notes(table, digest) + excluded_rows(table) + measured.unreadable,
        paths=table.paths,
        frame_kind=table.frame_kind,
    )


def _chosen_columns(table: Table, target: str | None, options: ExploreOptions) -> tuple[str, ...]:
    """The target, and the features that are not dropped, in the table's order."""
    dropped = set(map(table.find, options.drop))
    features = set(map(table.find, options.features or table.names)) - dropped
    names = tuple(name for name in table.names if name == target or name in features)
    if len(names) > MOST_COLUMNS:
        raise DataError(
            f"{table.label} has {len(names):,} columns; the limit for explore is "
            f"{MOST_COLUMNS:,}. Choose some with --feature."
        )
    return names


def _measure(scan: Scan, target: str | None) -> _Measured:
    """Decide how to read each column, and digest those that can be read."""
    column_types: dict[str, ColumnType] = {}
    refusals: dict[str, str] = {}
    for name, evidence in scan.evidence(scan.request.columns).items():
        try:
            column_types[name] = scan.decide(_kind(name, evidence, target, scan.request), name)
        except DataError as error:
            if name == target:
                raise
            refusals[name] = str(error)

    digest = _digest(scan, column_types)
    if target in digest.refusals:
        raise DataError(digest.refusals[target])
    if digest.refusals:  # some cells, such as an infinite one, are refused only as they are read
        refusals |= digest.refusals
        column_types = {name: one for name, one in column_types.items() if name not in refusals}
        digest = _digest(scan, column_types)
    unreadable = [
        Finding(kind="unreadable", message=refusals[name].replace("\n", " "), terms=(name,))
        for name in scan.request.columns
        if name in refusals
    ]
    return _Measured(column_types=column_types, digest=digest, unreadable=unreadable)


def _digest(scan: Scan, column_types: dict[str, ColumnType]) -> Digest:
    reader = scan.reader(column_types)
    digester = Digester(
        reader=reader,
        numeric=tuple(filterfalse(reader.is_category, column_types)),
        categories=tuple(filter(reader.is_category, column_types)),
    )
    return scan.reduce(digester, Digest.merge)


def _kind(name: str, evidence: Evidence, target: str | None, request: Request) -> Kind:
    if name == target:
        return "number"
    if name in request.as_text:
        return "category"
    return likely_kind(evidence)


def _numeric_columns(column_types: dict[str, ColumnType], digest: Digest) -> dict[str, Column]:
    means = digest.pairwise.means()
    deviations = digest.pairwise.deviations()
    counts = digest.pairwise.counts.diagonal()
    columns = {}
    for at, (name, numbers) in enumerate(digest.numeric.items()):
        distinct = len(numbers.distinct)
        columns[name] = Column(
            kind=column_types[name].kind,
            missing=digest.rows - int(counts[at]),
            distinct=distinct if distinct <= MOST_DISTINCT else None,
            statistics=_statistics(numbers, mean=means[at], deviation=deviations[at]),
        )
    return columns


def _statistics(
    numbers: NumericDigest, *, mean: float, deviation: float
) -> dict[str, float | None]:
    """The quartiles are those of the sample. The rest are exact."""
    sample = numbers.sample[~np.isnan(numbers.sample)]
    quartiles = np.quantile(sample, [0.25, 0.5, 0.75]) if len(sample) else np.full(3, np.nan)
    lower_quartile, median, upper_quartile = quartiles
    figures = {
        "mean": mean,
        "sd": deviation,
        "min": numbers.low,
        "q1": lower_quartile,
        "median": median,
        "q3": upper_quartile,
        "max": numbers.high,
    }
    return {name: defined(value) for name, value in figures.items()}


def _category_column(
    name: str, spellings: Counter[str], rows: int, *, case_sensitive: bool
) -> Column:
    """A category, or free text if a model could not use it as one."""
    if len(spellings) > MOST_DISTINCT:  # counting stopped there
        return Column(kind="text")
    levels = _count_levels(spellings, case_sensitive=case_sensitive)
    missing = levels.pop(MISSING_NAME, 0)
    if len(levels) > 1 and why_not_a_category(name, len(levels), rows):
        return Column(kind="text", missing=missing, distinct=len(levels))
    commonest = dict(levels.most_common(LEVELS_LISTED))
    return Column(kind="category", missing=missing, distinct=len(levels), levels=commonest)


def _count_levels(spellings: Counter[str], *, case_sensitive: bool) -> Counter[str]:
    """The rows of each level, which is named by its commonest spelling."""
    levels = Counter[str]()
    names: dict[str, str] = {}
    for spelling, count in spellings.most_common():
        name = names.setdefault(level_key(spelling, case_sensitive), spelling)
        levels[name] += count
    return levels


def _notes(table: Table, digest: Digest) -> list[Finding]:
    messages = list(table.notes())
    if digest.rows > SAMPLE_ROWS:
        messages.append(f"Quartiles and charts are from a sample of {len(digest.sampled):,} rows.")
    return [note("assumed", message) for message in messages]
