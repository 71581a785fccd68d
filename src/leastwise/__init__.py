"""Linear regression from the table you really have: exact, fast and explained."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastwise.errors import DataError, FileError, LeastwiseError, ModelFileError, OptionError

if TYPE_CHECKING:
    from leastwise.estimators.direct import LinearRegression, Ridge
    from leastwise.model import Model, fit, load

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "FileError",
    "LeastwiseError",
    "LinearRegression",
    "Model",
    "ModelFileError",
    "OptionError",
    "Ridge",
    "fit",
    "load",
]

# Imported on first use: scikit-learn alone takes longer to load than a small fit takes to run.
_HOMES = {
    "Model": "model",
    "fit": "model",
    "load": "model",
    "LinearRegression": "estimators.direct",
    "Ridge": "estimators.direct",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"leastwise.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
