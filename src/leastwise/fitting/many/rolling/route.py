"""A fit for every row's window, from end to end: read, sort, fit, and put the rows back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.core.windows.bounds import Windows
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import FittedEncoder
from leastwise.design.learning import learn_encoder
from leastwise.design.model_matrix import Design
from leastwise.fits_result import FitsResult, Rolling, Shortfall
from leastwise.fitting.many.baselines import Baselines
from leastwise.fitting.many.keys import Groups, find_groups
from leastwise.fitting.many.reading import (
    UnsplitDataset,
    in_one_read,
    open_for_many,
    shared_design,
)
from leastwise.fitting.many.result import explain_lacking_levels, result_of
from leastwise.fitting.many.rolling import refusals
from leastwise.fitting.many.rolling.factors import latest_factors
from leastwise.fitting.many.rolling.forecasts import judge_forecasts
from leastwise.fitting.many.rolling.labels import read_labels
from leastwise.fitting.many.rolling.latest import latest_places, latest_windows
from leastwise.fitting.many.rolling.lengths import distinct_windows, length_findings
from leastwise.fitting.many.rolling.order import Order, put_in_order
from leastwise.fitting.many.rolling.row_order import check_row_order
from leastwise.fitting.many.rolling.rows import NumericRows, read_rows
from leastwise.fitting.many.rolling.spans import Reach, reach_of
from leastwise.fitting.many.rolling.times import check_time
from leastwise.fitting.many.rolling.windows import windows_of
from leastwise.fitting.provenance import Provenance
from leastwise.options import RollingOptions
from leastwise.solvers.stacks.fits import SmallFits, Status
from leastwise.solvers.windows.fit import WindowFits, fit_windows
from leastwise.support.frames import TableSource
from leastwise.tables.kept import own_rows
from leastwise.tables.scan import Scan


def fit_each_window(
    source: TableSource, formula: str | None, options: RollingOptions
) -> tuple[FitsResult, Provenance]:
    reach = reach_of(options)
    dataset, encoder, groups = _open(source, formula, options, reach)
    design = shared_design(dataset, encoder)
    refusals.check_size(design, encoder.summary.read)

    labels = read_labels(dataset, groups, reach.span)
    instants = labels.times and labels.times.values
    order = put_in_order(labels.groups, instants, labels.has_place, options.threads)
    findings = groups.findings(case_sensitive=options.case_sensitive) if groups else []
    if labels.times is None:
        findings.append(check_row_order(dataset, order, labels.row_numbers))
    windows = windows_of(reach, order.edges, labels.times and labels.times.sorted(order))

    baselines = Baselines.of(design)
    rows = read_rows(dataset, design, baselines.matrix_columns, order.table_rows).sorted(order)
    fitted = _fit(rows, windows, design, reach, options)
    forecasts = judge_forecasts(fitted, rows, windows, design.encoding.target, reach, options)
    findings += length_findings(fitted.fits, windows, reach, labels.times)
    is_distinct = distinct_windows(windows)
    has_baselines = _has_any(rows.is_at_baseline, windows)
    has_levels = _has_any(_is_at_levels(rows, baselines), windows)
    factors = latest_factors(fitted.fits, rows, windows, design, options)
    precision = rows.precision[:-1]
    del rows, windows  # a large table needs the room

    result = result_of(
        _in_table_order(fitted.fits, order),
        keys=labels.cells,
        dataset=dataset,
        encoder=encoder,
        design=design,
        options=options,
    )
    if not (has_baselines.all() and has_levels.all()):
        explain_lacking_levels(
            result,
            baselines,
            has_baselines=order.unsorted(has_baselines, fill=True),
            has_levels=order.unsorted(has_levels, fill=True),
        )
    result.shortfalls[~labels.has_place] = Shortfall.NO_PLACE.value
    result.findings.extend(findings)
    rolling = Rolling(
        window=reach.written_window,
        half_life=reach.written_half_life,
        min_rows=reach.min_rows,
        time=dataset.specification.roles.time,
        forecasts=order.unsorted(forecasts.values, fill=np.nan),
        sorted_rows=order.rows,
        edges=order.edges,
        is_distinct=None if is_distinct.all() else order.unsorted(is_distinct, fill=True),
        forecast_error=forecasts.error,
    )
    own_keys = own_rows(source, labels.cells, dataset.scan.table.positions, labels.row_numbers)
    lookup = latest_windows(dataset, groups.levels if groups else None, labels, order)
    if factors is not None:
        factors = factors.take(latest_places(lookup, order))
        lookup = replace(lookup, factors=factors, input_precision=precision)
    result = replace(result, windows=rolling, lookup=lookup)
    return result, replace(Provenance.of(dataset), own_keys=own_keys)


class _WindowedDataset(UnsplitDataset):
    can_impute = False


class _Opened(NamedTuple):
    dataset: Dataset
    encoder: FittedEncoder
    groups: Groups | None


def _open(
    source: TableSource, formula: str | None, options: RollingOptions, reach: Reach
) -> _Opened:
    """Learn the columns' types and levels, and the groups. A large file is read once for all."""
    refusals.check_options(options)
    scan, specification = open_for_many(source, formula, options)
    refusals.check_specification(scan.table, specification)

    def first_passes(scan: Scan) -> _Opened:
        dataset = _WindowedDataset(scan, specification, options.for_reading())
        if specification.roles.time is not None:
            check_time(reach.span, dataset.reader, specification.roles.time)
        groups = find_groups(dataset) if options.by else None
        return _Opened(dataset=dataset, encoder=learn_encoder(dataset), groups=groups)

    return in_one_read(first_passes, scan, specification)


def _fit(
    rows: NumericRows, windows: Windows, design: Design, reach: Reach, options: RollingOptions
) -> WindowFits:
    return fit_windows(
        rows.features,
        rows.targets,
        windows,
        weights=rows.weights,
        usable=rows.is_usable,
        by_frequency=options.weight_kind == "frequency",
        intercept=design.intercept,
        centres_total=design.levels_stand_for_intercept,
        ridge=options.strength or 0.0,
        min_rows=reach.min_rows,
        precision=rows.precision,
        threads=options.threads,
    )


def _is_at_levels(rows: NumericRows, baselines: Baselines) -> Mask:
    """For each row, and each level that has a coefficient, whether it is used and at that level."""
    is_at_levels: Mask = rows.features[:, baselines.level_features] != 0
    return is_at_levels & rows.is_usable[:, None]


def _has_any(is_at_levels: Mask, windows: Windows) -> Mask:
    """For each window, and each of some levels, whether any of its rows is at that level."""
    has_levels = np.empty_like(is_at_levels)
    for at, is_at_level in enumerate(is_at_levels.T):
        rows_before = np.append(0, np.cumsum(is_at_level))
        has_levels[:, at] = rows_before[windows.ends] > rows_before[windows.starts]
    return has_levels


def _in_table_order(fits: SmallFits, order: Order) -> SmallFits:
    """A row that has no place in the order gets no rows, and NaN for every other figure."""
    fills = {"rows": 0, "statuses": Status.NO_ROWS}
    by_name = fits._asdict().items()
    return SmallFits(*(order.unsorted(values, fills.get(name, np.nan)) for name, values in by_name))
