"""A comparison in each format, with names that each format must escape."""

import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import leastwise as lw
from leastwise.report.comparison.latex_text import FALLBACK, escaped

AWKWARD = [
    "a_b %&#$",
    "[x] ^~\\",
    "µg/m³ ≥ α",
    "Größe ą",
    "价格",
    "цена",
    '*<b>"q"|--{}*',
    "(z)",
    "[link](x) _i_ &amp;",
    "\\input{x}",
]
NAMES = ["[base]", "R&D_<i>50%"]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, len(AWKWARD))), columns=AWKWARD)
    frame["y_1"] = frame.sum(axis=1) + random.normal(size=200)
    frame["huge"] = random.normal(size=200) * 1e12
    frame["town"] = random.choice(list("abcdefghij"), 200)
    frame["kind"] = random.choice(["top 5%", "n_1"], 200)
    return frame


@pytest.fixture(scope="module")
def awkward(frame):
    return lw.compare(frame, "y_1 ~ kind", "y_1 ~ .", names=NAMES)


class Table(HTMLParser):
    """The text of each cell, and every tag that was used."""

    def __init__(self, page):
        super().__init__()
        self.cells = []
        self.tags = set()
        self.is_in_cell = False
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag in ("td", "th"):
            self.cells.append("")
            self.is_in_cell = True

    def handle_endtag(self, tag):
        self.is_in_cell &= tag not in ("td", "th")

    def handle_data(self, text):
        if self.is_in_cell:
            self.cells[-1] += text


def test_html_keeps_names_as_text(awkward):
    table = Table(awkward.to_html())
    assert {*AWKWARD, *NAMES} <= set(table.cells)
    assert not table.tags & {"b", "i"}


def test_markdown_keeps_names_as_text(awkward):
    table = Table(MarkdownIt().enable("table").render(awkward.to_markdown()))
    assert {*AWKWARD, *NAMES} <= set(table.cells)
    assert table.tags == {"table", "thead", "tbody", "tr", "th", "td", "p"}


def test_latex_compiles(awkward, compile_latex):
    # Every character that has a rule of its own is among these.
    characters = escaped(" ".join(map(chr, [*range(0x400), *range(0x2000, 0x2270)])))
    compile_latex(awkward.to_latex() + rf"\providecommand{{{FALLBACK}}}[2]{{}}{characters}")


@given(st.text())
def test_latex_leaves_no_cell_or_comment_open(text):
    latex = escaped(text)
    for character in "&%#_":
        assert latex.count(character) == latex.count(f"\\{character}")
    assert "\n" not in latex


def test_decimal_points_are_in_line(frame):
    lines = str(lw.compare(frame.assign(y_1=frame.y_1 * 300), "y_1 ~ kind + huge")).splitlines()
    points = {line.index(".") for line in lines[2:] if "." in line and not line.endswith(".")}
    assert len(points) == 1


def test_a_long_category_is_folded_unless_asked_for_in_full(frame):
    formulas = ["y_1 ~ kind", "y_1 ~ kind + town"]
    folded = str(lw.compare(frame, *formulas))
    assert ["town", "(levels)", "No", "Yes"] in [line.split() for line in folded.splitlines()]
    assert "town[" not in folded
    assert str(lw.compare(frame, *formulas, full=True)).count("town[") == 9


def test_baselines_that_differ_are_named(frame):
    shown = str(lw.compare(frame, "y_1 ~ C(kind, base='top 5%')", "y_1 ~ C(kind, base=n_1)"))
    assert "Baselines: kind = top 5% in (1); kind = n_1 in (2)." in shown


def test_the_command_prints_and_writes_each_format(frame, write, run, tmp_path):
    path = write(frame.to_csv(index=False))
    command = ["compare", path, "y_1 ~ kind", "y_1 ~ kind + huge", "--name", "A", "--name", "B"]
    comparison = lw.compare(path, *command[2:4], names=["A", "B"])
    assert json.loads(run(*command, "--json")[1]) == comparison.to_dict()
    assert run(*command, "--format", "latex")[1] == comparison.to_latex()
    for name, expected in [
        ("table.tex", comparison.to_latex()),
        ("table.md", comparison.to_markdown()),
        ("table.HTML", comparison.to_html()),
        ("table.txt", comparison.to_dict()["answer"]),
    ]:
        status, output, _ = run(*command, "--output", tmp_path / name)
        assert status == 0
        assert "Held-out RMSE" in output
        assert expected in (tmp_path / name).read_text("utf-8")
    assert "is an input" in run(*command, "--format", "text", "--output", path)[2]
    assert "Keep one" in run(*command, "--json", "--format", "html")[2]
