"""A large matrix that stays on a device, for solvers that only multiply by it."""

from dataclasses import dataclass

from leastwise.core.arrays import Floats, Integers
from leastwise.core.devices.device import Device, DeviceArray


@dataclass(frozen=True, slots=True)
class DeviceMatrix:
    """The part of a sparse matrix's interface that solvers use. Products are NumPy arrays."""

    device: Device
    array: DeviceArray  # in float64

    __array_ufunc__ = None  # makes `array @ device_matrix` defer to this class

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.array.shape
        return rows, columns

    @property
    def T(self) -> "DeviceMatrix":
        return DeviceMatrix(self.device, self.array.T)

    def __matmul__(self, other: "Floats | DeviceMatrix") -> Floats:
        return self.device.download(self.array @ self._here(other))

    def __rmatmul__(self, other: Floats) -> Floats:
        return self.device.download(self._here(other) @ self.array)

    def __mul__(self, other: "DeviceMatrix") -> "DeviceMatrix":
        return DeviceMatrix(self.device, self.array * other.array)

    def __getitem__(self, index: Integers | tuple[slice, Integers]) -> "DeviceMatrix":
        """`matrix[rows]`, or `matrix[:, columns]`."""
        axis, chosen = (1, index[1]) if isinstance(index, tuple) else (0, index)
        taken = self.device.xp.take(self.array, self.device.upload(chosen), axis=axis)
        return DeviceMatrix(self.device, taken)

    def toarray(self) -> Floats:
        """A copy on the host."""
        return self.device.download(self.array)

    def _here(self, other: "Floats | DeviceMatrix") -> DeviceArray:
        if isinstance(other, DeviceMatrix):
            return other.array
        return self.device.widened(self.device.upload(other))
