import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sklearn.model_selection import train_test_split

from leastwise.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of this repository."""
    folder = os.environ.get("LEASTWISE_DATA")
    if not folder:
        pytest.skip("set LEASTWISE_DATA to the folder of public data sets (see docs/contributing.md)")
    return Path(folder)


@pytest.fixture
def run(capsysbinary):
    """Run the command in this process, and return its status, standard output and standard error."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        output, errors = capsysbinary.readouterr()
        return status, output.decode(), errors.decode()

    return run


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def seoul(data):
    """The Seoul study's split, as keywords for `fit`."""
    frame = pd.read_csv(data / "SeoulBikeData.csv", encoding="cp1252").loc[:, "Temperature(°C)":"Snowfall (cm)"]
    rest, test = train_test_split(frame, test_size=0.15, random_state=40)
    train, validation = train_test_split(rest, test_size=0.17647, random_state=40)
    return {"data": train, "target": "Temperature(°C)", "validation": validation, "test": test}
