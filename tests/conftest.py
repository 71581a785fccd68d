"""Fixtures, Hypothesis's profiles, and the marker for tests that need an optional library."""

import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sklearn.model_selection import train_test_split

from leastwise.cli import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=2500
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of this repository."""
    folder = os.environ.get("LEASTWISE_DATA")
    if not folder:
        pytest.skip(
            "set LEASTWISE_DATA to the folder of public data sets (see docs/contributing.md)"
        )
    return Path(folder)


@pytest.fixture
def run(capsysbinary):
    """Run the command in this process, and return its status, its output and its errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        output, errors = capsysbinary.readouterr()
        return status, output.decode(), errors.decode()

    return run


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def compile_latex(tmp_path, request):
    """Check that pdflatex compiles this text, as the body of a paper that has booktabs."""

    def compile_latex(body):
        if shutil.which("pdflatex") is None:
            if "pdflatex" in request.config.getoption("--require").split(","):
                pytest.fail("pdflatex is required, but not installed")
            pytest.skip("pdflatex is not installed")
        preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "paper.tex").write_text(preamble + body + r"\end{document}", "utf-8")
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-draftmode", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout.decode(errors="replace")

    return compile_latex


@pytest.fixture(scope="session")
def seoul(data):
    """The Seoul study's split, as keywords for `fit`."""
    whole = pd.read_csv(data / "SeoulBikeData.csv", encoding="cp1252")
    frame = whole.loc[:, "Temperature(°C)":"Snowfall (cm)"]
    rest, test = train_test_split(frame, test_size=0.15, random_state=40)
    train, validation = train_test_split(rest, test_size=0.17647, random_state=40)
    return {"data": train, "target": "Temperature(°C)", "validation": validation, "test": test}


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        default="",
        help="optional libraries and servers whose tests must run: a skip is then a failure",
    )


def pytest_runtest_setup(item):
    """Skip a test whose framework is not installed, or fail it if that one is required."""
    needed = [module for mark in item.iter_markers("framework") for module in mark.args]
    for module in needed:
        if find_spec(module) is not None:
            continue
        if module in item.config.getoption("--require").split(","):
            pytest.fail(f"{module} is required, but not installed")
        pytest.skip(
            f"{module} is not installed "
            "(make frameworks and make mxnet install the optional libraries)"
        )
