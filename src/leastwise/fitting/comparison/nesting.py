"""Whether one model is nested in another and, if so, the test of what the larger adds."""

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.design.model_matrix import INTERCEPT
from leastwise.fitting.comparison.records import Candidate, NestedTest
from leastwise.postfit.combinations import joint_test
from leastwise.results import Result

IN_SPAN = 1e-7  # of a column's length: what rounding may leave of it after regressing it on others
SAME_SQUARES = 1e-6  # relative, for a sum of squares that was worked out from other columns'


def rank(result: Result) -> int:
    """How many coefficients it estimates, with any absorbed effects."""
    effects = sum(factor["levels"] - 1 for factor in result.summary.absorbed)
    return int(_is_kept(result).sum()) + effects


def nested_test(smaller: Candidate, larger: Candidate) -> NestedTest | None:
    """For models of the same rows and target. None unless the smaller is known to be nested.

    It is a Wald test under the larger model's errors. With classical ones that is R's anova.
    """
    has_errors = smaller.result.summary.std_errors and larger.result.summary.std_errors
    if not has_errors or rank(smaller.result) >= rank(larger.result):
        return None
    if not _are_instrumented_alike(smaller.result, larger.result):
        return None
    if _absorbed(smaller.result) != _absorbed(larger.result):
        from leastwise.fitting.comparison.added_effects import added_effects_test

        return added_effects_test(smaller, larger)
    restrictions = _by_names(smaller.result, larger.result)
    if restrictions is None and not larger.result.design.endogenous:
        restrictions = _by_span(smaller, larger)
    if restrictions is None:
        return None
    test, reason = joint_test(larger.result, _on_every_coefficient(restrictions, larger.result))
    return NestedTest(against=smaller.name, test=test, note=reason)


def _are_instrumented_alike(smaller: Result, larger: Result) -> bool:
    """Whether neither has instruments, or both have the same, and they allow a Wald test."""
    has_same_terms = set(smaller.design.endogenous) == set(larger.design.endogenous)
    has_same_instruments = set(smaller.design.instruments) == set(larger.design.instruments)
    return has_same_terms and has_same_instruments and not larger.summary.has_weak_instruments


def unshared_columns(first: Result, second: Result) -> int:
    """How many coefficients only one of the two has."""
    return len(set(_kept_names(first)) ^ set(_kept_names(second)))


def name_key(name: str) -> tuple[str, ...]:
    """What a coefficient is known by in any model, so that a:b is b:a."""
    return tuple(sorted(name.split(":")))


def _absorbed(result: Result) -> set[frozenset[str]]:
    return set(map(frozenset, result.design.absorbed))


def _is_kept(result: Result) -> Mask:
    """For the intercept and then each slope, whether the model estimates it."""
    has_estimate = [row.estimate is not None for row in result.summary.coefficients]
    design = result.design
    return np.array(has_estimate if design.shows_intercept else [design.intercept, *has_estimate])


def _kept_names(result: Result) -> list[tuple[str, ...]]:
    names = zip([INTERCEPT, *result.design.names], _is_kept(result), strict=True)
    return [name_key(name) for name, is_kept in names if is_kept]


def _by_names(smaller: Result, larger: Result) -> Floats | None:
    """If the larger has every coefficient of the smaller: rows that say that its others are 0."""
    ours = set(_kept_names(smaller))
    theirs = _kept_names(larger)
    fills = smaller.encoding.fills.items()
    if not (ours <= set(theirs) and fills <= larger.encoding.fills.items()):
        return None
    return np.eye(len(theirs))[[name not in ours for name in theirs]]


def _by_span(smaller: Candidate, larger: Candidate) -> Floats | None:
    """If the smaller's columns are combinations of the larger's: what is zero in all of those.

    The combinations are found on the sampled rows, and checked against the moments of them all.
    """
    sampled = _sampled_columns(smaller, larger)
    if sampled is None:
        return None
    ours, theirs = sampled
    to_standard = _standardising(theirs, has_intercept=larger.result.design.intercept)
    standard = theirs @ to_standard
    ours_to_standard = _standardising(ours, has_intercept=smaller.result.design.intercept)
    wanted = ours @ ours_to_standard
    multiples, _, sampled_rank, _ = np.linalg.lstsq(standard, wanted)
    remainders = np.linalg.norm(wanted - standard @ multiples, axis=0)
    if sampled_rank < theirs.shape[1] or (remainders > IN_SPAN).any():
        return None
    in_own_units = to_standard @ multiples @ np.linalg.inv(ours_to_standard)
    if len(ours) < smaller.training_rows and not _holds_in_all_rows(in_own_units, smaller, larger):
        return None
    if larger.result.design.absorbed:  # the intercepts are among the effects
        of_slopes = np.linalg.svd(multiples[1:, 1:])[0][:, ours.shape[1] - 1 :]
        return np.pad(of_slopes.T @ np.linalg.inv(to_standard[1:, 1:]), ((0, 0), (1, 0)))
    complement = np.linalg.svd(multiples)[0][:, ours.shape[1] :]
    return complement.T @ np.linalg.inv(to_standard)


def _sampled_columns(first: Candidate, second: Candidate) -> tuple[Floats, Floats] | None:
    """Each model's kept columns, if they sampled the same rows."""
    ours = first.provenance.residuals
    theirs = second.provenance.residuals
    if ours is None or theirs is None:
        return None
    if first.result.design.absorbed:  # each solved for its own effects, so last digits differ
        are_same = np.array_equal(ours.sample.positions, theirs.sample.positions)
    else:
        are_same = np.array_equal(ours.sample.block.targets, theirs.sample.block.targets)
    if not are_same:
        return None
    our_columns = _kept_columns(ours.sample.block, first.result)
    their_columns = _kept_columns(theirs.sample.block, second.result)
    return our_columns, their_columns


def _kept_columns(block: Block, result: Result) -> Floats:
    """With ones first, for an intercept."""
    features = block.features(result.design.matrix_columns)
    return np.column_stack([np.ones(len(block)), features])[:, _is_kept(result)]


def _standardising(columns: Floats, *, has_intercept: bool) -> Floats:
    """The matrix that gives each column unit length, after centring it if the first is ones."""
    centring = np.eye(columns.shape[1])
    if has_intercept:
        centring[0, 1:] = -columns[:, 1:].mean(axis=0)
    lengths = np.linalg.norm(columns @ centring, axis=0)
    return centring / np.where(lengths > 0, lengths, 1.0)


def _holds_in_all_rows(multiples: Floats, smaller: Candidate, larger: Candidate) -> bool:
    """Whether those multiples of the larger's columns have the smaller's sums of squares."""

    def cross_products(candidate: Candidate) -> Floats:
        exposure = candidate.provenance.exposure
        assert exposure
        moments = exposure.estimate.moments
        centred = moments.cross_products()[:-1, :-1]
        is_kept = _is_kept(candidate.result)
        return np.pad(centred, (1, 0))[np.ix_(is_kept, is_kept)]

    implied = np.einsum("ij,ij->j", multiples, cross_products(larger) @ multiples)
    actual = cross_products(smaller).diagonal()
    varies = actual > 0
    return np.allclose(implied[varies], actual[varies], rtol=SAME_SQUARES, atol=0)


def _on_every_coefficient(restrictions: Floats, result: Result) -> Floats:
    """From rows over the kept coefficients, with the redundant ones' that make them estimable."""
    is_kept = _is_kept(result)
    rows = np.zeros((len(restrictions), len(is_kept)))
    rows[:, is_kept] = restrictions
    if relations := result.estimability:
        gaps = np.outer(rows[:, 0], relations.constants) - rows[:, 1:] @ relations.relations.T
        redundant = 1 + np.flatnonzero(~is_kept[1:])
        if len(redundant) == gaps.shape[1]:
            rows[:, redundant] = gaps
    return rows
