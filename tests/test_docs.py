"""The examples in the docs run, and print what the docs say that they print."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import leastwise as lw

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.S | re.M)
PUBLIC_DATA = [
    "marketing.csv",
    "SeoulBikeData.csv",
    "textbook/wage1.csv",
    "textbook/mroz.csv",
    "textbook/wagepan.csv",
]


def anchor_of(heading):
    """As GitHub makes it, without punctuation."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_examples(page, run, request, compile_latex, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = BLOCK.findall(page.read_text())
    for name in PUBLIC_DATA:
        if any(Path(name).name in code for _, code in blocks):
            shutil.copy(request.getfixturevalue("data") / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    transcript = "".join(code for kind, code in blocks if kind == "console")
    for line in transcript.splitlines():
        if line.startswith("$ leastwise "):
            status, output, errors = run(*shlex.split(line)[2:])
            assert status == 0, errors
        elif line != "…":
            assert line in output
    script = "\n".join(code for kind, code in blocks if kind == "python")
    subprocess.run([sys.executable, "-c", script], check=True)
    for table in list(tmp_path.glob("*.tex")):
        compile_latex(rf"\input{{{table.stem}}}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [anchor_of(heading) for heading in headings]


def test_every_public_name_and_option_is_documented():
    text = "".join(page.read_text() for page in PAGES if page.stem != "reference")
    flags = {
        flag
        for name in ("fit", "compare", "groups", "predict", "explore", "sweep", "export")
        for flag in help_flags(name)
    }
    assert [name for name in [*lw.__all__, *flags] if name not in text] == []
    assert all(getattr(lw, name) for name in lw.__all__)


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert set(re.findall(r"^::: leastwise\.(\w+)$", reference, re.M)) == set(lw.__all__)


def help_flags(command):
    shown = subprocess.run(
        [sys.executable, "-m", "leastwise", command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    return re.findall(r"--[a-z][a-z1-]+", shown.stdout)
