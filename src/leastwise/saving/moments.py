"""A table's moments, to and from their file."""

from collections import Counter

import numpy as np

from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import DenseMoments
from leastwise.design.training_summary import ColumnRange, LevelCounts, TrainingSummary
from leastwise.fitting.data.counted_rows import CountedRows
from leastwise.fitting.data.moments import SavedMoments
from leastwise.fitting.data.units import units_of
from leastwise.saving.derived import restore_derived, save_derived
from leastwise.saving.encoding import (
    restore_column_types,
    restore_encoding,
    restore_storage,
    save_column_types,
    save_encoding,
    save_storage,
)
from leastwise.saving.envelope import FileFormat
from leastwise.saving.schemas import moments as schema
from leastwise.saving.schemas import moments_1
from leastwise.saving.validation.moments import validate_moments
from leastwise.support.files import PathLike

MOMENTS_FILE = FileFormat(
    name="leastwise-moments",
    version=2,
    noun="a file of moments",
    schema=schema.Moments,
    validate=validate_moments,
    earlier_schemas={1: moments_1.Moments},
)


def encode_moments(saved_moments: SavedMoments) -> bytes:
    """The bytes of a file of moments."""
    summary = saved_moments.summary
    declared = saved_moments.declared
    saved = schema.Moments(
        encoding=save_encoding(saved_moments.encoding),
        readings=save_column_types(saved_moments.column_types),
        intercept=saved_moments.intercept,
        bases={column: level for column, level in declared.items() if level is not None},
        weights=saved_moments.weights,
        weight_kind="frequency" if saved_moments.weight_kind == "frequency" else "precision",
        counts=schema.Counts(
            read=summary.read,
            used=summary.used,
            training=summary.training,
            log_weights=summary.log_weights,
        ),
        spans={column: _save_range(extent) for column, extent in summary.ranges.items()},
        levels=[_save_levels(columns, counts) for columns, counts in summary.levels.items()],
        folds=[_save_fold(fold) for fold in saved_moments.folds],
        declared=[column for column, level in declared.items() if level is None],
        orders={
            columns[0]: counts.order for columns, counts in summary.levels.items() if counts.order
        },
        storage=save_storage(summary.storage),
        units=saved_moments.units,
        na=saved_moments.na,
        conditions=saved_moments.conditions,
        derived=save_derived(saved_moments.derived),
        counted=_save_counted(saved_moments.counted, summary),
    )
    return MOMENTS_FILE.encode(saved)


def read_moments(path: PathLike) -> SavedMoments:
    """The moments in a file. Raises ModelFileError if the file is damaged or too new."""
    return MOMENTS_FILE.read(path, lambda saved, _version: _restore(saved))


def _restore(saved: schema.Moments) -> SavedMoments:
    summary = TrainingSummary(
        read=saved.counts.read,
        used=saved.counts.used,
        training=saved.counts.training,
        log_weights=saved.counts.log_weights,
        dropped=Counter(),
        ranges={column: _restore_range(span) for column, span in saved.spans.items()},
        levels={
            crossing.columns: _restore_levels(crossing, saved.orders) for crossing in saved.levels
        },
        storage=restore_storage(saved.storage),
    )
    column_types = restore_column_types(saved.readings)
    return SavedMoments(
        encoding=restore_encoding(saved.encoding),
        column_types=column_types,
        units=units_of(column_types) | saved.units,  # format 1 has only those of the features
        na=saved.na,
        conditions=saved.conditions,
        intercept=saved.intercept,
        declared=dict.fromkeys(saved.declared) | saved.bases,
        weights=saved.weights,
        weight_kind=saved.weight_kind,
        summary=summary,
        folds=[_restore_fold(fold) for fold in saved.folds],
        derived=restore_derived(saved.derived, saved.encoding),
        counted=_restore_counted(saved.counted, saved.levels),
    )


def _save_counted(counted: CountedRows | None, summary: TrainingSummary) -> schema.Counted | None:
    if counted is None:
        return None
    levels = [
        [counted.levels[crossing][cell] for cell in counts.rows]
        for crossing, counts in summary.levels.items()
    ]
    return schema.Counted(folds=list(counted.folds), levels=levels)


def _restore_counted(
    saved: schema.Counted | None, crossings: list[schema.Crossing]
) -> CountedRows | None:
    if saved is None:
        return None
    levels = {}
    for crossing, counts in zip(crossings, saved.levels, strict=True):
        cells = [cell.levels for cell in crossing.cells]
        levels[crossing.columns] = dict(zip(cells, counts, strict=True))
    return CountedRows(folds=tuple(saved.folds), levels=levels)


def _save_range(column_range: ColumnRange) -> schema.Span:
    return schema.Span(
        low=column_range.low,
        high=column_range.high,
        missing=column_range.missing,
        nonzero=column_range.nonzero,
        total=column_range.total,
        weight=column_range.weight,
    )


def _restore_range(saved: schema.Span) -> ColumnRange:
    return ColumnRange(
        low=saved.low,
        high=saved.high,
        missing=saved.missing,
        nonzero=saved.nonzero,
        total=saved.total,
        weight=saved.weight,
    )


def _save_levels(columns: tuple[str, ...], counts: LevelCounts) -> schema.Crossing:
    cells = [
        schema.Cell(levels=levels, rows=rows, weight=float(counts.weight[levels]))
        for levels, rows in counts.rows.items()
    ]
    return schema.Crossing(columns=columns, cells=cells)


def _restore_levels(saved: schema.Crossing, orders: dict[str, tuple[str, ...]]) -> LevelCounts:
    column, *crossed_with = saved.columns
    return LevelCounts(
        rows=Counter({cell.levels: cell.rows for cell in saved.cells}),
        weight=Counter({cell.levels: cell.weight for cell in saved.cells}),
        order=() if crossed_with else orders.get(column, ()),
    )


def _save_fold(fold: DenseMoments) -> schema.Fold:
    weight = DoubleDouble.of(fold.weight)
    offset = DoubleDouble.of(fold.offset)
    cross = DoubleDouble.of(fold.cross)
    return schema.Fold(
        rows=fold.rows,
        weight=(float(weight.high), float(weight.low)),
        origin=fold.origin.tolist(),
        offset=(offset.high.tolist(), offset.low.tolist()),
        cross=(cross.high.tolist(), cross.low.tolist()),
        error=fold.error.tolist(),
        precision=fold.precision.tolist(),
    )


def _restore_fold(saved: schema.Fold) -> DenseMoments:
    return DenseMoments(
        rows=saved.rows,
        weight=_restore_double_double(saved.weight),
        origin=np.array(saved.origin),
        offset=_restore_double_double(saved.offset),
        products=_restore_double_double(saved.cross),
        error=np.array(saved.error),
        precise=np.ones(len(saved.origin), bool),
        precision=np.array(saved.precision),
    )


def _restore_double_double(pair: tuple[object, object]) -> DoubleDouble:
    high, low = np.array(pair)
    return DoubleDouble(high, low)
