"""Optional libraries. Each is imported only when asked for; a missing one says how to get it."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from leastwise.errors import MissingLibraryError


class _Requirement(NamedTuple):
    packages: list[str]  # by the names that import them
    command: str  # that installs them


_REQUIREMENTS = {
    "torch": _Requirement(packages=["torch"], command="pip install torch"),
    "keras": _Requirement(packages=["keras", "tensorflow"], command="pip install keras tensorflow"),
    "cupy": _Requirement(packages=["cupy"], command="pip install cupy-cuda12x"),
    "jax": _Requirement(packages=["jax"], command="pip install jax"),
    "onnx": _Requirement(packages=["onnx"], command="pip install onnx"),
    "dask": _Requirement(
        packages=["distributed", "pandas", "pyarrow"],
        command='pip install "dask[distributed,dataframe]"',
    ),
    "mxnet": _Requirement(
        packages=["mxnet"],
        command=(
            "make mxnet\n"
            "in a clone of Leastwise, then use .venv-mxnet/bin/leastwise. MXNet needs that "
            "environment of its own, because it works only with NumPy 1.23 on Python 3.11"
        ),
    ),
}


def import_with(library: str, module: str) -> ModuleType:
    """Import a module that needs this library, which may be an optional one."""
    requirement = _REQUIREMENTS.get(library)
    if requirement is None:
        return import_module(module)
    missing = [package for package in requirement.packages if find_spec(package) is None]
    if missing:
        raise MissingLibraryError(
            f"This needs {missing[0]}, which is not installed. Run: {requirement.command}"
        )
    try:
        return import_module(module)
    except (ImportError, AttributeError, OSError) as error:
        reason, _, _ = str(error).partition("\n")
        raise MissingLibraryError(
            f"{library} is installed, but does not load ({reason}). Run: {requirement.command}"
        ) from error
