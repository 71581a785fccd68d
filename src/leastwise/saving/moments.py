"""A table's moments, to and from their file."""

from collections import Counter

import numpy as np

from leastwise.core.double_double import Doubled
from leastwise.core.moments import Moments
from leastwise.design.training_summary import LevelCounts, Span, Tally
from leastwise.fitting.saved_moments import Reduced
from leastwise.saving.encoding import restore_encoding, restore_readings, save_encoding, save_readings
from leastwise.saving.envelope import FileFormat
from leastwise.saving.schemas import moments as schema
from leastwise.support.files import PathLike

MOMENTS_FILE = FileFormat(name="leastwise-moments", version=1, noun="a file of moments", schema=schema.Moments)


def encode_moments(reduced: Reduced) -> bytes:
    tally = reduced.tally
    saved = schema.Moments(
        encoding=save_encoding(reduced.encoding),
        readings=save_readings(reduced.readings),
        intercept=reduced.intercept,
        bases=reduced.bases,
        weights=reduced.weights,
        weight_kind="frequency" if reduced.weight_kind == "frequency" else "precision",
        counts=schema.Counts(read=tally.read, used=tally.used, training=tally.training, log_weights=tally.log_weights),
        spans={column: _save_span(span) for column, span in tally.spans.items()},
        levels=[_save_levels(columns, counts) for columns, counts in tally.levels.items()],
        folds=[_save_fold(fold) for fold in reduced.folds],
    )
    return MOMENTS_FILE.encode(saved)


def read_moments(path: PathLike) -> Reduced:
    return MOMENTS_FILE.read(path, _restore)


def _restore(saved: schema.Moments) -> Reduced:
    tally = Tally(
        read=saved.counts.read,
        used=saved.counts.used,
        training=saved.counts.training,
        log_weights=saved.counts.log_weights,
        dropped=Counter(),
        spans={column: _restore_span(span) for column, span in saved.spans.items()},
        levels={crossing.columns: _restore_levels(crossing) for crossing in saved.levels},
    )
    return Reduced(
        encoding=restore_encoding(saved.encoding),
        readings=restore_readings(saved.readings),
        intercept=saved.intercept,
        bases=saved.bases,
        weights=saved.weights,
        weight_kind=saved.weight_kind,
        tally=tally,
        folds=[_restore_fold(fold) for fold in saved.folds],
    )


def _save_span(span: Span) -> schema.Span:
    return schema.Span(
        low=span.low, high=span.high, missing=span.missing, nonzero=span.nonzero, total=span.total, weight=span.weight
    )


def _restore_span(saved: schema.Span) -> Span:
    return Span(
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


def _restore_levels(saved: schema.Crossing) -> LevelCounts:
    return LevelCounts(
        rows=Counter({cell.levels: cell.rows for cell in saved.cells}),
        weight=Counter({cell.levels: cell.weight for cell in saved.cells}),
    )


def _save_fold(fold: Moments) -> schema.Fold:
    weight = Doubled.of(fold.weight)
    offset = Doubled.of(fold.offset)
    cross = Doubled.of(fold.cross)
    return schema.Fold(
        rows=fold.rows,
        weight=(float(weight.high), float(weight.low)),
        origin=fold.origin.tolist(),
        offset=(offset.high.tolist(), offset.low.tolist()),
        cross=(cross.high.tolist(), cross.low.tolist()),
        error=fold.error.tolist(),
        precision=fold.precision.tolist(),
    )


def _restore_fold(saved: schema.Fold) -> Moments:
    return Moments(
        rows=saved.rows,
        weight=Doubled(*np.array(saved.weight)),
        origin=np.array(saved.origin),
        offset=Doubled(*np.array(saved.offset)),
        cross=Doubled(*np.array(saved.cross)),
        error=np.array(saved.error),
        precise=np.ones(len(saved.origin), bool),
        precision=np.array(saved.precision),
    )
