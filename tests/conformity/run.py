"""Run scikit-learn's own tests, from its installed package, with our classes in place of its.

    python tests/conformity/run.py [pytest's arguments]

A function counts if it fits one of our classes, and passes only if all its cases do. The run fails
unless the functions that fail are exactly those in `expected_failures.toml`, each as it says.
"""

import os
import re
import sys
import tomllib
from functools import wraps
from importlib import import_module
from pathlib import Path

import pytest
from sklearn import linear_model

import leastwise

CLASSES = [
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "LassoCV",
    "ElasticNet",
    "ElasticNetCV",
    "HuberRegressor",
    "QuantileRegressor",
]
MODULES = {
    "Least squares and penalties": [
        "test_base",
        "test_ridge",
        "test_coordinate_descent",
        "test_sparse_coordinate_descent",
        "test_common",
    ],
    "Robust fits": ["test_huber", "test_quantile", "test_ransac"],
}
EXPECTED = tomllib.loads(Path(__file__).with_name("expected_failures.toml").read_text("utf-8"))


class Swap:
    """A pytest plugin that swaps the classes in, and holds the results against the list."""

    def __init__(self):
        self.ours = {name: getattr(leastwise, name) for name in CLASSES}
        self.was_fitted = False  # in the present case
        self.counted = set()  # each function as (module, name)
        self.failing = set()

    def pytest_sessionstart(self):
        originals = {kind: kind.fit for kind in self.ours.values()}
        for kind, fit in originals.items():
            kind.fit = self._noticing(fit)

    def _noticing(self, fit):
        @wraps(fit)
        def noticed(*arguments, **keywords):
            self.was_fitted = True
            return fit(*arguments, **keywords)

        return noticed

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self):
        """Only the tests' imports get ours. scikit-learn's other classes keep their own parts."""
        with pytest.MonkeyPatch.context() as patch:
            for name, ours in self.ours.items():
                home = import_module(getattr(linear_model, name).__module__)
                patch.setattr(home, name, ours)
                patch.setattr(linear_model, name, ours)
            return (yield)

    def pytest_runtest_logstart(self):
        self.was_fitted = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        function = (item.path.stem, item.originalname)
        if report.skipped or hasattr(report, "wasxfail"):  # by scikit-learn's own marks
            return report
        if report.failed or (call.when == "call" and self.was_fitted):
            self.counted.add(function)
        if report.failed:
            self.failing.add(function)
            self._excuse(report, call, function)
        return report

    def _excuse(self, report, call, function):
        """Mark a failure as expected, if it is listed and came about in the listed way."""
        module, name = function
        listed = EXPECTED.get(module, {}).get(name)
        if listed and call.excinfo and re.search(listed["fails_with"], _where_and_why(call)):
            report.outcome = "skipped"
            report.wasxfail = listed["reason"]

    def stale_entries(self):
        listed = {(module, name) for module, names in EXPECTED.items() for name in names}
        return sorted(listed - self.failing)

    def tallies(self):
        for title, modules in MODULES.items():
            counted = [function for function in self.counted if function[0] in modules]
            passing = [function for function in counted if function not in self.failing]
            yield f"{title}: {len(passing)} of {len(counted)} test functions pass."


def _where_and_why(call):
    """The statement that failed in scikit-learn's test, and then the error."""
    in_test = [entry for entry in call.excinfo.traceback if entry.name.startswith("test_")]
    statement = in_test[-1].statement if in_test else ""
    return f"{statement}\n{call.excinfo.exconly()}"


def main(arguments):
    folder = Path(linear_model.__file__).parent
    paths = [folder / "tests" / f"{name}.py" for names in MODULES.values() for name in names]
    # scikit-learn's fixtures apply, and none of this project's settings.
    settings = ["-c", os.devnull, "--rootdir", folder.parent, "-p", "no:cacheprovider"]
    quiet = ["-q", "--tb=short", "--disable-warnings"]
    swap = Swap()
    status = pytest.main([*map(str, [*settings, *quiet, *paths]), *arguments], plugins=[swap])
    print(*swap.tallies(), sep="\n")

    stale = [] if arguments else swap.stale_entries()  # arguments may leave tests out
    for module, name in stale:
        print(f"{module}::{name} no longer fails. Take it out of expected_failures.toml.")
    return int(status) or int(bool(stale))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
