"""A workbook's cells keep their values, and count as they are shown."""

import io
import zipfile
from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlwt
from numpy.testing import assert_allclose
from oracle import A, B, G, Y, column, exact_fit, messages

import leastwise as lw

# Saved by release 0.1.0, from `old_workbook`.
FORMAT_1 = Path(__file__).parents[1] / "formats" / "workbook-model-1.json"
EIGHTHS = A + 0.125


def book_of(columns, formats=None, merged=()):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(list(columns))
    for row in zip(*columns.values(), strict=True):
        sheet.append(row)
    for name, number_format in (formats or {}).items():
        for row in range(2, sheet.max_row + 1):
            sheet.cell(row, list(columns).index(name) + 1).number_format = number_format
    for area in merged:
        sheet.merge_cells(area)
    return book


@pytest.fixture
def save(tmp_path):
    def save(book, name="table.xlsx"):
        book.save(tmp_path / name)
        return tmp_path / name

    return save


def assert_fits(model, features, y=Y):
    expected = exact_fit(np.column_stack(features), y)
    assert_allclose(column(model), np.array(expected, float), rtol=1e-9)


def r_squared(model):
    return model.to_dict()["metrics"]["train"]["r_squared"]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
@pytest.mark.parametrize("last", [8.125, "8,125", "8,1250"])
def test_a_number_keeps_its_value_beside_decimal_commas(save, last, options):
    areas = [f"{b:.0f},5 m²" for b in B]
    path = save(book_of({"x": [*EIGHTHS[:-1], last], "area": areas, "y": Y}))
    model = lw.fit(path, "y ~ x + area", **options)
    assert_fits(model, [EIGHTHS, B + 0.5])
    kept = model.predict(path, keep="x", **options)["prediction"]
    assert_allclose(kept, model.predict({"x": EIGHTHS, "area": B + 0.5})["prediction"])


def test_a_number_and_the_same_digits_as_text_stay_apart(save):
    path = save(book_of({"x": [1.125, "1.125", "2,5", *A[3:]], "y": Y}))
    assert_fits(lw.fit(path, "y ~ x"), [[1.125, 1125, 2.5, *A[3:]]])


def test_a_stray_word_among_numbers_is_named(save):
    with pytest.raises(lw.DataError, match='row 9, column "x": "soon"'):
        lw.fit(save(book_of({"x": [*EIGHTHS[:-1], "soon"], "y": Y})), "y ~ x")


@pytest.mark.parametrize(
    ("number_format", "stored"),
    [("0%", B / 100), ("0.0%;[Red]-0.0%", B / 100), ('0"%"', B), (r"0\%", B)],
)
def test_a_percentage_counts_as_printed(save, write, number_format, stored):
    text = "x,y\n" + "".join(f"{b}%,{y}\n" for b, y in zip(B, Y, strict=True))
    model = lw.fit(write(text), "y ~ x")
    path = save(book_of({"x": stored, "y": Y}, {"x": number_format}))
    assert model.predict(path).equals(model.predict(write(text)))
    assert_fits(lw.fit(path, "y ~ x"), [B])


@pytest.mark.parametrize(("plain_rows", "values"), [([4], B), (range(2, 8), B / 100)])
def test_a_column_partly_formatted_as_percentages_has_one_scale(save, plain_rows, values):
    book = book_of({"x": B / 100, "y": Y}, {"x": "0%"})
    for row in plain_rows:
        book.active.cell(row, 1).number_format = "General"
    model = lw.fit(save(book), "y ~ x")
    assert_fits(model, [values])
    assert "are percentages" in str(model.to_dict())


@pytest.mark.parametrize("numbers", [A, EIGHTHS])
def test_a_boolean_among_numbers_is_refused(save, numbers):
    with pytest.raises(lw.DataError, match='row 9, column "x": "TRUE" is not a number'):
        lw.fit(save(book_of({"x": [*numbers[:-1], True], "y": Y})), "y ~ x")


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet")
    sheet.write(0, 1, "g")
    sheet.write(0, 2, "x")
    sheet.write(0, 3, "y")
    for at, (label, x, y) in enumerate(rows, 1):
        if label:
            sheet.write_merge(at, at + 3, 1, 1, label)
        sheet.write(at, 2, x, xlwt.easyxf(num_format_str="0%"))
        sheet.write(at, 3, y)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def ods(rows):
    def text(cell, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{cell}</text:p></table:table-cell>'  # noqa: E501

    def number(kind, value):
        return f'<table:table-cell office:value-type="{kind}" office:value="{value}"/>'

    lines = [text("g") + text("x") + text("y")]
    for label, x, y in rows:
        first = "<table:covered-table-cell/>"
        if label:
            first = text(label, 'table:number-rows-spanned="4"')
        lines.append(first + number("percentage", x) + number("float", y))
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    body = "".join(f"<table:table-row>{margin}{line}</table:table-row>" for line in lines)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return stream.getvalue()


@pytest.mark.parametrize("written_as", [xls, ods])
def test_other_workbooks_have_percentages_and_merged_cells_too(write, written_as):
    rows = zip(["p", "", "", "", "q", "", "", ""], (B / 100).tolist(), Y.tolist(), strict=True)
    model = lw.fit(write(written_as(rows), f"table.{written_as.__name__}"), "y ~ g + x")
    assert_fits(model, [A > 4, B])


def test_durations_are_days(data):
    awkward = data / "awkward"
    assert column(lw.fit(awkward / "duration_feature.xlsx", "y ~ x"))[1] == pytest.approx(
        21.9376, abs=1e-4
    )
    rows = list(openpyxl.load_workbook(awkward / "duration_target.xlsx").active.values)[1:]
    days = [y / timedelta(days=1) for _, y in rows]
    assert_fits(lw.fit(awkward / "duration_target.xlsx", "y ~ x"), [[x for x, _ in rows]], days)


@pytest.mark.parametrize("number_format", ["[h]:mm", "h:mm:ss"])
@pytest.mark.parametrize("days", [B / 16, B / 4, B * 11 - 10.5])
def test_a_time_is_days_in_any_format(save, number_format, days):
    book = book_of({"x": [*days, "n/a"], "y": [*Y, 1]}, {"x": number_format})
    assert_fits(lw.fit(save(book), "y ~ x"), [days])


def test_a_total_and_remarks_leave_the_types_alone(save):
    days = [date(2024, 1, int(b)) for b in B]
    book = book_of({"x": EIGHTHS, "day": days, "took": [time(1)] * 8, "y": Y})
    book.active.append(["Total", date(2024, 2, 1), timedelta(hours=8), Y.sum()])
    book.active.append(["Source: a survey"])
    model = lw.fit(save(book), "y ~ x")
    assert_fits(model, [EIGHTHS])
    kept = model.predict(save(book), keep=["x", "day"])
    assert kept["x"].to_list() == EIGHTHS.tolist()
    assert kept["day"].to_list() == days


def test_a_merged_label_is_in_every_row(data):
    model = lw.fit(data / "awkward" / "merged.xlsx", "y ~ g + x")
    assert r_squared(model) == pytest.approx(0.969374, abs=1e-6)


def test_merged_cells_spread_but_for_titles_and_remarks(save):
    book = book_of({"a": A, "b": B, "y": Y})
    sheet = book.active
    sheet.insert_rows(1)
    sheet["A1"] = "A title"
    sheet["A11"] = "All of it was simulated"
    for area in ("A1:C1", "B3:B5", "A7:B7", "A11:C11"):
        sheet.merge_cells(area)
    model = lw.fit(save(book), "y ~ a + b")
    assert_fits(model, [A, [6, 6, 6, 3, 5, 1, 8, 4]])
    assert "merged" in messages(model, "assumed")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_visible_sheet_comes_first(save, state):
    book = book_of({"x": A, "y": Y})
    shown = book.create_sheet("Shown")
    for row in [("x", "y"), *zip(B, Y, strict=True)]:
        shown.append(row)
    book.active = shown
    book["Sheet"].sheet_state = state
    assert_fits(lw.fit(save(book), "y ~ x"), [B])
    assert_fits(lw.fit(save(book), "y ~ x", sheet="Sheet"), [A])


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#GETTING_DATA", "#DIV/0!"])
def test_an_error_is_a_missing_value(save, error):
    book = book_of({"x": [*B / 100, error], "y": [*Y, 1]}, {"x": "0%"})
    book.active["A10"].data_type = "e"
    assert_fits(lw.fit(save(book), "y ~ x"), [B])


def test_a_damaged_or_empty_book_is_refused(save, write):
    whole = save(book_of({"x": A, "y": Y})).read_bytes()
    for path in (write(whole[:900], "cut.xlsx"), save(openpyxl.Workbook())):
        with pytest.raises(lw.DataError):
            lw.fit(path, "y ~ x")


def old_workbook():
    days = [date(2024, 1, 1 + (label == "p")) for label in G]
    columns = {"share": B / 100, "took": A * 10.25, "day": days, "y": Y}
    return book_of(columns, {"share": "0%", "took": "[h]:mm"})


def test_a_model_of_format_1_keeps_its_reading(save, tmp_path):
    path = save(old_workbook())
    skipped_day = A * 10.25 >= 60  # the 29 February 1900 that workbooks count
    X = np.column_stack([np.ones(8), B, A * 10.25 - skipped_day, np.equal(G, "p")])
    expected = X @ np.linalg.lstsq(X, Y, rcond=None)[0]
    lw.load(FORMAT_1).save(tmp_path / "again.json")
    for saved in (FORMAT_1, tmp_path / "again.json"):
        for source in (path, [path]):
            assert_allclose(lw.load(saved).predict(source)["prediction"], expected, rtol=1e-9)


def test_a_new_model_keeps_its_reading(save, tmp_path):
    path = save(old_workbook())
    lw.fit(path, "y ~ share + took").save(tmp_path / "new.json")
    frame = pl.DataFrame({"share": B, "took": [timedelta(days=a * 10.25) for a in A]})
    model = lw.load(tmp_path / "new.json")
    assert_allclose(model.predict(path)["prediction"], model.predict(frame)["prediction"])
