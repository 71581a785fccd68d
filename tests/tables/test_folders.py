"""Every file of a folder is read or named, and a query runs once."""

import bz2
import gc
import gzip
import tempfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import column

import leastwise as lw
from leastwise.tables.sources import frames

ROWS = b"x,y\n1,2\n2,5\n4,7\n"


def rows_and_note(source):
    model = lw.fit(source, "y ~ x")
    [note] = [finding.message for finding in model.findings if finding.kind == "assumed"]
    return model.to_dict()["rows"]["read"], note


def test_every_file_of_a_folder_is_read_or_named(tmp_path):
    files = {
        "a.csv": ROWS,
        "b.csv.bz2": bz2.compress(ROWS),
        "part-00004": ROWS,
        "a.csv.gz": gzip.compress(ROWS),
        "c.csv.bak": ROWS,
        "_old.csv": ROWS,
        "README": b"These are the rows.\n",
        "_SUCCESS": b"",
        "~$a.xlsx": b"",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text)
    rows, note = rows_and_note(tmp_path)
    assert rows == 9
    assert '3 files; "README", "_old.csv", "a.csv.gz", "c.csv.bak" not read' in note


def test_a_folder_may_hold_only_files_without_a_suffix(write, tmp_path):
    for name, text in {"NOTES": b"Rows.\n", "part-0": ROWS, "part-1": ROWS}.items():
        write(text, name)
    assert rows_and_note(tmp_path)[0] == 6


def test_links_are_followed_and_no_file_is_read_twice(tmp_path):
    for name in ("table", "elsewhere"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.csv").write_bytes(ROWS)
    (tmp_path / "table" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "table" / "loop").symlink_to(tmp_path / "table")
    (tmp_path / "table" / "latest.csv").symlink_to(tmp_path / "table" / "a.csv")
    rows, note = rows_and_note(tmp_path / "table")
    assert rows == 6
    assert '"latest.csv" not read' in note


@pytest.mark.parametrize(
    "names",
    [
        ["year=2023/a.parquet", "year=2024/a.parquet"],
        ["year=2023", "year=2024"],
        ["year=2023/*.parquet", "year=2024"],
        ["year=*"],
        "*",
    ],
)
def test_partitions_may_be_listed(tmp_path, names):
    root = tmp_path / "run=1"
    for year in (2023, 2024):
        (root / f"year={year}").mkdir(parents=True)
        rows = pl.DataFrame({"x": [1, 2, 4]}).with_columns(y=2 * pl.col("x") + 3 * year)
        rows.write_parquet(root / f"year={year}" / "a.parquet")
    (root / "_SUCCESS").touch()
    source = root / names if isinstance(names, str) else [root / name for name in names]
    assert_allclose(column(lw.fit(source, "y ~ x + year")), [0, 2, 3], atol=1e-6)


@pytest.mark.parametrize(
    ("is_large", "scheduler"),
    [
        (False, None),
        (True, None),
        pytest.param(True, "local", marks=pytest.mark.framework("distributed")),
    ],
)
def test_a_query_runs_once(tmp_path, monkeypatch, is_large, scheduler):
    if is_large:
        for name in ("MEMORY_CELLS", "STREAMED_CHUNK_CELLS", "SHARD_CELLS"):
            monkeypatch.setattr(frames, name, 3000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 5000))
    seen = []

    def count(batch):
        seen.append(len(batch))
        return batch

    rows = pl.LazyFrame({"id": np.arange(5000), "x": x, "y": y}).map_batches(count)
    query = rows.group_by("id").agg(pl.mean("x", "y"))
    model = lw.fit(query, "y ~ x", std_errors="hc3", scheduler=scheduler, threads=1)
    assert sum(seen) == 5000
    assert_allclose(column(model), np.polyfit(x, y, 1)[::-1])
    del model  # which could have read its rows again
    gc.collect()
    assert not list(tmp_path.glob("leastwise-*"))
