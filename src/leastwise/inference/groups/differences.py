"""The verdict on whether groups differ in a coefficient, and the groups that stand out."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers
from leastwise.inference.groups.estimates import GroupEstimates, squared_normal_scores
from leastwise.inference.groups.scatter import RealSpread, real_spread, scatter

LEVEL = 0.05
# Errors are exact only for normal noise. Among thousands of groups the least flaw in them is
# significant, so scatter counts only from this multiple of the noise's.
LEAST_RATIO = 1.25
FEWEST_TO_STAND_OUT = 3  # of two groups, neither is the odd one
TAIL_GROUPS = 50  # enough to measure how heavy the scores' tail is, and still be in it

Verdict = Literal["yes", "unclear", "no_evidence"]


@dataclass(frozen=True, kw_only=True)
class Differences:
    """The p-values allow for the number of coefficients tested, by Bonferroni's rule."""

    verdict: Verdict  # "unclear" if slightly wrong errors would explain what is significant
    p_value: float  # of the scatter
    ratio: float  # of the scatter to the noise's
    spread: RealSpread | None  # if the scatter alone shows that the groups differ
    median: float
    standing_out: Integers  # the places of those that differ from the median, the clearest first
    adjusted_p_values: Floats  # theirs, by Holm's rule


def differences(estimates: GroupEstimates, coefficients: int = 1) -> Differences:
    """Test two or more groups' estimates of one of so many coefficients.

    Where the groups as a whole agree, one stands out only if it is also apart from the others'
    tail. Heavy-tailed noise gives a few of very many groups tiny p-values, but leaves no gap.
    """
    level = LEVEL / coefficients
    median = float(np.median(estimates.values))
    overall = scatter(estimates, start=median)
    spread = None
    if overall.p_value < level and overall.ratio > LEAST_RATIO:
        spread = real_spread(estimates)

    places, scores = _furthest(estimates, median, level)
    remaining = len(estimates) - np.arange(len(places))
    adjusted = np.maximum.accumulate(remaining * 2 * special.ndtr(-scores))
    significant = int(np.count_nonzero(adjusted < level))
    standing_out = significant if spread else _count_apart(scores, significant, level)

    verdict: Verdict = "no_evidence"
    if spread or standing_out:
        verdict = "yes"
    elif overall.p_value < level or significant:
        verdict = "unclear"
    return Differences(
        verdict=verdict,
        p_value=min(1.0, coefficients * overall.p_value),
        ratio=overall.ratio,
        spread=spread,
        median=median,
        standing_out=places[:standing_out],
        adjusted_p_values=coefficients * adjusted[:standing_out],
    )


def _furthest(estimates: GroupEstimates, median: float, level: float) -> tuple[Integers, Floats]:
    """The places of the groups furthest from the median, in order, and the normal score of each.

    They are all that Holm's rule could reject, and then `TAIL_GROUPS` more.
    """
    count = len(estimates)
    if count < FEWEST_TO_STAND_OUT:
        return np.empty(0, dtype=np.int64), np.empty(0)
    median_variance = math.pi / 2 * np.median(estimates.errors) ** 2 / count
    t_values = (estimates.values - median) / np.sqrt(estimates.errors**2 + median_variance)
    squares = squared_normal_scores(t_values, estimates.freedom)

    candidates = int(np.count_nonzero(squares > special.chdtri(1, level)))
    kept = min(count, candidates + TAIL_GROUPS)
    places = np.argpartition(-squares, kept - 1)[:kept]
    places = places[np.argsort(-squares[places])]
    return places, np.sqrt(squares[places])


def _count_apart(scores: Floats, significant: int, level: float) -> int:
    """The most of the first `significant` groups that lie beyond the tail of those after them.

    That tail is allowed to be as heavy as an exponential's, whose scale is the mean excess of the
    next k scores over the last of them. The largest of k is then beyond x such scales with a chance
    of at most k (1 + x / k)^−k.
    """
    ranks = np.arange(min(significant, len(scores) - 2))
    anchors = np.minimum(ranks + TAIL_GROUPS, len(scores) - 1)
    sizes = anchors - ranks
    tail_sums = np.cumsum(scores[::-1])[::-1]  # from the smallest, so that a huge one is lost
    scales = (tail_sums[ranks + 1] - tail_sums[anchors]) / (sizes - 1) - scores[anchors]
    reaches = sizes * ((sizes / level) ** (1 / sizes) - 1)
    is_apart = scores[ranks] > scores[anchors] + reaches * scales
    return int(ranks[is_apart].max(initial=-1)) + 1
