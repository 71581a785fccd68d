"""Whether two models have the same target, rows, weights and folds, and so can be compared."""

import math
import operator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.dataset import Dataset
from leastwise.design.fingerprints import cell_hashes, cell_numbers
from leastwise.design.row_filter import RowFilter, table_positions, take_rows
from leastwise.design.terms import Factor
from leastwise.fitting.comparison.records import Candidate
from leastwise.tables.table import Chunk

Difference = Literal["target", "scale", "rows", "values", "weights", "folds", "scored", "unknown"]

SAME_FIGURE = 1e-11  # two sums over the same rows differ by less, in whatever order they are taken


class Sameness:
    """Tells what sets two models apart. It reads a model's rows once, if it has them."""

    def __init__(self, *, shares_rows: bool) -> None:
        self._shares_rows = shares_rows  # whether the models were fitted together
        self._digests: dict[Candidate, _Digest] = {}

    def in_fit(self, first: Candidate, second: Candidate) -> Difference | None:
        """What keeps their likelihoods from being compared, if anything does."""
        if difference := self._in_data(first, second):
            return difference
        return None if _is_on_scale(first, second) else "scale"

    def in_held_out(self, first: Candidate, second: Candidate) -> Difference | None:
        """Likewise for their held-out errors. Those are in the target's own units, at any scale."""
        if difference := self._in_data(first, second):
            return difference
        share_other_loss = first.aim == second.aim and first.aim.loss != "squared"
        if share_other_loss and not _is_on_scale(first, second):
            return "scale"  # such a loss is measured on the fitted scale
        name = first.held_out_set
        if name != second.held_out_set:
            return "folds"
        if self._shares_rows or name is None:
            return None
        has_effects = first.result.design.absorbed or second.result.design.absorbed
        if has_effects and not _have_same_figures(first, second, name):
            return "scored"
        if self._have_rows(first, second):
            is_same = self._digest(first).folds == self._digest(second).folds
        else:
            is_same = _have_same_figures(first, second, name)
        return None if is_same else "folds"

    def rests_on_figures(self, candidate: Candidate) -> bool:
        """Whether it has no rows, so that only their count and spread can be checked."""
        return not self._shares_rows and candidate.provenance.dataset is None

    def _in_data(self, first: Candidate, second: Candidate) -> Difference | None:
        if _own_units(first) != _own_units(second):
            return "target"
        if self._shares_rows:
            return None
        if first.training_rows != second.training_rows:
            return "rows"
        if _weight_kind(first) != _weight_kind(second):
            return "weights"
        if self._have_rows(first, second):
            return self._digest(first).difference(self._digest(second))
        if any(one.result.summary.has_finding("withheld") for one in (first, second)):
            return "unknown"  # its figures are rounded
        if _have_same_figures(first, second, "train"):
            return None
        has_same_weights = first.result.summary.weights == second.result.summary.weights
        return "rows" if has_same_weights else "weights"

    def _have_rows(self, *candidates: Candidate) -> bool:
        return not any(map(self.rests_on_figures, candidates))

    def _digest(self, candidate: Candidate) -> "_Digest":
        if candidate not in self._digests:
            assert candidate.provenance.dataset
            self._digests[candidate] = _digest_of(candidate.provenance.dataset)
        return self._digests[candidate]


def _own_units(candidate: Candidate) -> Factor:
    """What the model predicts, once any transform is undone."""
    return candidate.result.encoding.target.outcome


def _is_on_scale(first: Candidate, second: Candidate) -> bool:
    return first.result.encoding.target == second.result.encoding.target


def _weight_kind(candidate: Candidate) -> str | None:
    weights = candidate.result.summary.weights
    return weights["kind"] if weights else None


def _have_same_figures(first: Candidate, second: Candidate, name: str) -> bool:
    """The error of predicting the mean depends on every row of a set, its weight and its fold."""
    ours = first.result.summary.metrics[name]
    theirs = second.result.summary.metrics[name]
    if ours["rows"] != theirs["rows"] or ours.get("folds") != theirs.get("folds"):
        return False
    our_error = ours.get("mean_rmse", ours["baseline_rmse"])
    their_error = theirs.get("mean_rmse", theirs["baseline_rmse"])
    if our_error is None or their_error is None:
        return False
    return math.isclose(our_error, their_error, rel_tol=SAME_FIGURE)


class _Digest(NamedTuple):
    """Sums of hashes, one for each row, so that the order of the rows does not matter."""

    read: int  # the table's rows
    places: int  # of the training rows in the table
    targets: int  # of the training rows
    weights: int  # of those, each with its target
    features: dict[tuple[str, str], int]  # likewise, by column and kind
    folds: tuple[int, ...]  # for each table: of every row's target, weight and fold

    def difference(self, other: "_Digest") -> Difference | None:
        # Rows keep their places only in one table: the other may have had its gaps taken out.
        took_other_places = self.read == other.read and self.places != other.places
        if took_other_places or self.targets != other.targets:
            return "rows"
        shared = self.features.keys() & other.features.keys()
        if any(self.features[column] != other.features[column] for column in shared):
            return "values"
        return None if self.weights == other.weights else "weights"


def _digest_of(dataset: Dataset) -> _Digest:
    features = tuple(dataset.specification.features)
    by_table: list[list[int]] = []
    for scan, row_filter in dataset.sources:
        hasher = _Hasher(
            row_filter=row_filter,
            targets=tuple(dataset.formula.target.columns),
            features=() if by_table else features,
            training_folds=dataset.splitter.training_folds,
        )
        by_table.append(scan.reduce(hasher, operator.add).tolist())
    _, read, places, targets, weights, *of_features = by_table[0]
    kinds = [(name, dataset.reader.column_types[name].kind) for name in features]
    return _Digest(
        read=read,
        places=places,
        targets=targets,
        weights=weights,
        features=dict(zip(kinds, of_features, strict=True)),
        folds=tuple(sums[0] for sums in by_table),
    )


@dataclass(frozen=True, slots=True)
class _Hasher:
    """A chunk's sums: `folds`, and then the other parts of a `_Digest` in their order."""

    row_filter: RowFilter
    targets: tuple[str, ...]
    features: tuple[str, ...]
    training_folds: int

    def __call__(self, chunk: Chunk) -> Integers:
        filtered = self.row_filter(chunk)

        def hashes(numbers: Floats) -> Integers:
            return cell_hashes(numbers[None])[0]

        def of_column(name: str) -> Integers:
            numbers = cell_numbers(chunk, self.row_filter.reader, name)
            return hashes(take_rows(numbers, filtered.rows))

        targets = np.sum([of_column(name) for name in self.targets], axis=0)
        weighted = targets if filtered.weights is None else targets * hashes(filtered.weights)
        trains = filtered.folds < self.training_folds
        sums = [
            (weighted * hashes(filtered.folds)).sum(),
            chunk.count,
            hashes(table_positions(chunk, filtered.rows))[trains].sum(),
            targets[trains].sum(),
            weighted[trains].sum(),
            *((targets * of_column(name))[trains].sum() for name in self.features),
        ]
        return np.array(sums, np.uint64)
