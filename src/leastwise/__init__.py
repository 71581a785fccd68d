"""Linear regression from the table you really have: exact, fast and explained."""

from importlib import import_module
from typing import TYPE_CHECKING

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

# It must hear of a fork even before any table is read.
from leastwise.parallel import forks  # noqa: F401

if TYPE_CHECKING:
    from leastwise.api.comparison import Comparison, compare
    from leastwise.api.explore import Exploration, explore
    from leastwise.api.fits import Fits
    from leastwise.api.groups import fit_groups
    from leastwise.api.load import load
    from leastwise.api.model import Model
    from leastwise.api.moments import Moments
    from leastwise.api.one_fit import fit
    from leastwise.api.rolling import fit_rolling
    from leastwise.api.sweep import Sweep, sweep
    from leastwise.estimators.descent import GradientDescentRegressor
    from leastwise.estimators.huber import HuberRegressor
    from leastwise.estimators.lasso import ElasticNet, Lasso
    from leastwise.estimators.least_squares import LinearRegression, Ridge
    from leastwise.estimators.quantile import QuantileRegressor
    from leastwise.estimators.tuned_lasso import ElasticNetCV, LassoCV
    from leastwise.estimators.tuned_ridge import RidgeCV

__version__ = "0.1.0"
__all__ = [
    "ClusterError",
    "Comparison",
    "DataError",
    "DivergenceError",
    "ElasticNet",
    "ElasticNetCV",
    "Exploration",
    "FileError",
    "Fits",
    "GradientDescentRegressor",
    "HuberRegressor",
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
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "Sweep",
    "compare",
    "explore",
    "fit",
    "fit_groups",
    "fit_rolling",
    "load",
    "sweep",
]

# Imported on first use: scikit-learn alone takes longer to load than a small fit takes to run.
_HOMES = {
    "Comparison": "api.comparison",
    "ElasticNet": "estimators.lasso",
    "ElasticNetCV": "estimators.tuned_lasso",
    "Exploration": "api.explore",
    "Fits": "api.fits",
    "GradientDescentRegressor": "estimators.descent",
    "HuberRegressor": "estimators.huber",
    "Lasso": "estimators.lasso",
    "LassoCV": "estimators.tuned_lasso",
    "LinearRegression": "estimators.least_squares",
    "Model": "api.model",
    "Moments": "api.moments",
    "QuantileRegressor": "estimators.quantile",
    "Ridge": "estimators.least_squares",
    "RidgeCV": "estimators.tuned_ridge",
    "Sweep": "api.sweep",
    "compare": "api.comparison",
    "explore": "api.explore",
    "fit": "api.one_fit",
    "fit_groups": "api.groups",
    "fit_rolling": "api.rolling",
    "load": "api.load",
    "sweep": "api.sweep",
}

# A type checker that saw this function would accept any name at all, such as `lw.Rigde`.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
        home = import_module(f"leastwise.{_HOMES[name]}")
        value = getattr(home, name)
        globals()[name] = value  # so that the next use does not come here
        return value


def __dir__() -> list[str]:
    return __all__
