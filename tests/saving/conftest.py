import pytest

import leastwise as lw


@pytest.fixture
def saved(tmp_path):
    def saved(*arguments, **options):
        return lw.fit(*arguments, save=tmp_path / "m.json", **options), tmp_path / "m.json"

    return saved
