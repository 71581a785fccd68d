"""Absorbed effects on simulated panels, with standard errors clustered by unit."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyfixest

import leastwise as lw
from benchmarks.outside import FIXEST, HAS_R, in_r, r_process
from benchmarks.timing import (
    BARE,
    BY_DEFAULT,
    COMMAND,
    US,
    WITH_DEFAULT,
    growth,
    process,
    race,
    row_with_default,
    scaled,
)

YEARS = 10
UNITS = 200_000
UNITS_PER_FIRM = 20
MOVERS = 0.05  # of the units, each year
REACH = 20  # firms on either side of a mover's own
MOST_GROWTH = 12  # of the time, for ten times the rows and units

AGREE = 1e-5  # at their default tolerances, the peers stop iterating a little short

TWO_WAY = "y ~ x1 + x2 + x3 | unit + year"
THREE_WAY = f"{TWO_WAY} + firm"
INSTRUMENTED = "y ~ x2 + x3 | unit + year | x1 ~ z"

FEOLS = "m <- feols({}, d, cluster = ~unit, lean = TRUE)"


def simulated_panel(units, firms_are_local=False):
    """Rows by unit and then by year. Each feature is correlated with the effects."""
    units = scaled(units)
    random = np.random.default_rng(0)
    firms = units // UNITS_PER_FIRM
    shape = (units, YEARS)
    firm = random.integers(0, firms, shape)
    if firms_are_local:
        steps = random.integers(1, REACH + 1, shape) * random.choice([-1, 1], shape)
        moves = np.where(random.random(shape) < MOVERS, steps, 0)
        firm = (firm[:, :1] + moves.cumsum(axis=1)) % firms
    keys = {
        "unit": np.repeat(np.arange(units), YEARS),
        "year": np.tile(np.arange(YEARS), units) + 2010,
        "firm": firm.ravel(),
    }
    effect = sum(random.standard_normal(codes.max() + 1)[codes] for codes in keys.values())
    z, x1, x2, x3, noise = random.standard_normal((5, units * YEARS))
    features = {"x1": x1 + z + effect, "x2": x2 + effect / 2, "x3": x3 - effect / 2}
    y = features["x1"] + 2 * features["x2"] - features["x3"] + effect + noise
    return pl.DataFrame(keys | features | {"z": z, "y": y})


def ours(table, formula, **options):
    """It answers with the slopes and their errors' logarithms, so that both must agree."""

    def run():
        found = lw.fit(table, formula, cluster="unit", **options).coefficients
        slopes = found.filter(pl.col("term").is_in(["x1", "x2", "x3"])).sort("term")
        return np.append(slopes["estimate"], np.log(slopes["std_error"]))

    return run


def bare(table, formula):
    """With neither cross-validation nor checks, which the peers do not have."""
    return ours(table, formula, **BARE)


def with_pyfixest(table, formula, demeaner):
    def run():
        model = pyfixest.feols(
            formula,
            table,
            vcov={"CRV1": "unit"},
            demeaner=demeaner,
            copy_data=False,
            store_data=False,
            lean=True,
        )
        return np.append(model.coef().sort_index(), np.log(model.se().sort_index()))

    return run


def against_peers(job, table, formula, target, is_poorly_linked=False):
    """fixest is the quicker peer, unless the panel is poorly linked."""
    contenders = {US: bare(table, formula), BY_DEFAULT: ours(table, formula)}
    if is_poorly_linked or not HAS_R:
        demeaner = pyfixest.LsmrDemeaner() if is_poorly_linked else pyfixest.MapDemeaner()
        contenders["pyfixest"] = with_pyfixest(table.to_pandas(), formula, demeaner)
        return row_with_default(job, race(contenders, AGREE), target)
    with in_r(table, FIXEST) as r:
        contenders |= r({"fixest": f"{FEOLS.format(formula)}; c(coef(m), log(se(m)))"})
        return row_with_default(job, race(contenders, AGREE), target)


def absorbed():
    table = simulated_panel(UNITS)
    job = f"{UNITS * YEARS:,} × 3; {UNITS:,} units and {YEARS} years"
    yield against_peers(job, table, TWO_WAY, 3)
    firms = UNITS // UNITS_PER_FIRM
    yield against_peers(f"and {firms:,} firms, assigned at random", table, THREE_WAY, 2)
    job = f"and {firms:,} firms, where {MOVERS:.0%} move each year to one nearby"
    local = simulated_panel(UNITS, firms_are_local=True)
    yield against_peers(job, local, THREE_WAY, 3, is_poorly_linked=True)
    named = table.with_columns(unit=pl.format("Unit {}", "unit"))
    yield against_peers("units and years, with units named in text", named, TWO_WAY, 1)
    yield against_peers("units and years, with an instrument", table, INSTRUMENTED, 2)
    yield against_peers("5,000 × 3; 500 units and 10 years", simulated_panel(500), TWO_WAY, 1)
    yield command(simulated_panel(UNITS // 4))
    tenfold = bare(simulated_panel(1_000_000), TWO_WAY)
    tenth = bare(simulated_panel(100_000), TWO_WAY)
    yield [*growth("10,000,000 × 3, against a tenth", tenfold, tenth, MOST_GROWTH), ""]


absorbed.header = WITH_DEFAULT


def command(table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "panel.csv")
        table.write_csv(path, float_precision=5)
        fit = [COMMAND, "fit", path, TWO_WAY, "--cluster", "unit"]
        contenders = {
            US: process(*fit, "--folds", 0, "--no-checks"),
            BY_DEFAULT: process(*fit),
            **r_process("fixest", f"{FIXEST}; {FEOLS.format(TWO_WAY)}; print(m)", path),
        }
        job = f"{len(table):,} × 3; units and years, from CSV, whole process"
        return row_with_default(job, race(contenders), 2)
