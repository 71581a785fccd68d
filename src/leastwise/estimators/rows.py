"""What an estimator may ask of its training rows, in memory, on Dask or on a device."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, TypeVar

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.rows import ArrayRows, Rows
from leastwise.estimators.splits import SplitMoments

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock
    from leastwise.core.spool import Spool

T = TypeVar("T")


class TrainingRows(Rows, Protocol):
    """`MemoryRows`, `DaskRows` or `DeviceRows`. `inputs.training_rows` chooses between them."""

    @property
    def target_count(self) -> int: ...

    @property
    def is_flat(self) -> bool:
        """Whether y came as a plain vector, so that `coef_` should be one too."""

    @property
    def block(self) -> Block | None:
        """All the rows at once, if they are in memory."""

    @property
    def on_device(self) -> "DeviceBlock | None":
        """All the rows at once, if they are on a device."""

    @property
    def wide_block(self) -> "Block | DeviceBlock | None":
        """Either of those, but only if they are too wide for a cross-product matrix to pay."""

    def require_weight(self) -> None:
        """Refuse weights that are all zero, if that can be seen without a pass."""

    def naming_bad_cells(self) -> AbstractContextManager[None]:
        """A context in which an error about NaN or infinity says where the cell is."""

    def add_up(self, measure: Callable[[Block], Floats]) -> Floats:
        """The sum of an array over the rows' chunks. Rows in memory are a single chunk."""

    def held_locally(self) -> "ArrayRows | Spool":
        """The rows on this machine, for reading many times: Dask's are fetched only once."""

    def with_moments(self, use: Callable[[ColumnMoments], T]) -> T:
        """Hand `use` the rows' moments, and again more precisely if it raises `NeedsPrecision`."""

    def split_moments(self, cv: object, X: object, groups: object) -> SplitMoments:
        """The moments of all the rows, and of each split. X and `groups` go to the splitter."""
