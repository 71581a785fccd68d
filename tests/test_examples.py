import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    ("script", "name", "expected"),
    [
        ("seoul.py", "SeoulBikeData.csv", "1,314  1.114"),
        ("advertising.py", "marketing.csv", "0.9678"),
    ],
)
def test_the_studies_run(data, tmp_path, monkeypatch, capsys, script, name, expected):
    monkeypatch.setattr("sys.argv", [script, str(data / name), str(tmp_path)])
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    assert expected in capsys.readouterr().out
    assert list(tmp_path.glob("*.png"))
