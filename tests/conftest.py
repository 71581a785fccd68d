import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
