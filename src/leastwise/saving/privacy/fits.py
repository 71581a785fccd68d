"""What saved fits leave out, so that no row can be worked out from them.

Two neighbouring windows differ by a row or two, so only each group's latest is kept. A fit of a few
rows, or one that passes through them all, is not kept. Nor are the errors of one that singles out a
row, since they come from the cross-products, which then hold that row.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.rare_columns import FEWEST_ROWS
from leastwise.findings import ABOUT_THE_FILE, Finding, note
from leastwise.fits_result import FitsResult, Shortfall
from leastwise.fitting.many.exposure import singles_out_rows
from leastwise.fitting.provenance import Provenance
from leastwise.saving.privacy import holds_means, knot_notes
from leastwise.saving.privacy.rounding import all_rounded, all_rounded_shares
from leastwise.solvers.stacks.factors import Factors, multiples_of
from leastwise.support.wording import counted


def shareable(result: FitsResult, provenance: Provenance) -> FitsResult:
    """One fit for each group, with all that would give a row away left empty."""
    if result.is_loaded:  # it has hidden its rows already
        return result
    result = result.latest
    is_withheld = result.has_estimates & _is_close_to_its_rows(result)
    is_kept = result.has_estimates & ~is_withheld
    is_open = is_kept & ~singles_out_rows(result, provenance.grouped_rows)
    if holds_means(result.design.encoding) and (~is_open & (result.rows > 0)).any():
        is_open[:] = False  # those means, less the open groups' own, would be the hidden rows'

    shortfalls = result.shortfalls.astype(np.uint16)
    shortfalls[is_withheld] |= Shortfall.WITHHELD.value
    is_blurred = is_kept & ~is_open
    if result.std_error_kind:
        shortfalls[is_blurred] |= Shortfall.ERRORS_WITHHELD.value
    factors = result.lookup.factors
    if factors is not None:
        factors = _hidden_factors(factors, is_kept, is_open)
    findings = [one for one in result.findings if one.kind not in ABOUT_THE_FILE]
    findings += knot_notes(result.design.encoding)
    findings += _notes(result, int(is_withheld.sum()), int(is_blurred.sum()))
    r_squared = _rounded_in(is_blurred, result.r_squared, all_rounded_shares)
    residual_std_error = _rounded_in(is_blurred, result.residual_std_error, all_rounded)
    return replace(
        result,
        coefficients=_only(is_kept, result.coefficients),
        std_errors=_only(is_open, result.std_errors),
        degrees_of_freedom=_only(is_kept, result.degrees_of_freedom),
        r_squared=_only(is_kept, r_squared),
        residual_std_error=_only(is_kept, residual_std_error),
        shortfalls=shortfalls,
        findings=findings,
        lookup=replace(result.lookup, factors=factors),
    )


def _is_close_to_its_rows(result: FitsResult) -> Mask:
    """Frequency weights make few rows count as many, and a half-life makes many count as few."""
    factors = result.lookup.factors
    if factors is None:
        ranks = np.count_nonzero(~np.isnan(result.coefficients), axis=1)
    else:
        ranks = np.count_nonzero(factors.inverses, axis=1) + result.design.intercept
    observations = np.minimum(result.rows, result.degrees_of_freedom + ranks)
    most_ranks = len(result.terms) if factors is None else ranks  # an empty term may yet be fitted
    has_none_to_spare = (result.rows <= most_ranks) | (result.degrees_of_freedom < 1)
    return (observations < FEWEST_ROWS) | has_none_to_spare


def _hidden_factors(factors: Factors, is_kept: Mask, is_open: Mask) -> Factors:
    """Of a fit that is not open, only the columns that are constant are told, with their values.

    NaN marks the multiples of its other relations, which may be a row's own values.
    """
    is_redundant = factors.inverses == 0
    is_constant = is_redundant.copy()
    multiples = factors.multiples.copy()
    for feature in range(is_redundant.shape[1]):
        own = multiples[:, multiples_of(feature)]
        is_constant[:, feature] &= ~own.any(axis=1)
        own[~is_open] = 0.0
        own[~is_open & is_redundant[:, feature] & ~is_constant[:, feature]] = np.nan
    inverses = np.where(is_redundant, 0.0, _only(is_open, factors.inverses))
    hidden = factors._replace(
        weights=_only(is_open, factors.weights),
        centres=np.where(is_open[:, None] | is_constant, factors.centres, 0.0),
        inverses=inverses,
        multiples=multiples,
    )
    return Factors(*(_only(is_kept, figures) for figures in hidden))


def _only(fits: Mask, figures: Floats) -> Floats:
    """With the other fits' figures empty."""
    return np.where(fits if figures.ndim == 1 else fits[:, None], figures, np.nan)


def _rounded_in(fits: Mask, figures: Floats, rounding: Callable[[Floats], Floats]) -> Floats:
    rounded = figures.copy()
    rounded[fits] = rounding(figures[fits])
    return rounded


def _notes(result: FitsResult, withheld: int, blurred: int) -> list[Finding]:
    messages = []
    if result.windows:
        messages.append(
            "The saved file holds only the latest window of each series, with no standard errors "
            "and with rounded scores, since two windows differ by a few rows."
        )
    elif blurred:
        messages.append(
            f"For {counted(blurred, 'group')}, the saved file rounds the scores, and has no "
            "standard errors or intervals, since those might give a row away."
        )
    if withheld:
        messages.append(
            f"The saved file hides {counted(withheld, 'fit')} with under {FEWEST_ROWS} rows, or "
            "with none to spare, since such a fit gives its rows away."
        )
    return [note("withheld", message) for message in messages]
