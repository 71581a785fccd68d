"""Why robust errors leave some terms without a test, are rough, or were clustered unasked."""

from collections.abc import Iterator

import numpy as np

from leastwise.design.specification import Roles
from leastwise.findings import FEW_ROWS, NO_ERRORS, Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.support.wording import joined, quoted

FEW_CLUSTERS = 20  # with fewer, the errors are themselves too uncertain to go without a note
MOST_NAMED = 5  # coefficients, in one message


def errors_that_a_loss_lacks(analysis: Analysis) -> Iterator[Finding]:
    """Why a Huber, MM or quantile fit has no standard error for some terms, or for any."""
    yield from _thin_terms(analysis)
    if analysis.std_errors.obstacle:
        yield Finding(NO_ERRORS, analysis.std_errors.obstacle)


def limits_of_robust_errors(analysis: Analysis) -> Iterator[Finding]:
    yield from _lone_terms(analysis)
    yield from errors_that_a_loss_lacks(analysis)
    std_errors = analysis.std_errors
    sums = std_errors.cluster_sums(analysis.measured)
    if sums is None:
        return
    dataset = analysis.data.dataset
    if dataset:
        yield from _unasked_clusters(std_errors, dataset.specification.roles)
    if any(way.is_unexamined for way in sums.ways):
        yield note(
            "few_clusters",
            "The model is too large to tell whether a few clusters decide some coefficient. "
            "The p-value of any such is too small.",
        )
    elif sums.fewest_clusters < FEW_CLUSTERS:
        counts = std_errors.clusters(analysis.measured)
        which = f" of {quoted(min(counts, key=counts.__getitem__))}" if len(counts) > 1 else ""
        message = (
            f"With only {sums.fewest_clusters} clusters{which}, the standard errors are rough."
        )
        if sums.sandwich.kind == "auto":
            message += " The tests and intervals allow for that."
        yield note("few_clusters", message)
    equations = std_errors.equations
    if equations and equations.noise_variance and sums.needs_mending(equations):
        yield note(
            "mended_covariance",
            f"Clustering by {joined(map(quoted, std_errors.cluster_columns))} gave some "
            "combination of the coefficients a negative variance. It was raised to at least what "
            "one way of clustering gives it, so other programs' errors may be smaller.",
        )


def _unasked_clusters(std_errors: StandardErrors, roles: Roles) -> Iterator[Finding]:
    """Why the errors are clustered, where no clusters or groups were named."""
    if roles.clusters or roles.group:
        return
    columns = std_errors.cluster_columns
    units = " or one ".join(quoted(column) for column in columns if column != roles.time)
    if not units:
        yield note(
            "clustered_by_time",
            f"Rows with the same {quoted(roles.time)} share some of their noise, so the standard "
            "errors are clustered by it.",
        )
        return
    message = f"Rows of one {units} {'are not' if roles.panel else 'need not be'} independent"
    if roles.time in columns:
        message += f", and rows with the same {quoted(roles.time)} share some of their noise"
    by_what = ("it", "both", "all three")[len(columns) - 1]
    message += f", so the errors are clustered by {by_what}."
    if std_errors.units:
        message += " Use --cluster or --std-errors to choose otherwise."
    yield note("clustered_by_panel", message)


def _thin_terms(analysis: Analysis) -> Iterator[Finding]:
    """The terms that have a coefficient which a few rows decide."""
    if analysis.std_errors.thin is None:
        return
    design = analysis.design
    is_thin = analysis.wald.thin_slopes()
    members = zip(design.term_names, design.members, strict=True)
    terms = [name for name, slopes in members if is_thin[slopes].any()]
    names = [quoted(design.names[slope]) for slope in np.flatnonzero(is_thin)]
    subject = joined(names, MOST_NAMED) if names else "some combinations of the coefficients"
    message = (
        f"Too few rows decide {subject} for a standard error or a test. "
        "Tests of whole terms, and of the model, leave that part out."
    )
    yield note(FEW_ROWS, message, *terms)


def _lone_terms(analysis: Analysis) -> Iterator[Finding]:
    """The terms that rest on one cluster or one time."""
    design = analysis.design
    is_lone = analysis.wald.lone_slopes()
    if not is_lone.any():
        return
    terms = [at for at, slopes in enumerate(design.members) if is_lone[slopes].any()]
    names = tuple(design.term_names[at] for at in terms)
    clusters = analysis.std_errors.cluster_columns
    if clusters:
        columns = " or of ".join(map(quoted, clusters))
        reason = f"rests on a single cluster of {columns}, whose own noise cannot be told from it"
    else:
        kind = "HAC" if analysis.std_errors.kind == "hac" else "Driscoll-Kraay"
        reason = f"rests on too few times for {kind} errors to measure its noise"
    message = (
        f"There is no test of {joined(map(quoted, names))}, or of the model as a whole: "
        f"some of the effect {reason}."
    )
    # The units' own effects are there to be held equal, so nobody misses their tests.
    units = clusters or [analysis.data.splitter.time or ""]
    own_terms = [at for column in units for at in design.encoding.variables.get(column, [])]
    is_expected = set(terms) <= set(own_terms) and len(terms) < len(design.term_names)
    yield Finding(
        kind="one_cluster" if clusters else "few_times",
        message=message,
        terms=names,
        level="note" if is_expected else "warning",
    )
