"""Optional libraries: imported only when asked for, and a missing one comes with its install command."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from leastwise.errors import MissingLibraryError

_NEEDS = {
    "torch": (["torch"], "pip install torch"),
    "keras": (["keras", "tensorflow"], "pip install keras tensorflow"),
    "jax": (["jax"], "pip install jax"),
    "onnx": (["onnx"], "pip install onnx"),
    "dask": (["distributed", "pandas", "pyarrow"], 'pip install "dask[distributed,dataframe]"'),
    "mxnet": (
        ["mxnet"],
        "make mxnet\nin a clone of Leastwise, then use .venv-mxnet/bin/leastwise. MXNet needs that environment of "
        "its own, because it works only with NumPy 1.23 on Python 3.11",
    ),
}


def import_with(library: str, module: str) -> ModuleType:
    """One of our modules, which needs this library."""
    packages, command = _NEEDS.get(library, ([], ""))
    if missing := [package for package in packages if find_spec(package) is None]:
        raise MissingLibraryError(
            f"This needs {missing[0]}, which is not installed. Run: {command}"
        )
    try:
        return import_module(module)
    except (ImportError, AttributeError, OSError) as error:
        if not packages:
            raise
        reason = str(error).partition("\n")[0]
        raise MissingLibraryError(
            f"{library} is installed, but does not load ({reason}). Run: {command}"
        ) from error
