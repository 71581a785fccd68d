"""A place where arrays live, and the only two ways between it and the host."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from leastwise.core.arrays import Floats
from leastwise.support.tensors import from_tensor

DeviceArray: TypeAlias = Any  # the libraries share a standard, but no class

# By the package that defines an array's class. The strict one is the standard's own, for tests.
_LIBRARIES = {
    "torch": "torch",
    "cupy": "cupy",
    "jax": "jax",
    "jaxlib": "jax",
    "array_api_strict": "array_api_strict",
}
# Their float64 is IEEE's, as the error bounds assume. Apple's GPUs have none; TPUs imitate it.
_KINDS_WITH_FLOAT64 = ("cpu", "cuda", "gpu", "xpu")

# The cells that are worked on at once, which bounds the extra memory.
ACCELERATOR_CELLS = 1 << 25  # 256 MB of float64: enough to repay launching each operation
PROCESSOR_CELLS = 1 << 19  # 4 MB, which stays in the last cache


def library_of(array: object) -> str | None:
    """Which of the libraries this is an array of, if any."""
    return _LIBRARIES.get(type(array).__module__.partition(".")[0])


@dataclass(frozen=True, slots=True)
class Device:
    """One device of one library."""

    library: str
    xp: ModuleType  # the library, as the array API standard spells it
    place: Any  # the library's own object for the device

    @classmethod
    def of(cls, array: DeviceArray) -> "Device":
        import array_api_compat

        library = library_of(array)
        assert library is not None
        xp = array_api_compat.array_namespace(array)
        return cls(library=library, xp=xp, place=array_api_compat.device(array))

    def __str__(self) -> str:
        return f"{self.library} on {self.place}"

    @property
    def kind(self) -> str:
        """Such as "cpu" or "cuda". An array that is spread over several devices has none."""
        if self.library == "torch":
            return self.place.type
        if self.library == "jax":
            return getattr(self.place, "platform", "")
        return "cuda" if self.library == "cupy" else "cpu"

    @property
    def is_host(self) -> bool:
        """Whether NumPy can read its arrays where they are."""
        return self.kind == "cpu" and self.library in ("torch", "jax")

    @property
    def cells(self) -> int:
        """How many to work on at once."""
        return PROCESSOR_CELLS if self.kind == "cpu" else ACCELERATOR_CELLS

    @property
    def offers_float64(self) -> bool:
        """Whether it can hold a float64 under the present settings."""
        if self.library == "cupy":
            return True
        inspection = self.xp.__array_namespace_info__()
        return "float64" in inspection.dtypes(device=self.place, kind="real floating")

    @property
    def can_compute(self) -> bool:
        """Whether it has true float64 arithmetic, inside `computing`."""
        with self.computing():
            return self.kind in _KINDS_WITH_FLOAT64 and self.offers_float64

    def computing(self) -> AbstractContextManager[object]:
        """A context for work here. It changes no setting for other threads, or afterwards."""
        if self.library == "jax":
            import jax

            return jax.enable_x64(True)
        return self.place if self.library == "cupy" else nullcontext()

    def upload(self, values: ArrayLike) -> DeviceArray:
        """A host array, here."""
        plain = np.require(values, requirements=["C", "W"])  # as PyTorch needs it
        return self.xp.asarray(plain, device=self.place)

    def taken(self, array: DeviceArray) -> DeviceArray:
        """An array of this library, here, and cut loose from any record of its gradients."""
        import array_api_compat

        if self.library == "torch":
            array = array.detach()
        is_here = array_api_compat.device(array) == self.place
        return array if is_here else array_api_compat.to_device(array, self.place)

    def download(self, array: DeviceArray) -> Floats:
        """An array of this device, on the host. It waits for all the work before it."""
        return np.require(from_tensor(array), requirements="W")  # JAX's are read-only

    def widened(self, array: DeviceArray) -> DeviceArray:
        """The array in float64, and not copied if it is already.

        All arithmetic is on such arrays, so that no setting for TF32 or mixed precision applies.
        """
        return self.xp.astype(array, self.xp.float64, copy=False)

    def zeros(self, *shape: int) -> DeviceArray:
        return self.xp.zeros(shape, dtype=self.xp.float64, device=self.place)

    def ones(self, *shape: int) -> DeviceArray:
        return self.xp.ones(shape, dtype=self.xp.float64, device=self.place)
