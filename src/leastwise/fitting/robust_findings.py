"""Why robust errors leave some terms without a test, are rough, or were clustered unasked."""

from collections.abc import Iterator

from leastwise.design.specification import Roles
from leastwise.findings import Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.standard_errors import StandardErrors
from leastwise.inference.sandwich.clustered import ClusterSums
from leastwise.support.wording import joined, quoted

FEW_CLUSTERS = 20


def limits_of_robust_errors(analysis: Analysis) -> Iterator[Finding]:
    yield from _lone_terms(analysis)
    meat = analysis.measured.meat if analysis.measured else None
    if not isinstance(meat, ClusterSums):
        return
    dataset = analysis.data.dataset
    if dataset:
        yield from _unasked_clusters(analysis.std_errors, dataset.specification.roles)
    if meat.is_unexamined:
        yield note(
            "few_clusters",
            "The model is too large to tell whether a few clusters decide some coefficient. "
            "The p-value of any such is too small.",
        )
    elif len(meat.keys) < FEW_CLUSTERS:
        message = f"With only {len(meat.keys)} clusters, the standard errors are rough."
        if meat.sandwich.kind == "auto":
            message += " The tests and intervals allow for that."
        yield note("few_clusters", message)


def _unasked_clusters(std_errors: StandardErrors, roles: Roles) -> Iterator[Finding]:
    """Why the errors are clustered, where no clusters or groups were named."""
    if roles.cluster or roles.group:
        return
    column = quoted(std_errors.cluster_column)
    if std_errors.cluster_column != roles.panel:
        yield note(
            "clustered_by_time",
            f"Rows with the same {column} share some of their noise, so the standard errors are "
            "clustered by it.",
        )
    elif std_errors.also_by_time:
        yield note(
            "clustered_by_panel",
            f"Rows of one {column} are not independent, and rows with the same "
            f"{quoted(roles.time)} share some of their noise, so the errors are clustered by both.",
        )
    else:
        message = f"Rows of one {column} are not independent, so the errors are clustered by it."
        yield note("clustered_by_panel", message)


def _lone_terms(analysis: Analysis) -> Iterator[Finding]:
    """The terms that rest on one cluster or one time."""
    design = analysis.estimate.design
    is_lone = analysis.wald.lone_slopes()
    if not is_lone.any():
        return
    terms = [at for at, slopes in enumerate(design.members) if is_lone[slopes].any()]
    names = tuple(design.term_names[at] for at in terms)
    cluster = analysis.std_errors.cluster_column
    if cluster:
        reason = f"rests on a single cluster of {quoted(cluster)}, whose own noise cannot be"
        reason += " told from it"
    else:
        reason = "rests on too few times for HAC errors to measure its noise"
    message = (
        f"There is no test of {joined(map(quoted, names))}, or of the model as a whole: "
        f"some of the effect {reason}."
    )
    # The units' own effects are there to be held equal, so nobody misses their tests.
    own_terms = design.encoding.variables.get(cluster or analysis.data.splitter.time or "", [])
    is_expected = set(terms) <= set(own_terms) and len(terms) < len(design.term_names)
    yield Finding(
        kind="one_cluster" if cluster else "few_times",
        message=message,
        terms=names,
        level="note" if is_expected else "warning",
    )
