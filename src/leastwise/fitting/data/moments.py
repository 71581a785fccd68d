"""A table reduced to its moments, which can be kept, merged, and fitted without the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from leastwise.core.column_moments import ColumnMoments, target_alone
from leastwise.core.forgetting import merge_into_heavier, scaled
from leastwise.core.moments import DenseMoments, merge_foldwise
from leastwise.core.passes import LARGEST
from leastwise.design.derived.definitions import NONE_DERIVED, DerivedColumns
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.folds.splits import Splitter
from leastwise.design.levels import find_level, settle
from leastwise.design.terms import Term, numeric_width, term_name
from leastwise.design.training_summary import TrainingSummary
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.fitting.data.counted_rows import CountedRows, scaled_summary
from leastwise.fitting.data.units import check_same_units
from leastwise.support.wording import counted, figure, listed
from leastwise.tables.cells.column_types import ColumnType

T = TypeVar("T")


@dataclass(frozen=True)
class SavedMoments:
    """Implements `TrainingData`."""

    encoding: Encoding
    column_types: dict[str, ColumnType]
    units: dict[str, str]  # of the columns that have any, the target and the weights among them
    na: tuple[str, ...]  # the user's own marks for a missing value
    conditions: tuple[str | None, ...]  # the distinct ones that chose the merged tables' rows
    intercept: bool
    declared: dict[str, str | None]  # the categories that the user named, with any baseline
    weights: str | None
    weight_kind: str
    summary: TrainingSummary
    folds: list[DenseMoments]  # in double-double, since the rows cannot be read again
    derived: DerivedColumns = NONE_DERIVED
    counted: CountedRows | None = None  # only if some of the rows were scaled

    @property
    def by_frequency(self) -> bool:
        return self.weight_kind == "frequency"

    @property
    def counted_rows(self) -> float | None:
        return self.counted.total if self.counted else None

    @property
    def observations(self) -> float:
        """How many the rows count as."""
        if self.by_frequency:
            return sum(fold.total_weight for fold in self.folds)
        return self._counted_or_in_full().total

    @property
    def dataset(self) -> None:
        return None

    @property
    def where(self) -> str | None:
        return self.conditions[0] if len(self.conditions) == 1 else None

    @property
    def splitter(self) -> Splitter:
        return Splitter(len(self.folds))

    @cached_property
    def encoder(self) -> FittedEncoder:
        """A baseline is chosen only now, since merging may change which level is the commonest."""
        encoding = self.encoding
        baselines = {}
        for column, levels in encoding.levels.items():
            asked = self.declared.get(column)
            if asked is not None:
                baselines[column] = find_level(column, asked, levels, encoding.case_sensitive)
            else:
                counts = self.summary.levels[column,]
                _, baselines[column] = settle(counts, encoding.case_sensitive, self.by_frequency)
        return FittedEncoder(
            encoding=encoding, baselines=baselines, declared=self.declared, summary=self.summary
        )

    @property
    def original_targets(self) -> list[ColumnMoments]:
        return [target_alone(fold).coarse() for fold in self.folds]

    def with_enough_precision(self, use: Callable[[Sequence[ColumnMoments]], T]) -> T:
        return use(self.folds)

    def findings(self) -> list[Finding]:
        findings = []
        if len(self.conditions) > 1:
            given = listed(filter(None, self.conditions))
            message = f"The merged moments had their rows chosen in different ways: {given}."
            findings.append(note("where", message))
        if self.counted:
            message = (
                f"The moments were scaled, so the standard errors, tests and scores take their "
                f"{counted(self.summary.used, 'row')} as {figure(self.observations)} observations."
            )
            findings.append(note("scaled", message))
        return findings

    def scaled(self, factor: float) -> "SavedMoments":
        """The moments in which each row counts for `factor` times what it did."""
        if factor == 1:
            return self
        squares = [max(fold.total_weight, fold.sums_of_squares.max()) for fold in self.folds]
        if factor * float(max(*squares, self.observations)) > LARGEST**2:
            raise OptionError(
                f"Scaled by {factor:g}, the sums of these moments would pass {LARGEST**2:.0e}. "
                "Scale the other moments down instead."
            )
        return replace(
            self,
            summary=scaled_summary(self.summary, factor),
            folds=[scaled(fold, factor) for fold in self.folds],
            counted=self._counted_or_in_full().scaled(factor),
        )

    def as_counted(self) -> "SavedMoments":
        """What a fit is to see: each fold and level with the rows that it now counts for."""
        if self.counted is None:
            return self
        if self.observations < 1:
            raise DataError(
                f"These moments were scaled to {figure(self.observations)} of an observation, "
                "which is too little to fit. Add newer moments to them, or scale them less."
            )
        summary = self.counted.in_summary(self.summary)
        return replace(self, summary=summary, folds=self.counted.in_folds(self.folds))

    def merge(self, other: "SavedMoments") -> "SavedMoments":
        """The moments of both tables' rows, with every level that either has."""
        self._check_mergeable(other)
        check_same_units(self.units, other.units)
        summary = self.summary.merge(other.summary)
        levels = {}
        for column in self.encoding.levels:
            counts = summary.levels[column,]
            levels[column], _ = settle(counts, self.encoding.case_sensitive, by_frequency=False)
        encoding = replace(self.encoding, levels=levels)
        our_folds = self._widened(encoding)
        their_folds = other._widened(encoding)
        if self.counted or other.counted:
            counted_rows = self._counted_or_in_full().merge(other._counted_or_in_full())
            folds = list(map(merge_into_heavier, our_folds, their_folds))
        else:
            counted_rows = None
            folds = merge_foldwise(our_folds, their_folds)
        # Bare numbers take the unit of the others, which new rows are then held to.
        gained = {
            name: other.column_types[name]
            for name in self.column_types
            if name in other.units and name not in self.units
        }
        return replace(
            self,
            encoding=encoding,
            column_types=self.column_types | gained,
            units=other.units | self.units,
            na=tuple(dict.fromkeys(self.na + other.na)),
            conditions=tuple(dict.fromkeys(self.conditions + other.conditions)),
            summary=summary,
            folds=folds,
            counted=counted_rows,
        )

    def _counted_or_in_full(self) -> CountedRows:
        return self.counted or CountedRows.in_full(self.folds, self.summary)

    def _check_mergeable(self, other: "SavedMoments") -> None:
        their_aspects = other._aspects()
        for aspect, ours in self._aspects().items():
            theirs = their_aspects[aspect]
            if ours != theirs:
                differing = listed(sorted(set(ours) ^ set(theirs)) or ours)
                raise DataError(
                    f"These moments have different {aspect} ({differing}). "
                    "Compute both with the same formula and options."
                )

    def _aspects(self) -> dict[str, list[str]]:
        """What two sets of moments must have in common, in words that a message can show."""
        encoding = self.encoding
        terms = [f"{encoding.target.column} ~", *map(term_name, encoding.terms)]
        if not self.intercept:
            terms.append("- 1")
        case = " by case" if encoding.case_sensitive else ""
        column_types = {**self.column_types, **self.derived.sources}
        kinds = [f"{name}: {entry.kind}{case}" for name, entry in column_types.items()]
        return {
            "terms": terms,
            "kinds of column": kinds,
            "weights": [f"{self.weights}, {self.weight_kind}"],
            "folds": [str(len(self.folds))],
        }

    def _widened(self, wider: Encoding) -> list[DenseMoments]:
        """The folds, in the columns of an encoding that has more levels.

        A level that these rows lack is zero in all of them, just like the column for a new level.
        """
        own = self.encoding
        if wider == own:
            return self.folds
        sources = np.full(wider.width + 1, own.width)  # the last is the target
        for term, wider_columns, own_columns in zip(
            wider.terms, wider.term_columns, own.term_columns, strict=True
        ):
            for at, levels in enumerate(wider.combinations(term)):
                first = _position_in_term(own, term, levels)
                sources[wider_columns[at]] = own_columns[first + at % numeric_width(term)]
        return [fold.select(sources) for fold in self.folds]


def _position_in_term(encoding: Encoding, term: Term, levels: dict[str, str | None]) -> int:
    """The first of a term's columns to have these levels. None stands for a new one."""

    def code_of(column: str) -> int:
        level = levels[column]
        return len(encoding.levels[column]) if level is None else encoding.code(column, level)

    return int(encoding.combination(term, code_of))
