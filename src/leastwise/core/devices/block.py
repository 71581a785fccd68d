"""A block of rows that lives on a device."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.core.arrays import EPSILON, SINGLE_EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import GLANCE_ROWS, NARROW_SHARE, Block
from leastwise.core.devices.device import Device, DeviceArray


class Stretch(NamedTuple):
    """Some rows on a device, in float64."""

    features: DeviceArray
    targets: DeviceArray
    weights: DeviceArray | None


class DeviceSource(Protocol):
    """Rows that a device can be given a stretch at a time."""

    @property
    def device(self) -> Device: ...

    @property
    def precision(self) -> Floats:
        """The relative rounding that each column may carry."""

    @property
    def weighted_rows(self) -> int:
        """How many rows have a positive weight."""

    def __len__(self) -> int: ...

    def stretch(self, cut: slice) -> Stretch: ...

    def sample(self, count: int) -> Block:
        """On the host: at least so many rows if there are as many, evenly spread."""

    def extremes(self) -> Block:
        """On the host: rows among which is each column's greatest size, or its NaN."""

    def by_fold(self, count: int) -> Iterator["DeviceSource"]:
        """The rows of each of so many folds."""


@dataclass(frozen=True, slots=True)
class UploadedBlock:
    """The `DeviceSource` of rows on the host."""

    device: Device
    block: Block

    @property
    def precision(self) -> Floats:
        return self.block.column_precision()

    @property
    def weighted_rows(self) -> int:
        return self.block.weighted_rows

    def __len__(self) -> int:
        return len(self.block)

    def stretch(self, cut: slice) -> Stretch:
        rows = self.block[cut]

        def moved(values: Floats) -> DeviceArray:
            return self.device.widened(self.device.upload(values))

        return Stretch(
            features=moved(rows.features()),
            targets=moved(rows.targets),
            weights=None if rows.weights is None else moved(rows.weights),
        )

    def sample(self, count: int) -> Block:
        return self.block

    def extremes(self) -> Block:
        return self.block

    def by_fold(self, count: int) -> Iterator["UploadedBlock"]:
        folds = self.block.folds
        if folds is None:
            yield self
            return
        for fold in range(count):
            yield replace(self, block=self.block.take(np.flatnonzero(folds == fold)))


@dataclass(frozen=True, slots=True)
class DeviceBlock:
    """The `DeviceSource` of dense arrays that are there already, each in the dtype that it came in.

    Use it inside `device.computing()`.
    """

    device: Device
    dense: DeviceArray  # rows × features
    targets: DeviceArray  # rows × targets
    weights: DeviceArray | None
    precision: Floats
    chosen: range | Integers | None = None  # the rows that count; None stands for all
    folds: tuple[slice | Integers, ...] = ()  # the rows of each, if there are several

    @classmethod
    def of(
        cls, device: Device, dense: DeviceArray, targets: DeviceArray, weights: DeviceArray | None
    ) -> "DeviceBlock":
        precision = np.full(dense.shape[1] + targets.shape[1], EPSILON)
        block = cls(
            device=device, dense=dense, targets=targets, weights=weights, precision=precision
        )
        if dense.dtype != device.xp.float64 and device.xp.isdtype(dense.dtype, "real floating"):
            precision[: block.feature_count] = block._narrow_precision()
        return block

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def sparse(self) -> None:
        """As a `Block` has, but there are no sparse columns on a device."""

    @property
    def _rows(self) -> range | Integers:
        return range(self.dense.shape[0]) if self.chosen is None else self.chosen

    @property
    def feature_count(self) -> int:
        return self.dense.shape[1]

    @property
    def target_count(self) -> int:
        return self.targets.shape[1]

    @property
    def width(self) -> int:
        return self.feature_count + self.target_count

    def only(self, rows: slice | Integers) -> "DeviceBlock":
        """These rows of the arrays. Nothing is copied until a stretch of them is asked for."""
        every = range(self.dense.shape[0])
        return replace(self, chosen=every[rows] if isinstance(rows, slice) else rows, folds=())

    def stretch(self, cut: slice) -> Stretch:
        device = self.device
        rows = self._rows[cut]
        numbers = None if isinstance(rows, range) else device.upload(rows)

        def picked(array: DeviceArray) -> DeviceArray:
            if isinstance(rows, range):
                end = min(rows.stop, array.shape[0])
                return device.widened(array[rows.start : end : rows.step, ...])
            return device.widened(device.xp.take(array, numbers, axis=0))

        return Stretch(
            features=picked(self.dense),
            targets=picked(self.targets),
            weights=None if self.weights is None else picked(self.weights),
        )

    def stretches(self, width: int | None = None) -> Iterator[Stretch]:
        """All the rows, in stretches short enough for an array of each of this width."""
        return map(self.stretch, bounded_cuts(len(self), width or self.width, self.device))

    def by_fold(self, count: int) -> Iterator["DeviceBlock"]:
        return map(self.only, self.folds) if self.folds else iter([self])

    def sample(self, count: int) -> Block:
        features, targets, _ = self.stretch(slice(None, None, max(1, len(self) // count)))
        return self._split_on_host(self.device.xp.concat([features, targets], axis=1))

    def extremes(self) -> Block:
        xp = self.device.xp
        sizes = self.device.zeros(self.width)
        for features, targets, _ in self.stretches():
            in_stretch = [xp.max(xp.abs(columns), axis=0) for columns in (features, targets)]
            sizes = xp.maximum(sizes, xp.concat(in_stretch))
        return self._split_on_host(sizes[None, :])

    def labels(self) -> Block:
        """A copy on the host of the targets and weights alone."""
        precision = self.precision[self.feature_count :]
        return replace(self, dense=self.dense[:, :0], precision=precision).on_host()

    def on_host(self) -> Block:
        """A copy of all the rows, in float64."""
        features, targets, weights = self.stretch(slice(None))
        download = self.device.download
        return Block(
            dense=download(features),
            targets=download(targets),
            weights=None if weights is None else download(weights),
            precision=self.precision,
        )

    def _split_on_host(self, columns: DeviceArray) -> Block:
        table = self.device.download(columns)
        return Block(dense=table[:, : self.feature_count], targets=table[:, self.feature_count :])

    @property
    def weighted_rows(self) -> int:
        if self.weights is None or not len(self):
            return len(self)
        xp = self.device.xp
        weights_alone = replace(self, dense=self.dense[:, :0], targets=self.targets[:, :0])
        counts = [xp.count_nonzero(rows.weights) for rows in weights_alone.stretches(width=1)]
        return int(self.device.download(xp.stack(counts)).sum())

    def _narrow_precision(self) -> Floats:
        """Of features in a float shorter than float64, by the rule of `stored_precision`.

        Floats shorter than float32 count as float32, as they do on the host. With their own
        rounding, columns that are merely correlated would be called redundant.
        """
        is_exact = self.only(slice(GLANCE_ROWS))._hold_exact_integers()
        if is_exact.any():
            is_exact = self._hold_exact_integers()
        return np.where(is_exact, EPSILON, SINGLE_EPSILON * NARROW_SHARE)

    def _hold_exact_integers(self) -> Mask:
        largest = 2 / SINGLE_EPSILON
        xp = self.device.xp
        by_stretch = [
            xp.all((features == xp.round(features)) & (xp.abs(features) <= largest), axis=0)
            for features, _, _ in self.stretches()
        ]
        return self.device.download(xp.all(xp.stack(by_stretch), axis=0))


def bounded_cuts(rows: int, width: int, device: Device) -> list[slice]:
    """Cuts of so many rows, each short enough for the device to work on at once."""
    length = max(1, device.cells // max(width, 1))
    return [slice(start, min(start + length, rows)) for start in range(0, rows, length)]
