"""What the pipeline and the methods may ask of their training data."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

from leastwise.core.column_moments import ColumnMoments
from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import DerivedColumns
from leastwise.design.encoder import FittedEncoder
from leastwise.design.folds.splits import Splitter
from leastwise.design.terms import Factor
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.tables.cells.column_types import ColumnType

if TYPE_CHECKING:
    from leastwise.design.absorbed.removal import Absorption

T = TypeVar("T")


class TrainingData(Protocol):
    """Rows in folds. Validation and test rows, if there are any, are two more folds at the end."""

    @property
    def encoder(self) -> FittedEncoder: ...

    @property
    def derived(self) -> DerivedColumns:
        """How the columns that no table stores are worked out."""

    @property
    def column_types(self) -> dict[str, ColumnType]:
        """Of the features."""

    @property
    def intercept(self) -> bool: ...

    @property
    def weights(self) -> str | None:
        """The name of their column."""

    @property
    def weight_kind(self) -> str: ...

    @property
    def by_frequency(self) -> bool:
        """Whether a weight counts its row's copies. If not, it is the row's precision."""

    @property
    def counted_rows(self) -> float | None:
        """How many the training rows count as, if they were scaled."""

    @property
    def na(self) -> tuple[str, ...]:
        """The user's own marks for missing."""

    @property
    def where(self) -> str | None:
        """The condition that chose the rows."""

    @property
    def splitter(self) -> Splitter: ...

    @property
    def dataset(self) -> Dataset | None:
        """The rows themselves, if they can still be read."""

    @property
    def folds(self) -> Sequence[ColumnMoments]:
        """Each fold's moments, as precise as `with_enough_precision` last needed them."""

    @property
    def original_targets(self) -> Sequence[ColumnMoments]:
        """Each fold's moments of the target alone, with any transform undone."""

    def with_enough_precision(self, use: Callable[[Sequence[ColumnMoments]], T]) -> T:
        """Call `use` on the folds' moments, and again on better ones if they prove too coarse.

        With instruments they are the joint moments, of which `folds` has only the model's columns.
        """

    def findings(self) -> list[Finding]:
        """What was done to the data."""


def filled_folds(data: TrainingData) -> list[int]:
    """The folds that have rows, whether or not they train."""
    return [fold for fold, moments in enumerate(data.folds) if moments.rows]


def sets_rows_aside(dataset: Dataset) -> bool:
    """Whether any rows are kept for validation or a test."""
    return dataset.fold_count > dataset.splitter.training_folds


def distinct_rows(data: TrainingData, rows: Residuals) -> Residuals:
    """Without any copies of a row, which a check would take for new evidence."""
    return rows.without_copies() if data.dataset and data.dataset.copies else rows


def absorption_of(data: TrainingData) -> "Absorption | None":
    """The effects that were taken out of the rows, if any were."""
    return data.dataset.absorption if data.dataset else None


def absorbed_count(data: TrainingData) -> int:
    """The degrees of freedom that absorbed effects take, besides the intercept's."""
    absorption = absorption_of(data)
    return absorption.panel.effect_count - 1 if absorption else 0


def absorbed_terms(data: TrainingData) -> frozenset[frozenset[Factor]]:
    """The lower terms that the model's products lack, but that its absorbed effects span."""
    absorption = absorption_of(data)
    return absorption.lower_terms if absorption else frozenset()


def observations(data: TrainingData, moments: ColumnMoments) -> float:
    """How many rows the moments hold, each counted as often as its frequency weight says."""
    if data.by_frequency:
        return moments.total_weight
    return data.counted_rows or moments.rows
