"""What a solver may ask of a set of rows, and what can be done with any moments that answer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Protocol, Self, TypeVar

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.double_double import Numbers


class ColumnMoments(Protocol):
    """What a solver may ask of a set of rows, whether or not their cross-products are stored.

    `DenseMoments` stores the matrix. `WideMoments` keeps the rows, for data too wide for one.
    """

    @property
    def rows(self) -> int:
        """How many rows have a positive weight."""

    @property
    def width(self) -> int:
        """How many columns there are, the targets last."""

    @property
    def total_weight(self) -> float:
        """The sum of the rows' weights."""

    @property
    def mean(self) -> Numbers:
        """Each column's weighted mean."""

    @property
    def sums_of_squares(self) -> Floats:
        """Each column's weighted sum of squares about its mean."""

    @property
    def deviations(self) -> Floats:
        """Each column's population standard deviation."""

    @property
    def precision(self) -> Floats:
        """The relative rounding of each column as it was given."""

    @property
    def error(self) -> Floats:
        """About how far arithmetic has moved each column's sum of squares."""

    @property
    def noise(self) -> Floats:
        """The sum of squares that rounding the input alone could have given each column."""

    def cross_products(self) -> Floats:
        """The width × width matrix of centred cross-products, in float64. Do not write to it."""

    def merge(self, other: Self) -> Self:
        """The moments of both sets of rows."""

    def select(self, columns: Sequence[int] | Integers) -> "ColumnMoments":
        """The moments of these columns, in this order."""

    @property
    def is_precise(self) -> bool:
        """Whether they are held in double-double."""

    def coarse(self) -> Self:
        """The same moments in float64, which is many times quicker to merge and to solve."""

    def about_zero(self) -> Self:
        """Moments for a model through the origin: zero means, and uncentred cross-products."""

    def squared_error(self, slopes: Floats, intercept: float) -> float:
        """The weighted sum of squared residuals of a model for the last column."""

    def squared_errors(self, slopes: Floats, intercepts: Floats) -> Floats:
        """The same for each row of slopes, in float64, which is enough to compare them."""


M = TypeVar("M", bound=ColumnMoments)


def merge_all(folds: Iterable[M]) -> M:
    """The moments of all these sets of rows, merged from left to right."""
    return reduce(lambda first, second: first.merge(second), folds)


def all_but_each(folds: Sequence[M], outside: M | None = None) -> Iterator[M]:
    """For each fold in turn, the moments of all the others, and of `outside` if it is given.

    They are merged, in k log k steps, because subtracting a fold that holds an outlier would cancel
    every digit.
    """
    if len(folds) == 1:
        assert outside is not None
        yield outside
        return
    middle = len(folds) // 2
    left = folds[:middle]
    right = folds[middle:]
    beyond = [] if outside is None else [outside]
    yield from all_but_each(left, outside=merge_all([*right, *beyond]))
    yield from all_but_each(right, outside=merge_all([*left, *beyond]))


def target_alone(moments: ColumnMoments) -> ColumnMoments:
    """The moments of the last column."""
    return moments.select([moments.width - 1])


def has_rows_in(moments: ColumnMoments, levels: Mask) -> bool:
    """Whether any row has one of these levels: only a column of exact zeros carries no error."""
    return bool(moments.error[:-1][levels].any())
