"""Moments on a device, from matrix products in float64.

A stretch of rows is shifted and cut into batches, which are multiplied side by side and then added.
That keeps a GPU busy on narrow data, and keeps each running sum short. Nothing waits for the
device until the sums are fetched.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.accumulators.plain import SIGNIFICAND_BITS, SLICE_ROWS, precise_product
from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.devices.block import DeviceBlock, DeviceSource, Stretch, UploadedBlock
from leastwise.core.devices.device import Device, DeviceArray
from leastwise.core.devices.finding import device_named
from leastwise.core.double_double import DoubleDouble, Numbers, rounded
from leastwise.core.moments import DenseMoments, TargetSums

FEWEST_BATCH_ROWS = 256  # enough to repay writing out a narrow batch's products
BATCH_ROWS_PER_COLUMN = 2  # so that a batch's products take less room than its rows
PRECISE_ARRAYS = 4  # a precise pass holds about so many times more arrays than a fast one

# A running sum of n squares is off by about √n / 8 of EPSILON: each step rounds by 0.21 of that,
# and the partial sums' root mean square is 1 / √3 of the total.
ROUNDING_GROWTH = 1 / 8


class Measured(NamedTuple):
    moments: DenseMoments
    squares: Floats  # each column's sum of them, about the origin


@dataclass(frozen=True, slots=True)
class DeviceAccumulator:
    """Sums ZᵀZ with Z = √weights · [columns − origin, 1], and separate targets' products with Z."""

    device: Device
    origin: Floats
    precise: bool  # whether to sum in double-double
    separate_targets: bool

    def measure(self, rows: DeviceSource) -> Measured:
        with self.device.computing(), np.errstate(all="ignore"):
            origin = self.device.upload(self.origin)
            first, *others = self._cuts(len(rows))
            totals = self._sums(rows.stretch(first), origin)
            for cut in others:
                sums = self._sums(rows.stretch(cut), origin)
                totals = [total + more for total, more in zip(totals, sums, strict=True)]
            measured = self._centred(rows, *map(self._fetched, totals))
        if self.precise:
            return measured
        longest_sum = min(len(rows), self._batch_rows) + len(others)
        growth = max(1.0, ROUNDING_GROWTH * math.sqrt(longest_sum))
        moments = replace(measured.moments, error=growth * measured.moments.error)
        return measured._replace(moments=moments)

    @property
    def _batch_rows(self) -> int:
        if self.precise:
            return SLICE_ROWS
        width = len(self.origin)
        fitting = self.device.cells // width
        return max(FEWEST_BATCH_ROWS, min(BATCH_ROWS_PER_COLUMN * width, fitting))

    def _cuts(self, count: int) -> list[slice]:
        """Stretches of whole batches, and then the rows left over. There is always one."""
        width = len(self.origin)
        batch_rows = self._batch_rows
        cells = self.device.cells // (PRECISE_ARRAYS if self.precise else 1)
        batch_cells = width * max(batch_rows, width)  # of its rows, or else of their products
        length = batch_rows * max(1, cells // batch_cells)
        batched = count - count % batch_rows
        cuts = [slice(start, min(start + length, batched)) for start in range(0, batched, length)]
        if batched < count or not cuts:
            cuts.append(slice(batched, count))
        return cuts

    def _sums(self, rows: Stretch, origin: DeviceArray) -> list[Numbers]:
        """ZᵀZ and then, if the targets Y are separate, ZᵀY and the diagonal of YᵀY."""
        xp = self.device.xp
        count, features = rows.features.shape
        if not count:  # one row of no weight has the same sums, and a greatest cell
            rows = Stretch(
                features=self.device.ones(1, features),
                targets=self.device.ones(1, rows.targets.shape[1]),
                weights=self.device.zeros(1),
            )
        ones = self.device.ones(max(count, 1), 1)
        crossed = features if self.separate_targets else len(self.origin)
        columns = [rows.features] if self.separate_targets else [rows.features, rows.targets]
        shifts = xp.concat([origin[:crossed], self.device.zeros(1)])
        table = self._in_batches(xp.concat([*columns, ones], axis=1), shifts, rows.weights)
        square = self._summed(table, table, self._products)
        if not self.separate_targets:
            return [square]
        targets = self._in_batches(rows.targets, origin[crossed:], rows.weights)
        squares = self._summed(targets, targets, lambda left, right: xp.sum(left * right, axis=1))
        return [square, self._summed(table, targets, self._products), squares]

    def _in_batches(
        self, columns: DeviceArray, shifts: DeviceArray, weights: DeviceArray | None
    ) -> Numbers:
        """√weights · (columns − shifts), as batches × rows × columns."""
        xp = self.device.xp
        count, width = columns.shape
        length = min(count, self._batch_rows)
        table = xp.reshape(columns, (-1, length, width))
        shifted = (DoubleDouble.of(table) if self.precise else table) - shifts
        if weights is not None:
            shifted *= xp.reshape(xp.sqrt(weights), (-1, length, 1))
        return shifted

    def _summed(
        self, left: Numbers, right: Numbers, multiply: Callable[[Floats, Floats], Floats]
    ) -> Numbers:
        """The total over the batches of what `multiply` gives for each."""
        if not (isinstance(left, DoubleDouble) and isinstance(right, DoubleDouble)):
            return self.device.xp.sum(multiply(rounded(left), rounded(right)), axis=0)
        terms = precise_product(left, right, multiply, self._ceilings)
        odd_ones = []
        while (count := terms.high.shape[0]) > 1:
            half = count // 2
            if count % 2:
                odd_ones.append(terms[count - 1, ...])
            terms = terms[:half, ...] + terms[half : 2 * half, ...]
        return sum(odd_ones, start=terms[0, ...])

    def _products(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        return self.device.xp.matrix_transpose(left) @ right

    def _ceilings(self, batches: DeviceArray) -> DeviceArray:
        """The least power of two above each column of each batch (Rump, 2009).

        The standard has no way to read an exponent, but rounding finds it exactly.
        """
        xp = self.device.xp
        largest = xp.max(xp.abs(batches), axis=1, keepdims=True)
        spread = largest * (2.0 ** (SIGNIFICAND_BITS - 1) + 1)
        return 2 * (spread - spread * (1 - 2.0**-SIGNIFICAND_BITS))

    def _fetched(self, sums: Numbers) -> Numbers:
        if not isinstance(sums, DoubleDouble):
            return self.device.download(sums)
        high, low = self.device.download(self.device.xp.stack([sums.high, sums.low]))
        return DoubleDouble(high, low)

    def _centred(self, rows: DeviceSource, square: Numbers, *of_targets: Numbers) -> Measured:
        squares = rounded(square).diagonal()[:-1]
        crossed = len(squares)
        moments = DenseMoments.from_sums(
            rows=rows.weighted_rows,
            origin=self.origin[:crossed],
            sums=square,
            precise=np.full(crossed, self.precise),
            precision=rows.precision[:crossed],
        )
        if not of_targets:
            return Measured(moments=moments, squares=squares)
        sums = TargetSums(*of_targets)
        return Measured(
            moments=moments.with_targets(self.origin[crossed:], sums, rows.precision[crossed:]),
            squares=np.append(squares, rounded(sums.squares)),
        )


def source_of(block: Block | DeviceBlock, device_name: str | None) -> DeviceSource:
    """The rows where they are if that is a device, or else on their way to the named one."""
    if isinstance(block, DeviceBlock):
        return block
    assert device_name is not None
    return UploadedBlock(device=device_named(device_name), block=block)
