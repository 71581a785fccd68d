"""What editors and type checkers see of the public interface agrees with what runs."""

import inspect
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import leastwise as lw
from leastwise import options
from leastwise.export import SUFFIXES

ROOT = Path(__file__).parents[2]
OPTIONS = {
    lw.fit: options.FitOptions,
    lw.fit_groups: options.ManyOptions,
    lw.fit_rolling: options.RollingOptions,
    lw.compare: options.CompareOptions,
    lw.sweep: options.SweepOptions,
    lw.explore: options.ExploreOptions,
    lw.Model.predict: options.PredictOptions,
    lw.Model.design_matrix: options.TableOptions,
    lw.Moments.compute: options.MomentOptions,
    lw.Moments.fit: options.MomentFitOptions,
}

# mypy must reject exactly the lines that are marked, and for the reason that is given.
CALLS = """
from pathlib import Path
from typing import assert_type

import leastwise as lw

model = lw.fit("a.csv", "y ~ x", penalty="lasso", strength="cv-1se", save=Path("m.json"))
lw.fit("a.csv", target=0, features=range(1, 5), drop="id", na=[-999, "?"], split=(0.8, 0.2))
lw.fit("a.csv", std_errors=None, seed=None, quiet=None, penalty_factors={"x": 0})
lw.sweep("a.csv", batch_sizes=[8, "full"], learning_rates="0.001..1:7")
lw.Moments.compute("a.csv", target="y", folds=3).fit(penalty="ridge", confidence=0.9)
model.predict({"x": 1}, 0.95, interval_kind="row", keep=["id"])
assert_type(model, lw.Model)
assert_type(model.export("sql"), str)
model.export("onnx", "m.onnx")
lw.Ridge
lw.load("m.json").summary(full=True)
loaded = lw.load("fits.json")
if isinstance(loaded, lw.Fits):
    loaded.std_errors

lw.fit("a.csv", penality="lasso")  # type: ignore[call-arg]
lw.fit("a.csv", std_errors="hc9")  # type: ignore[arg-type]
lw.fit("a.csv", folds="five")  # type: ignore[arg-type]
lw.sweep("a.csv", batch_size=8)  # type: ignore[call-arg]
lw.explore("a.csv", penalty="lasso")  # type: ignore[call-arg]
lw.Moments.compute("a.csv", split="80/20")  # type: ignore[call-arg]
lw.Moments.load("m.json").fit(std_errors="hc3")  # type: ignore[call-arg]
model.predict("a.csv", interval_kind="rows")  # type: ignore[arg-type]
model.design_matrix("a.csv", keep=["id"])  # type: ignore[call-arg]
model.save_charts("charts", "jpeg")  # type: ignore[arg-type]
model.export("pmml")  # type: ignore[call-overload]
lw.load("m.json").sumary()  # type: ignore[union-attr]
lw.Rigde  # type: ignore[attr-defined]
"""

# Only the modules that make up the public signatures are read, which takes seconds, not minutes.
MYPY_SETTINGS = """
[mypy]
mypy_path = {source}
follow_imports = skip
ignore_missing_imports = True
warn_unused_ignores = True

[mypy-leastwise,leastwise.api.*,leastwise.options.*,leastwise.figures,leastwise.findings]
follow_imports = silent

[mypy-leastwise.parallel.forks,leastwise.support.*]
follow_imports = silent
"""


def typed_keywords(function):
    """The type of each keyword that a function takes, by name."""
    hints = get_type_hints(function)
    *_, last = inspect.signature(function).parameters
    (keywords,) = get_args(hints.pop(last))
    for name in ("data", "formula", "models", "return"):
        hints.pop(name, None)
    return hints | get_type_hints(keywords)


def literal_words(hint):
    if get_origin(hint) is Literal:
        return get_args(hint)
    return tuple(dict.fromkeys(word for member in get_args(hint) for word in literal_words(member)))


@pytest.mark.parametrize("function", OPTIONS, ids=lambda function: function.__qualname__)
def test_the_keywords_are_the_options(function):
    keywords = typed_keywords(function)
    declarations = OPTIONS[function].declarations()
    fields = get_type_hints(OPTIONS[function])
    assert set(keywords) == set(declarations), "options/ and api/keywords.py must agree"
    for name, declaration in declarations.items():
        assert literal_words(keywords[name]) == declaration.words, name
        assert literal_words(fields[name]) == declaration.words, name
        assert type(None) in get_args(keywords[name]), f"{name} must accept None"


def test_the_typed_export_formats_are_those_that_exist():
    assert get_args(options.ExportFormat) == tuple(SUFFIXES)


@pytest.mark.skipif(find_spec("mypy") is None, reason="mypy is not installed (make setup does it)")
def test_mypy_rejects_wrong_calls_and_accepts_the_docs(tmp_path):
    (tmp_path / "mypy.ini").write_text(MYPY_SETTINGS.format(source=ROOT / "src"))
    (tmp_path / "calls.py").write_text(CALLS)
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
        (tmp_path / f"page_{page.stem}.py").write_text("\n".join(blocks), "utf-8")
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "."], cwd=tmp_path, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
