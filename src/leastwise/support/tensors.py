"""The tensors of other libraries, as NumPy arrays."""

import numpy as np

from leastwise.support.frames import Frame

FLOAT32_BYTES = 4


def from_tensor(values: Frame) -> Frame:
    """A framework's tensor as an array, wherever it lives. Anything else comes back as it is."""
    package = type(values).__module__.partition(".")[0]
    if package == "torch":
        tensor = values.detach().cpu()
        if tensor.is_floating_point() and tensor.element_size() < FLOAT32_BYTES:
            tensor = tensor.float()
        return tensor.numpy()
    if package in ("tensorflow", "keras", "jax", "jaxlib", "mxnet"):
        array = values.asnumpy() if package == "mxnet" else np.asarray(values)
        is_bfloat16 = array.dtype.kind == "V"
        return array.astype(np.float32) if is_bfloat16 else array
    if package == "cupy":
        return values.get()
    if package == "array_api_strict":  # the standard's own library, whose devices are pretended
        host = values.__array_namespace__().__array_namespace_info__().default_device()
        return np.asarray(values.to_device(host))
    return values
