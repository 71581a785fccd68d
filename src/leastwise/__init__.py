"""Linear regression from the table you really have: exact, fast and explained."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastwise import forks  # noqa: F401  (it must hear of a fork even before any table is read)
from leastwise.errors import (
    ClusterError,
    DataError,
    DivergenceError,
    FileError,
    LeastwiseError,
    MissingLibraryError,
    ModelFileError,
    NotConvergedWarning,
    OptionError,
)

if TYPE_CHECKING:
    from leastwise.estimators.descent import GradientDescentRegressor
    from leastwise.estimators.direct import LinearRegression, Ridge
    from leastwise.estimators.penalised import ElasticNet, Lasso
    from leastwise.estimators.tuned import ElasticNetCV, LassoCV
    from leastwise.estimators.tuned_ridge import RidgeCV
    from leastwise.explorations import Exploration, explore
    from leastwise.model import Model, fit, load
    from leastwise.public_moments import Moments
    from leastwise.sweeps import Sweep, sweep

__version__ = "0.1.0"
__all__ = [
    "ClusterError",
    "DataError",
    "DivergenceError",
    "ElasticNet",
    "ElasticNetCV",
    "Exploration",
    "FileError",
    "GradientDescentRegressor",
    "Lasso",
    "LassoCV",
    "LeastwiseError",
    "LinearRegression",
    "MissingLibraryError",
    "Model",
    "ModelFileError",
    "Moments",
    "NotConvergedWarning",
    "OptionError",
    "Ridge",
    "RidgeCV",
    "Sweep",
    "explore",
    "fit",
    "load",
    "sweep",
]

# Imported on first use: scikit-learn alone takes longer to load than a small fit takes to run.
_HOMES = {
    "Moments": "public_moments",
    "explore": "explorations",
    "Exploration": "explorations",
    "RidgeCV": "estimators.tuned_ridge",
    "ElasticNetCV": "estimators.tuned",
    "LassoCV": "estimators.tuned",
    "ElasticNet": "estimators.penalised",
    "Lasso": "estimators.penalised",
    "GradientDescentRegressor": "estimators.descent",
    "LinearRegression": "estimators.direct",
    "Model": "model",
    "Ridge": "estimators.direct",
    "fit": "model",
    "load": "model",
    "Sweep": "sweeps",
    "sweep": "sweeps",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"leastwise.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
