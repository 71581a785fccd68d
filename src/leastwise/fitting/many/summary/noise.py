"""One more read of the rows, to learn which errors can be trusted to compare the groups."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.rows import BLOCK_CELLS, stretches
from leastwise.errors import LeastwiseError
from leastwise.fits_result import FitsResult
from leastwise.fitting.many.summary.group_tests import has_noise, slope_places
from leastwise.fitting.many.summary.records import NoiseCheck
from leastwise.fitting.provenance import Provenance
from leastwise.inference.groups.noise import LagSums, is_uneven, persists
from leastwise.parallel.forks import safe_after_fork
from leastwise.solvers.stacks.factors import Factors

SAME_ROWS = 0.01  # a group's squared residuals add up as before within this share, if unchanged


class Checked(NamedTuple):
    result: FitsResult  # with the errors that the tests and the charts use
    noise: NoiseCheck | None  # None if the rows were not read


@safe_after_fork
def check_noise(result: FitsResult, provenance: Provenance) -> Checked:
    """The result stays as it is if its errors were named, or if its rows are gone or changed."""
    sums = _read(result, provenance)
    if sums is None:
        return Checked(result=result, noise=None)
    slopes = list(slope_places(result))
    is_usable = has_noise(result)[:, None] & (result.std_errors > 0)
    freedom = np.where(has_noise(result), result.degrees_of_freedom, np.nan)[:, None]
    ratios = np.where(is_usable, sums.hc2, np.nan)
    variances = 2 * (sums.fourth_powers - 1 / _observations(result)[:, None])
    variances *= freedom / (freedom + 2)  # since the residuals are in units of their own size
    uneven = is_uneven(ratios[:, slopes], variances[:, slopes])
    is_persistent = persists(sums.lags)
    noise = NoiseCheck(
        std_errors="hc3" if uneven else "classical",
        persistent=[result.terms[at] for at in slopes if is_persistent[at]],
    )
    if uneven:
        result = replace(
            result,
            std_errors=result.std_errors * np.sqrt(np.where(is_usable, sums.hc3, 1.0)),
            classical_std_errors=result.std_errors,
            std_error_kind="hc3",
        )
    return Checked(result=result, noise=noise)


class _Sums(NamedTuple):
    """With a row for each fit. Residuals are in units of their fit's residual standard error."""

    squares: Floats  # of the residuals
    hc2: Floats  # each coefficient's variance, over its classical one
    hc3: Floats
    fourth_powers: Floats  # of the pulls
    lags: LagSums

    def merge(self, later: "_Sums") -> "_Sums":
        return _Sums(
            squares=self.squares + later.squares,
            hc2=self.hc2 + later.hc2,
            hc3=self.hc3 + later.hc3,
            fourth_powers=self.fourth_powers + later.fourth_powers,
            lags=LagSums(*map(np.add, self.lags, later.lags)),
        )


def _read(result: FitsResult, provenance: Provenance) -> _Sums | None:
    rows = provenance.grouped_rows
    factors = result.lookup.factors
    if not result.has_default_errors or rows is None or factors is None:
        return None
    is_noisy = has_noise(result)
    if np.count_nonzero(is_noisy) < 2:
        return None
    measure = _Measure(
        factors=factors,
        fits=np.where(is_noisy[result.lookup.fits], result.lookup.fits, -1),
        residual_errors=result.residual_std_error,
        std_errors=np.where(result.std_errors > 0, result.std_errors, np.inf),
        matrix_columns=result.design.matrix_columns,
        intercept=result.design.intercept,
        by_frequency=_is_by_frequency(result),
    )
    try:
        sums = rows.reduce(measure, _Sums.merge)
    except (LeastwiseError, OSError):
        return None
    expected = result.degrees_of_freedom[is_noisy]
    return sums if np.allclose(sums.squares[is_noisy], expected, rtol=SAME_ROWS) else None


def _is_by_frequency(result: FitsResult) -> bool:
    return result.weights is not None and result.weights["kind"] == "frequency"


def _observations(result: FitsResult) -> Floats:
    factors = result.lookup.factors
    counts = factors.weights if factors is not None and _is_by_frequency(result) else result.rows
    return np.where(has_noise(result), counts, np.nan)


class _Rows(NamedTuple):
    """Rows in order of their fits, each as one observation of its fit's usual precision."""

    fits: Integers
    copies: Floats  # the frequency weights
    residuals: Floats
    whitened: Floats
    pulls: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class _Measure:
    factors: Factors
    fits: Integers  # for each group's code, or -1 if it has no noise to measure
    residual_errors: Floats
    std_errors: Floats  # infinite where there is none, which leaves no pull
    matrix_columns: tuple[int, ...]
    intercept: bool
    by_frequency: bool

    def __call__(self, block: Block, codes: Integers) -> _Sums:
        shape = self.std_errors.shape
        sums = _Sums(
            squares=np.zeros(shape[0]),
            hc2=np.zeros(shape),
            hc3=np.zeros(shape),
            fourth_powers=np.zeros(shape),
            lags=LagSums(*np.zeros((len(LagSums._fields), shape[1]))),
        )
        fits = np.where(codes < 0, -1, self.fits[codes])
        used = np.flatnonzero(fits >= 0)
        if not len(used):
            return sums
        used = used[np.argsort(fits[used], kind="stable")]
        for cut in stretches(len(used), block.width + len(self.matrix_columns) ** 2, BLOCK_CELLS):
            rows = self._rows(block.take(used[cut]), fits[used[cut]])
            _add_variances(sums, rows)
            _add_lags(sums.lags, rows)
        return sums

    def _rows(self, block: Block, fits: Integers) -> _Rows:
        factors = self.factors.take(fits)
        features = block.features()[:, list(self.matrix_columns)]
        fitted = factors.intercepts + np.einsum("ij,ij->i", features, factors.slopes)
        ones = np.ones(len(block))
        weights = ones if block.weights is None else block.weights
        roots = ones if self.by_frequency else np.sqrt(weights)
        noise = self.residual_errors[fits]
        influences = factors.influences(features, self.intercept)
        return _Rows(
            fits=fits,
            copies=weights if self.by_frequency else ones,
            residuals=roots * (block.targets[:, 0] - fitted) / noise,
            whitened=roots[:, None] * factors.whitened(features, self.intercept),
            pulls=influences * (roots * noise)[:, None] / self.std_errors[fits],
        )


def _add_variances(sums: _Sums, rows: _Rows) -> None:
    """A row that its fit passes through shows no noise, so it is given the fit's usual."""
    leverages = np.einsum("ij,ij->i", rows.whitened, rows.whitened)
    is_full = leverages >= FULL_LEVERAGE
    room = np.where(is_full, 1.0, 1 - leverages)
    unbiased = np.where(is_full, 1.0, rows.residuals**2 / room)
    shares = rows.copies[:, None] * rows.pulls**2
    starts = np.flatnonzero(np.diff(rows.fits, prepend=-1))
    fits = rows.fits[starts]
    sums.squares[fits] += np.add.reduceat(rows.copies * rows.residuals**2, starts)
    sums.hc2[fits] += np.add.reduceat(shares * unbiased[:, None], starts)
    sums.hc3[fits] += np.add.reduceat(shares * (unbiased / room)[:, None], starts)
    sums.fourth_powers[fits] += np.add.reduceat(shares * rows.pulls**2, starts)


def _add_lags(lags: LagSums, rows: _Rows) -> None:
    """Under independent noise, two residuals' product has a mean of minus their hat value."""
    is_pair: Mask = rows.fits[1:] == rows.fits[:-1]
    hats = np.einsum("ij,ij->i", rows.whitened[1:], rows.whitened[:-1])
    excess = is_pair * (rows.residuals[1:] * rows.residuals[:-1] + hats)
    products = rows.pulls[1:] * rows.pulls[:-1] * excess[:, None]
    lags.products[:] += products.sum(axis=0)
    lags.squares[:] += (products**2).sum(axis=0)
    lags.sizes[:] += is_pair @ (rows.pulls[1:] ** 2 + rows.pulls[:-1] ** 2) / 2
