"""The terminal's summary: what it shows, what it folds, and that its footnotes are true."""

import io
import textwrap

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

import leastwise as lw
from leastwise.report.document import Grid, Paragraph
from leastwise.report.terminal import show

NUMBERS = [f"x{number:02}" for number in range(60)]


@pytest.fixture(scope="module")
def frame():
    """The later a number's name, the more it matters."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(800, len(NUMBERS))), columns=NUMBERS)
    frame["town"] = [f"town {number % 40}" for number in range(len(frame))]
    frame["zone"] = random.choice(["east", "north", "west"], len(frame))
    frame["lift"] = random.choice(["no", "yes"], len(frame), p=[0.7, 0.3])
    slopes = 0.7 ** np.arange(len(NUMBERS))[::-1]
    signal = frame[NUMBERS] @ slopes + 0.4 * (frame.lift == "yes")
    return frame.assign(y=20 + signal + random.normal(size=len(frame)))


def screen_lines(text):
    return sum(len(textwrap.wrap(line, 100)) or 1 for line in text.splitlines())


def table(text, heading):
    """The words of each row of the table with this first heading. None if there is none."""
    for block in text.split("\n\n"):
        if block.startswith(f"{heading}  "):
            return [line.split() for line in block.splitlines() if "  " in line]
    return None


def names(text, heading):
    return [row[0] for row in table(text, heading)[1:]]


def test_ames_fits_two_screens_with_its_warnings_at_the_top(run, data):
    _, output, errors = run("fit", data / "ordinary/ames_train.csv", "--target", "SalePrice")
    assert screen_lines(output + errors) <= 80
    assert output.index("How well") < output.rindex("Warning: ") < output.index("Variable  ")
    assert names(output, "Variable")[:2] == ["Neighborhood", "OverallQual"]


def test_a_long_model_shows_its_leading_variables_and_says_what_it_folds(frame):
    model = lw.fit(frame, target="y")
    text = str(model)
    shown = names(text, "Variable")
    assert screen_lines(text) <= 70
    assert shown[:2] == ["x59", "x58"]
    assert f"Not shown: {63 - len(shown)} variables ranked lower by " in text
    assert f"all {len(model.coefficients)} coefficients" in text
    assert "Standard errors: classical" in text


def test_full_prints_every_row_on_every_route(frame, run, write, tmp_path):
    path = write(frame.to_csv(index=False))
    model = lw.fit(path, target="y", full=True, save=tmp_path / "m.json")
    texts = [
        str(model),
        run("fit", path, "--target", "y", "--full")[1],
        lw.load(tmp_path / "m.json").summary(full=True),
        str(lw.sweep(path, target="y", batch_sizes=["full"], learning_rates=[0.2], full=True)),
    ]
    for text in texts:
        assert "Not shown" not in text
        assert len(names(text, "Variable")) == 63
        assert len(names(text, "Term")) == len(model.coefficients)
    assert len(names(texts[0], "Whole term")) == 63
    assert "Not shown" in model.summary()


def test_levels_are_folded_before_slopes(frame):
    text = str(lw.fit(frame, "y ~ x59 + lift + town"))
    assert names(text, "Term") == ["(intercept)", "x59", "lift[yes]"]
    assert "Baselines: lift = no." in text
    assert "Not shown: 39 coefficients of town." in text


def test_a_long_tail_keeps_the_leading_curves(frame):
    text = str(lw.fit(frame, f"y ~ {' + '.join(NUMBERS)} + x59^2"))
    assert names(text, "Term") == ["(intercept)", "x59", "x59^2"]
    assert "59 other coefficients" in text


def test_a_lasso_folds_its_zeros(frame):
    model = lw.fit(frame, target="y", features=NUMBERS, penalty="lasso", strength=0.15)
    nonzero = model.coefficients.query("estimate != 0").term.tolist()
    assert names(str(model), "Term") == nonzero
    assert f"{61 - len(nonzero)} coefficients of zero" in str(model)


def test_many_redundant_terms_are_one_warning(frame):
    copies = frame.assign(a=2 * frame.x01, b=2 * frame.x02, c=2 * frame.x03)
    model = lw.fit(copies, "y ~ x59 + x01 + x02 + x03 + a + b + c")
    assert "Warning: a, b and c get no estimate" in str(model)
    assert model.summary(full=True).count("gets no estimate") == 3


def test_nothing_is_said_twice(frame):
    slopes_only = str(lw.fit(frame, "y ~ x59 + lift"))
    assert table(slopes_only, "Variable") is None
    assert table(slopes_only, "Term")[0][-2:] == ["Share", "Unique"]

    with_a_category = str(lw.fit(frame, "y ~ x59 + zone"))
    assert "Effect" not in table(with_a_category, "Variable")[0]
    assert table(with_a_category, "Whole term") is None


def test_two_levels_say_which_against_which(frame):
    text = str(lw.fit(frame, "y ~ lift * x59", std_errors="classical"))
    reference = smf.ols("y ~ lift * x59", frame).fit()
    effect = reference.params["lift[T.yes]"] + reference.params.iloc[-1] * frame.x59.mean()
    row = table(text, "Variable")[1]
    assert row[:4] == ["lift:", "yes", "vs", "no"]
    assert f"{effect:#.4g}" in row


def test_a_product_of_categories_shows_its_type_two_test(frame):
    text = str(lw.fit(frame, "y ~ lift * zone", std_errors="classical"))
    reference = anova_lm(smf.ols("y ~ lift * zone", frame).fit(), typ=2).F
    shown = {row[0]: row[2] for row in table(text, "Whole term")[1:]}
    assert shown == {term: f"{value:.2f}" for term, value in reference.dropna().items()}
    assert "Type II tests" in text


def test_each_footnote_names_its_scale(frame):
    text = str(lw.fit(frame, "log(y) ~ x59 + x59^2"))
    reference = smf.ols("np.log(y) ~ x59 + I(x59**2)", frame).fit()
    assert f"For log(y): R² {reference.rsquared:.4f}" in text
    assert "Effect is the average change in log(y) per unit." in text
    assert "This table is in the units of y, and not of log(y)." in text


def test_a_fit_with_a_missing_curve_is_not_called_sound(frame):
    curved = frame.assign(y=frame.y + frame.x59**2)
    assert "no sign of over" not in str(lw.fit(curved, "y ~ x59 + x58", split="60/30/10"))


def test_without_shares_the_ranking_is_by_unique_share(frame, monkeypatch):
    monkeypatch.setattr("leastwise.fitting.summary.variables.variable_shares", lambda _: None)
    text = str(lw.fit(frame, target="y"))
    assert "Share" not in table(text, "Variable")[0]
    assert "ranked lower by unique share" in text


def on_a_terminal(elements, columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TERM", "xterm")
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: True)
    show(elements, stream)
    return stream.getvalue().replace("\x1b[1m", "").replace("\x1b[0m", "").splitlines()


def test_a_detail_stays_indented_as_it_wraps(monkeypatch):
    lines = on_a_terminal([Paragraph("one two three four", "detail")], 16, monkeypatch)
    assert lines == ["  - one two", "    three four"]


def test_a_narrow_terminal_gets_a_table_in_blocks(monkeypatch):
    grid = Grid(header=["Term", "first", "second", "third"], rows=[["a", "1", "2", "3"]])
    lines = on_a_terminal([grid], 20, monkeypatch)
    assert lines == ["Term  first  second", "a         1       2", "Term  third", "a         3"]
