"""The device that a name such as "cuda:1" stands for."""

from functools import cache
from importlib.util import find_spec

from leastwise.core.devices.device import Device, DeviceArray
from leastwise.errors import MissingLibraryError, OptionError
from leastwise.support.optional import import_with
from leastwise.support.wording import quoted

LIBRARIES = ("torch", "cupy", "jax")  # in the order in which they are asked


@cache
def device_named(name: str) -> Device:
    """The device of the first installed library that has one of this name, with float64."""
    installed = [library for library in LIBRARIES if find_spec(library)]
    if not installed:
        raise MissingLibraryError(
            f"A fit on {quoted(name)} needs PyTorch, CuPy or JAX, and none is installed. "
            "Run: pip install torch"
        )
    reasons = []
    for library in installed:
        try:
            device = Device.of(_array_on(name, library))
        except (RuntimeError, AssertionError, ValueError, LookupError, ImportError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
        else:
            if device.can_compute:
                return device
            reason = "it has no float64 arithmetic"
        reasons.append(f"{library}: {reason}")
    raise OptionError(
        f"There is no device {quoted(name)} for float64 here ({'; '.join(reasons)}). "
        "Use --device cpu."
    )


def _array_on(name: str, library: str) -> DeviceArray:
    """A small array on that device. Each library has its own error if there is none."""
    module = import_with(library, library)
    kind, separator, index = name.partition(":")
    if not kind:
        raise ValueError("it needs a name")
    if separator and not index.isdecimal():
        raise ValueError("a whole number must follow the colon")
    is_gpu = kind in ("cuda", "gpu")
    if library == "torch":
        return module.ones(1, device=f"cuda{separator}{index}" if is_gpu else name)
    if library == "jax":
        return module.numpy.ones(1, device=module.devices(kind)[int(index or 0)])
    if not is_gpu:
        raise ValueError("it has only GPUs")
    with module.cuda.Device(int(index or 0)):
        return module.ones(1)
