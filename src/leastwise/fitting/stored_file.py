"""The form in which moments are saved."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.core.doubled import Doubled
from leastwise.core.moments import Moments
from leastwise.fitting.stored import Reduced
from leastwise.tables.cells.reading import Reading
from leastwise.tables.encoding import Encoding
from leastwise.tables.placement import LevelCounts, Span, Tally


@dataclass(frozen=True)
class _Fold:
    rows: int
    weight: tuple[float, float]  # double-double numbers are a high part, then a low one
    origin: np.ndarray
    offset: np.ndarray
    cross: np.ndarray
    error: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class ReducedFile:
    """`Reduced` in the plain types that JSON has."""

    encoding: Encoding
    readings: dict[str, Reading]
    intercept: bool
    bases: dict[str, str]
    weights: str | None
    weight_kind: str
    counts: tuple[int, int, int, float]
    spans: dict[str, Span]
    levels: list[tuple[tuple[str, ...], list[tuple[tuple[str, ...], int, float]]]]
    folds: list[_Fold]

    @classmethod
    def of(cls, reduced: Reduced) -> "ReducedFile":
        def both(numbers: Any) -> Any:
            return np.array([Doubled.of(numbers).high, Doubled.of(numbers).low])

        tally = reduced.tally
        levels = [
            (columns, [(names, rows, float(one.weight[names])) for names, rows in one.rows.items()])
            for columns, one in tally.levels.items()
        ]
        folds = [
            _Fold(f.rows, both(f.weight), f.origin, both(f.offset), both(f.cross), f.error, f.precision)
            for f in reduced.folds
        ]
        shared = (
            reduced.encoding,
            reduced.readings,
            reduced.intercept,
            reduced.bases,
            reduced.weights,
            reduced.weight_kind,
        )
        return cls(*shared, (tally.read, tally.used, tally.training, tally.log_weights), tally.spans, levels, folds)

    def restored(self) -> Reduced:
        width = self.encoding.width + 1
        levels = {
            columns: LevelCounts(
                Counter({names: rows for names, rows, _ in cells}),
                Counter({names: weight for names, _, weight in cells}),
            )
            for columns, cells in self.levels
        }
        folds = [
            Moments(
                f.rows,
                Doubled(*np.array(f.weight)),
                f.origin,
                Doubled(*f.offset),
                Doubled(*f.cross),
                f.error,
                np.ones(width, bool),
                f.precision,
            )
            for f in self.folds
        ]
        tally = Tally(*self.counts, Counter(), self.spans, levels)
        return Reduced(
            self.encoding, self.readings, self.intercept, self.bases, self.weights, self.weight_kind, tally, folds
        )
