"""One table, saved in many ways, must give one model."""

import gzip
import http.server
import io
import json
import threading
from functools import partial

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose
from oracle import column, messages, simulated_table, terms

import leastwise as lw
from leastwise.tables.sources import content, delimited

FRAME = simulated_table(60)[["day", "zone", "price", "area", "sale", "y"]]
CLEAN = FRAME.to_csv(index=False)
HEADER, *BODY = CLEAN.splitlines(keepends=True)
TOTAL = f",Total,{FRAME.price.sum():.2f},{FRAME.area.sum():.1f},,{FRAME.y.sum():.3f}\n"
MEAN_AND_NOTES = ",Mean,21.5,4700,,101\n\nNotes:\nfrom a simulation\nSource: none, 2024\n"
DATE_FORMATS = [
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%Y%m%d",
    "%d-%b-%y",
    "%A, %B %d, %Y",
]


def respelled(name, spell, **saving):
    return FRAME.assign(**{name: FRAME[name].map(spell)}).to_csv(index=False, **saving)


def continental(number):
    """1234.5 as 1.234,5."""
    return f"{number:_.1f}".replace(".", ",").replace("_", ".")


def dated(pattern):
    return FRAME.to_csv(index=False, date_format=pattern)


def binary(method):
    stream = io.BytesIO()
    getattr(pl.from_pandas(FRAME), method)(stream)
    return stream.getvalue()


def workbook():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("About").write(0, 0, "Simulated sales")
        sheet = book.add_worksheet("Sales")
        rows = [["Sales, by day"], [], FRAME.columns, *FRAME.itertuples(index=False)]
        for at, row in enumerate(rows):
            sheet.write_row(at, 1, row)
    return stream.getvalue()


SAVED = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "runs of spaces": FRAME.to_csv(index=False, sep="|", quoting=2).replace("|", "   "),
    "padded": FRAME.to_csv(index=False, quoting=2).replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Sales report; final\nExported,2024-01-31\n\n" + CLEAN,
    "units": HEADER + ",,EUR,m²,,k\n" + "".join(BODY),
    "total": CLEAN + TOTAL,
    "total and remark": CLEAN + TOTAL + "\nSource: simulated data\n",
    "total, mean and notes": CLEAN + TOTAL + MEAN_AND_NOTES,
    "the target named above the header": "Sample,7,\nResponse,y,\n\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "empty rows": HEADER + "\n" + "".join(BODY[:9]) + ",,,,,\n\n" + "".join(BODY[9:]) + "\n\n",
    "empty columns": "".join(f",{line.rstrip()},\n" for line in [HEADER, *BODY]),
    "comment and second header": "".join([HEADER, *BODY[:9], "# checked\n", HEADER, *BODY[9:]]),
    "shouted names": " DAY ,Zone, PRICE,Area ,SALE,Y\n" + "".join(BODY),
    "row numbers": FRAME.to_csv(),
    "row names without a header cell": FRAME.to_csv(index_label=False),
    "thousands": respelled("area", "{:,.1f}".format),
    "continental thousands": respelled("area", continental),
    "spaced thousands": respelled("area", lambda v: f"{v:_.1f}".replace("_", "\u202f")),
    "currency": respelled("price", "${:.2f}".format),
    "currency after": respelled("price", "{:.2f} €".format),
    "thousands of dollars": respelled("area", lambda v: f"${v / 1000:.4f}K"),
    "short form": respelled("area", lambda v: f"{v / 1000:.4f}k" if v > 620 else v),
    "percent": respelled("price", "{}%".format),
    "unit": respelled("area", "{} m²".format),
    "levels spaced and decomposed": CLEAN.replace("north", " north ", 5).replace(
        "Ré", " Re\u0301", 3
    ),
    "levels in another case": CLEAN.replace("south", "SOUTH", 4),
    "booleans": CLEAN.replace("True", "TRUE").replace("False", "false"),
    **{pattern: dated(pattern) for pattern in DATE_FORMATS},
    "instants": dated("%Y-%m-%dT02:00:00+02:00"),
    "twelve-hour clock": dated("%m/%d/%Y 12:00 AM"),
    "parquet": binary("write_parquet"),
    "arrow": binary("write_ipc"),
    "arrow stream": binary("write_ipc_stream"),
    "json lines": binary("write_ndjson"),
    "workbook": workbook(),
}


def estimates(model):
    return dict(zip(terms(model), column(model), strict=True))


@pytest.fixture(scope="module")
def expected():
    days = (FRAME.day - np.datetime64("1970-01-01")).dt.days
    X = np.column_stack(
        [
            np.ones(60),
            days,
            FRAME.zone == "south",
            FRAME.zone == "Île de Ré",
            FRAME.price,
            FRAME.area,
            FRAME.sale,
        ]
    )
    return np.linalg.lstsq(X.astype(float), FRAME.y, rcond=None)[0]


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_model(write, expected, way):
    model = lw.fit(write(SAVED[way]), target="y")
    assert_allclose(column(model), expected, rtol=1e-8)
    assert model.metrics["cv"] == pytest.approx(lw.fit(FRAME, target="y").metrics["cv"])


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_predictions(write, way):
    model = lw.fit(FRAME, target="y")
    from_file = model.predict(write(SAVED[way]))["prediction"].drop_nulls()
    assert_allclose(from_file, model.predict(FRAME).prediction)


def test_no_header(write, expected):
    assert_allclose(column(lw.fit(write("".join(BODY)), target="column_6")), expected, rtol=1e-8)


def test_standard_input(run, monkeypatch, expected):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    result = json.loads(run("fit", "-", "--target", "y", "--json")[1])
    assert_allclose([entry["estimate"] for entry in result["coefficients"]], expected, rtol=1e-8)


def test_a_web_address(write, expected):
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=write(CLEAN).parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        assert_allclose(column(lw.fit(f"{address}/table.csv", target="y")), expected, rtol=1e-8)
        with pytest.raises(lw.FileError, match="404") as refusal:
            lw.fit(f"{address}/other.csv?token=secret", target="y")
        server.shutdown()
    assert "secret" not in str(refusal.value)


def test_a_workbook_keeps_every_digit(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "tiny.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["x", "y"], *([k * 1.23456789e-12, k] for k in range(1, 9))]):
            sheet.write_row(at, 0, row)
    slope = column(lw.fit(tmp_path / "tiny.xlsx", target="y"))[1]
    assert slope == pytest.approx(1 / 1.23456789e-12, rel=1e-13)


def test_what_was_assumed_is_noted(write):
    text = "Report\n\n" + (CLEAN + TOTAL).replace(",", ";").replace(".", ",")
    note = messages(lw.fit(write(text.encode("cp1252")), target="y"), "assumed")
    for assumption in (
        "cp1252",
        "semicolons",
        "1 row above",
        "decimal commas",
        "row 64 holds the column totals",
    ):
        assert assumption in note


def test_a_last_row_called_total_that_is_no_sum_stays(write):
    model = lw.fit(write(CLEAN + "2024-01-01,Total,20,900,True,80\n"), target="y")
    assert model.to_dict()["rows"]["used"] == 61


def test_repeated_names_are_told_apart(write):
    model = lw.fit(write(CLEAN.replace("area", "price")), target="y")
    assert terms(model)[-3:-1] == ["price", "price_2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "x,y\n1,2\n2,3\napprox 40,4\n5,9\n",
            r'row 4, column "x": "approx 40" is not a number, though 3 other',
        ),
        ("x,y\n1,2\n2,3\n12abc,4\n5,9\n", r'row 4, column "x": "12abc"'),
        (
            "x,y\n1 kg,2\n2 kg,3\n300 g,4\n",
            r'row 4, column "x": "300 g" does not match the other cells, which are in kg',
        ),
        ("x,y\n5%,2\n0.07,3\n6%,4\n", r'row 3, column "x": "0.07" does not match'),
        ("x,y\n$1,2\n€2,3\n$3,4\n", "is in €"),
        (
            "x;y\n1.234;2\n2.500;3\n900;4\n",
            r'"1.234" could hold a decimal mark or a thousands mark.*--decimal',
        ),
        ("x;y\n1.5;2\n2,5;3\n3.5;4\n", r'row 3, column "x": "2,5"'),
        (
            "x,y\n01/02/2024,2\n03/02/2024,3\n05/02/2024,4\n",
            "could have the day or the month first.*--date-order",
        ),
        ("x,y\n2024-01-01,2\n2024-02-30,3\n2024-03-01,4\n", r'"2024-02-30" is not a date'),
        ("x,y\n1,2\n2,inf\n3,4\n", r'row 3, column "y": "inf" is infinite'),
        ("x,y\n1,2\n2,3\n3,4,5\n4,5\n5,7\n", "row 4: 3 cells, but the table has 2 columns"),
        ('x,y\n1,2\n3,4\n5,7\n"2,3\n', "row 5: a quote opens and never closes"),
        ("x,z,y\n1,2,3\n2,3,5\n4,1,1\n3,4", "row 5: the file ends after 2 of 3 cells"),
        ("x,y\n1,15,5\n2,13,5\n3,22,5\n", "3 cells, under a header of 2"),
        ("x,y\n", "has no rows"),
        ("", "has no rows"),
        (gzip.compress(CLEAN.encode())[:300], "cut short"),
        (binary("write_parquet")[:900], "cannot be read as a table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x81\x8d", "is a PNG image"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_named(write, text, message):
    with pytest.raises(lw.DataError, match=message):
        lw.fit(write(text), target="y")


@pytest.mark.parametrize("streamed", [False, True])
class TestFarDownTheFile:
    @pytest.fixture(autouse=True)
    def small_chunks(self, monkeypatch, streamed):
        monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 16)
        monkeypatch.setattr(delimited, "MEMORY_BYTES", 1 << 17 if streamed else 1 << 30)

    def test_a_stray_word(self, write):
        text = "x,y\n" + "1.5,2\n2.5,3\n" * 30_000 + "oops,4\n" + "1.5,2\n" * 20_000
        with pytest.raises(lw.DataError, match=r'row 60002, column "x": "oops"'):
            lw.fit(write(text), target="y")

    def test_the_one_date_that_shows_the_order(self, write):
        text = "x,y\n" + "01/02/2024,1\n01/03/2024,2\n" * 10_000 + "01/13/2024,12\n"
        assert column(lw.fit(write(text), target="y"))[1] == pytest.approx(1)

    def test_the_one_number_that_shows_the_decimal_mark(self, write):
        text = "x\ty\n" + "1.000\t1000\n2.000\t2000\n" * 10_000 + "2.500,5\t2500,5\n"
        assert column(lw.fit(write(text), target="y"))[1] == pytest.approx(1)

    def test_a_new_level_a_new_encoding_and_a_total(self, write):
        text = "x,y\n" + '"a\nb",1\nc,2\n' * 20_000 + "é,5\n" + "Total,60005\n"
        model = lw.fit(write(text.encode("cp1252")), target="y")
        assert estimates(model) == pytest.approx({"(intercept)": 1, "x[c]": 1, "x[é]": 4})


def test_ordinary_files(data):
    for case in json.loads((data / "ordinary" / "expected.json").read_text()):
        path = data / "ordinary" / case["file"]
        model = lw.fit(path, target=case["target"], features=case["features"])
        train = model.metrics["train"]
        assert (train["rows"], train["r_squared"], train["rmse"]) == pytest.approx(
            (case["rows_used"], case["r_squared"], case["rmse"]), rel=1e-9
        )
        slopes = {name: estimates(model)[name] for name in case["slopes"]}
        assert slopes == pytest.approx(case["slopes"], rel=1e-8)

        with_defaults = lw.fit(path, target=case["target"])
        cv = with_defaults.metrics["cv"]
        assert cv["rmse"] < cv["baseline_rmse"] or messages(with_defaults, "overfitting")


def test_the_folders_of_a_partitioned_table_are_a_column(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["zone"])
    formula = "y ~ zone + price"
    assert_allclose(column(lw.fit(tmp_path, formula)), column(lw.fit(FRAME, formula)))


def test_files_in_different_units_are_not_pooled(write):
    write("x,y\nkg,m\n1,2\n2,5\n", "a.csv")
    with pytest.raises(lw.DataError, match='"x" is in kg in'):
        lw.fit(write("x,y\ng,m\n1000,2\n2000,5\n", "b.csv").parent, target="y")
