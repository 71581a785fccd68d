"""An estimator's training rows, on a device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeVar, cast

import numpy as np
from sklearn import model_selection

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.devices.block import DeviceBlock
from leastwise.core.devices.device import Device, DeviceArray
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import NotFiniteError
from leastwise.core.rows import ArrayRows
from leastwise.core.wide import WideMoments, is_wide
from leastwise.errors import DataError
from leastwise.estimators.arrays import (
    NO_WEIGHT,
    checked_weights,
    not_finite_error,
    require_same_length,
)
from leastwise.estimators.in_memory import reweighted_splits, shared_out_folds
from leastwise.estimators.moments import fold_moments, with_dense_moments
from leastwise.estimators.placement import moved_within_library
from leastwise.estimators.splits import RowSplit, Split, SplitMoments, list_splits
from leastwise.support.tensors import from_tensor

T = TypeVar("T")

# These never read y, so it need not come to the host for them.
_SPLITTERS_BLIND_TO_TARGETS = (
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.KFold,
    model_selection.LeaveOneGroupOut,
    model_selection.LeaveOneOut,
    model_selection.LeavePGroupsOut,
    model_selection.PredefinedSplit,
    model_selection.RepeatedKFold,
    model_selection.ShuffleSplit,
    model_selection.TimeSeriesSplit,
)


@dataclass(frozen=True, slots=True)
class DeviceRows:
    """The `TrainingRows` of arrays on a device. Use them inside `device.computing()`."""

    on_device: DeviceBlock
    is_flat: bool = True

    @classmethod
    def of(cls, device: Device, X: DeviceArray, y: DeviceArray, weights: object) -> "DeviceRows":
        """X and y are on the device already. The weights may be anywhere."""
        count = X.shape[0]
        require_same_length(count, y.shape[0])
        targets = y[:, None] if y.ndim == 1 else y
        block = DeviceBlock.of(device, X, targets, weights_on(device, weights, count))
        return cls(on_device=block, is_flat=y.ndim == 1)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.on_device), self.on_device.width

    @property
    def target_count(self) -> int:
        return self.on_device.target_count

    @property
    def block(self) -> None:
        return None

    @property
    def wide_block(self) -> DeviceBlock | None:
        block = self.on_device
        return block if is_wide(len(block), block.feature_count) else None

    def require_weight(self) -> None:
        if not self.on_device.weighted_rows:
            raise DataError(NO_WEIGHT)

    @contextmanager
    def naming_bad_cells(self) -> Iterator[None]:
        block = self.on_device
        try:
            yield
        except NotFiniteError:
            y = block.targets[:, 0] if block.target_count == 1 else block.targets
            raise not_finite_on(block.device, X=block.dense, y=y) from None

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """The rows are one block. Only a measure that knows devices is ever handed them."""
        return measure(cast(Block, self.on_device))

    def add_up(self, measure: Callable[[Block], Floats]) -> Floats:
        return measure(self.on_device.on_host())

    def held_locally(self) -> ArrayRows:
        return ArrayRows(self.on_device.on_host())

    def with_moments(self, use: Callable[[ColumnMoments], T]) -> T:
        if self.wide_block is not None:
            return use(WideMoments.of(self.on_device))
        return with_dense_moments(self, use)

    def split_moments(self, cv: object, X: object, groups: object) -> SplitMoments:
        """A splitter lists its rows on the host, and their numbers are sent to the device."""
        count, _ = self.shape
        splits = list_splits(cv, count, X, self._targets_for(cv), groups)
        if self.wide_block is not None:
            return reweighted_splits(WideMoments.of(self.on_device), splits)
        if shared_out_folds(splits, self.shape, self.target_count) is not None:
            in_folds = replace(self.on_device, folds=tuple(split.held for split in splits))
            return SplitMoments.of_folds(fold_moments(DeviceRows(in_folds), len(splits)), splits)
        (whole,) = fold_moments(self)
        return SplitMoments.of(whole, map(self._measured, splits))

    def _targets_for(self, cv: object) -> Floats | None:
        is_listed = cv is None or isinstance(cv, Integral) or not hasattr(cv, "split")
        if is_listed or type(cv) in _SPLITTERS_BLIND_TO_TARGETS:
            return None
        targets = self.on_device.labels().targets
        return targets[:, 0] if self.target_count == 1 else targets

    def _measured(self, split: RowSplit) -> Split:
        count, _ = self.shape
        return Split(
            training=_moments_of(self.on_device.only(split.training_rows(count))),
            held=_moments_of(self.on_device.only(split.held_rows(count))),
            held_rows=split.held,
        )


def _moments_of(block: DeviceBlock) -> DenseMoments:
    (moments,) = fold_moments(DeviceRows(block))
    return moments


def weights_on(device: Device, weights: object, count: int) -> DeviceArray | None:
    """`sample_weight` on the device, once it is checked. Bad weights are named on the host."""
    if weights is None:
        return None
    there = moved_within_library(weights, device)
    if there is not None and there.shape == (count,):
        widened = device.widened(there)
        if device.download(device.xp.all((widened >= 0) & (widened < np.inf))):
            return there
    return device.upload(checked_weights(from_tensor(weights), count, first_row=0))


def not_finite_on(device: Device, **arrays: DeviceArray) -> DataError:
    """As `not_finite_error`. Only the first row with such a cell comes to the host."""
    xp = device.xp
    for name, array in arrays.items():
        is_bad = ~xp.isfinite(array)
        bad_rows = xp.any(is_bad, axis=1) if array.ndim > 1 else is_bad
        if device.download(xp.any(bad_rows)):
            row = int(device.download(xp.argmax(xp.astype(bad_rows, xp.int8))))
            cells = device.download(device.widened(array[row : row + 1, ...]))
            return not_finite_error(row, **{name: cells})
    return not_finite_error()
