"""Linear regression from the table you really have: exact, fast and explained."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
from leastwise.parallel import forks  # noqa: F401  (it must hear of a fork even before any table is read)

if TYPE_CHECKING:
    from leastwise.api.explore import Exploration, explore
    from leastwise.api.model import Model, fit, load
    from leastwise.api.moments import Moments
    from leastwise.api.sweep import Sweep, sweep
    from leastwise.estimators.descent import GradientDescentRegressor
    from leastwise.estimators.lasso import ElasticNet, Lasso
    from leastwise.estimators.least_squares import LinearRegression, Ridge
    from leastwise.estimators.tuned_lasso import ElasticNetCV, LassoCV
    from leastwise.estimators.tuned_ridge import RidgeCV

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
    "Moments": "api.moments",
    "explore": "api.explore",
    "Exploration": "api.explore",
    "RidgeCV": "estimators.tuned_ridge",
    "ElasticNetCV": "estimators.tuned_lasso",
    "LassoCV": "estimators.tuned_lasso",
    "ElasticNet": "estimators.lasso",
    "Lasso": "estimators.lasso",
    "GradientDescentRegressor": "estimators.descent",
    "LinearRegression": "estimators.least_squares",
    "Model": "api.model",
    "Ridge": "estimators.least_squares",
    "fit": "api.model",
    "load": "api.model",
    "Sweep": "api.sweep",
    "sweep": "api.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"leastwise.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
