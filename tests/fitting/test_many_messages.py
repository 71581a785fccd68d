"""Many fits say truly what they did, and how to mend a mistake."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw


def simulated_panel():
    rng = np.random.default_rng(0)
    columns = {
        "unit": np.repeat(np.arange(10), 8),
        "Year": np.tile(np.arange(2000, 2008), 10),
        "x": rng.normal(size=80),
        "y": rng.normal(size=80),
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize(("name", "start"), [("Year", 0), ("fiscal_year", 0), ("wave", 2000)])
def test_numbered_times_may_not_run_backwards(name, start):
    frame = simulated_panel().with_columns(pl.col("Year") - start).rename({"Year": name})
    assert "oldest first" in repr(lw.fit_rolling(frame, "y ~ x", window=4, by="unit").findings)
    for by in ("unit", None):
        with pytest.raises(lw.DataError, match=f"newest first.*--time {name}"):
            lw.fit_rolling(frame.reverse(), "y ~ x", window=4, by=by)
    with pytest.raises(lw.DataError, match=f"newest first.*--time {name}"):
        lw.fit_rolling(frame.reverse().to_pandas().set_index(name), "y ~ x", window=4)


def test_months_that_come_round_again_are_no_disorder():
    frame = simulated_panel().select("x", "y", month=pl.int_range(pl.len()) % 12)
    assert "oldest first" in repr(lw.fit_rolling(frame, "y ~ x", window=4).findings)


def test_a_window_that_tied_rows_share_is_counted_once():
    answer = " ".join(
        repr(lw.fit_rolling(simulated_panel(), "y ~ x", window=3, time="Year")).split()
    )
    for words in ("3 rows and any that are tied", "Fitted 8 windows", "--by", "--window 3u"):
        assert words in answer


def test_a_window_longer_than_the_table_is_explained():
    fits = lw.fit_rolling(simulated_panel(), "y ~ x", window=9, by="unit")
    assert "longest has 8. Give a shorter --window, or a lower --min-rows" in repr(fits.findings)


def test_keys_that_are_given_wrongly_get_the_remedy():
    frame = simulated_panel().to_pandas()
    for by in (frame.unit, [frame.unit], pl.Series(frame.unit)):
        with pytest.raises(lw.OptionError, match="column's name"):
            lw.fit_groups(frame, "y ~ x", by=by)
    with pytest.raises(lw.OptionError, match="--by unit --by Year"):
        lw.fit_groups(frame, "y ~ x", by="unit,Year")


def test_an_interval_that_the_axis_cuts_is_marked():
    frame = simulated_panel().filter((pl.col("unit") > 0) | (pl.col("Year") < 2003))
    frame = frame.with_columns(y=pl.when(unit=0).then(pl.col("y") * 50).otherwise("y"))
    (panel,) = lw.fit_groups(frame, "y ~ x", by="unit").plot("x").axes
    assert {"<", ">"} <= {line.get_marker() for line in panel.lines}
    assert "runs past the axis" in panel.get_xlabel()
