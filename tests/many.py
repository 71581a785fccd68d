"""Many fits, held against `fit` on the rows of each."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import leastwise as lw


def figures_of(frame, keys):
    """The columns after the keys, with NaN for an empty figure."""
    return pl.DataFrame(frame)[:, len(keys) :].to_numpy().astype(float)


def assert_each_group_is_its_own_fit(source, frame, formula, by, route=None, **options):
    """`frame` has the rows of the source, and `route` any options that only send it somewhere."""
    fits = lw.fit_groups(source, formula, by=by, **options, **(route or {}))
    if "penalty" not in options:
        options.setdefault("std_errors", "classical")
    statistics = pl.DataFrame(fits.statistics).rows(named=True)
    groups = frame.drop_nulls(by).partition_by(by, as_dict=True)
    assert [tuple(row[key] for key in by) for row in statistics] == sorted(groups)
    estimates = figures_of(fits.coefficients, by)
    errors = figures_of(fits.std_errors, by)
    for at, (_, rows) in enumerate(sorted(groups.items())):
        alone = lw.fit(rows, formula, folds=0, no_checks=True, **options).to_dict()
        table = alone["coefficients"]
        assert [row["term"] for row in table] == list(fits.coefficients.columns[len(by) :])
        for name, figures in (("estimate", estimates), ("std_error", errors)):
            expected = np.array([row.get(name) for row in table], float)
            assert_allclose(figures[at], expected, rtol=1e-8, atol=1e-12)
        assert statistics[at]["rows"] == alone["rows"]["used"]
        for name in ("r_squared", "residual_std_error"):
            pair = np.array([statistics[at][name], alone["statistics"].get(name)], float)
            assert_allclose(*pair, rtol=1e-8, atol=1e-12)
