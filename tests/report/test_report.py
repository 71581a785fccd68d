"""Reports, as files and in a real browser."""

import base64
import re
import shlex
import shutil
from html import unescape
from importlib import import_module

import pytest
from oracle import simulated_table

import leastwise as lw

NAMES = {"price": "<script>window.hacked=1</script>", "area": "$x$ [red] 面积", "y": "売上 & co"}
FRAME = (
    simulated_table(400)
    .rename(columns=NAMES)
    .replace({"zone": {"south": '"><img src=x onerror=alert(1)>'}})
)
TARGET = NAMES["y"]
MAKERS = {
    "fit": lambda: lw.fit(FRAME, target=TARGET),
    "lasso": lambda: lw.fit(FRAME, target=TARGET, penalty="lasso"),
    "explore": lambda: lw.explore(FRAME, target=TARGET),
    "sweep": lambda: lw.sweep(
        FRAME, target=TARGET, batch_sizes=[16, "full"], learning_rates=[0.05, 3.0]
    ),
}


@pytest.fixture(params=MAKERS, scope="module")
def report(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    MAKERS[request.param]().report(path)
    return path


def pictures(path):
    return [
        base64.b64decode(data).decode()
        for data in re.findall(r'svg\+xml;base64,([^"]+)', path.read_text())
    ]


def test_names_stay_text_in_the_page_and_its_charts(report):
    assert "<script" not in report.read_text() + "".join(pictures(report))
    assert any(NAMES["area"] in picture for picture in pictures(report))


@pytest.mark.framework("playwright")
def test_in_a_browser(report):
    with import_module("playwright.sync_api").sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 375, "height": 800})
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert NAMES["price"] in page.inner_text("body")
        assert page.evaluate("window.hacked") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate("document.images.length") > 2
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_answers_come_first_and_the_command_repeats_the_fit(run, write, tmp_path):
    table = write(FRAME.to_csv(), "my table.csv")
    arguments = ["fit", table, "--target", TARGET, "--na=-9", "--drop", "w", "--split", "80/20"]
    first = run(*arguments, "--report", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    landmarks = [
        "Is there a relation?",
        "Is it linear?",
        "<h2>Effects",
        "What was done to the data",
        "To repeat this",
    ]
    assert sorted(landmarks, key=text.index) == landmarks
    command = unescape(re.search("<pre>(.*)</pre>", text)[1])
    _program, *repeated = shlex.split(command)
    assert run(*repeated) == first


def test_a_loaded_model_needs_data_for_charts_of_rows(tmp_path):
    lw.fit(FRAME, target=TARGET, save=tmp_path / "m.json")
    model = lw.load(tmp_path / "m.json")
    with pytest.raises(lw.OptionError, match="data="):
        model.plot("residuals")
    assert len(model.plot("residuals", data=FRAME).axes[0].lines[0].get_xdata()) == len(FRAME)
    model.report(tmp_path / "r.html")
    assert len(pictures(tmp_path / "r.html")) == 2


def test_a_large_table_makes_a_small_report(tmp_path):
    lw.fit(simulated_table(200_000), target="y", report=tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 1_000_000


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ zone", "flat ~ price", "exact ~ price"])
def test_degenerate_models_still_get_a_report(tmp_path, formula):
    frame = simulated_table(12)
    lw.fit(frame.assign(flat=2, exact=3 * frame.price), formula, report=tmp_path / "r.html")
    assert "How well will it predict?" in (tmp_path / "r.html").read_text()


def test_a_notebook_gets_the_answers_escaped():
    text = MAKERS["fit"]()._repr_html_()
    assert "Is there a relation?" in text
    assert "<script" not in text


def test_a_long_table_is_folded_and_stays_escaped(tmp_path):
    towns = [f"<b>town {row % 40}" for row in range(len(FRAME))]
    lw.fit(FRAME.assign(town=towns), target=TARGET, report=tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    folded = re.search(r"<details>\n<summary>\d+ coefficients.*?</details>", text, re.S)[0]
    assert folded.count("<td>town[&lt;b&gt;town") == 39
    assert "<b>" not in text


def test_a_fallback_font_with_no_bold_brings_no_warning(tmp_path, monkeypatch, caplog):
    fonts = ["DejaVu Sans", "DejaVu Sans Display"]  # both come with matplotlib
    monkeypatch.setattr("leastwise.report.charts.canvas._fonts", lambda: fonts)
    lw.fit(simulated_table(50), target="y").save_charts(tmp_path)
    assert not caplog.messages
