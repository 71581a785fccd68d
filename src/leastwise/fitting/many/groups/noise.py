"""The default errors of groups: classical, unless their pooled residuals show uneven noise."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.fits_result import FitsResult, NoiseCheck
from leastwise.inference.groups.noise import LagSums, is_uneven, persists
from leastwise.solvers.stacks.robust import NoiseEvidence


def with_chosen_errors(result: FitsResult, evidence: NoiseEvidence) -> FitsResult:
    """The result, which has classical errors, with one choice of errors for all of its groups."""
    is_usable = result.has_noise[:, None] & (result.std_errors > 0)
    ratios = np.where(is_usable, evidence.hc2_ratios, np.nan)
    uneven = is_uneven(ratios, _variances_of_ratios(result, evidence))
    lags = LagSums(
        products=evidence.lag_products.sum(axis=0, where=is_usable),
        squares=evidence.lag_squares.sum(axis=0, where=is_usable),
        sizes=evidence.lag_sizes.sum(axis=0, where=is_usable),
    )
    is_persistent = persists(lags)
    noise = NoiseCheck(
        std_errors="hc3" if uneven else "classical",
        persistent=[result.terms[at] for at in result.slope_places if is_persistent[at]],
    )
    if not uneven:
        return replace(result, noise=noise)
    return replace(
        result,
        noise=noise,
        std_errors=np.where(np.isnan(result.std_errors), np.nan, evidence.hc3_errors),
        classical_std_errors=result.std_errors,
        std_error_kind="hc3",
    )


def _variances_of_ratios(result: FitsResult, evidence: NoiseEvidence) -> Floats:
    """Of each HC2 variance over the classical one, if the noise were even."""
    freedom = np.where(result.has_noise, result.degrees_of_freedom, np.nan)
    observations = np.where(result.has_noise, evidence.observations, np.nan)
    variances = 2 * (evidence.fourth_powers - 1 / observations[:, None])
    variances *= (freedom / (freedom + 2))[:, None]  # the residuals are in units of their own size
    return variances
