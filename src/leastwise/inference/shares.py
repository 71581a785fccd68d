"""Each term's share of R²: what it adds, averaged over every order of adding the terms.

That is its Shapley value, also known as LMG (Lindeman, Merenda and Gold, 1980).
"""

import math
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats

EXACT_TERMS = 15  # each term doubles the number of subsets
EXACT_CELLS = 10_000_000  # in all the subsets' matrices together
SAMPLED_WORK = 2e7  # in multiplications, over all the sampled orders
MOST_ORDERS = 400
MANY_TERMS = 24  # past this, fewer orders are tried
MOST_PAIRS_OF_MANY = 32
LIFT = 1e-13  # on the diagonal, so that an exact fit can still be factorised


class Shares(NamedTuple):
    values: Floats
    is_exact: bool  # if not, they are from sampled orders


def shapley_shares(correlations: Floats, terms: list[list[int]], seed: int) -> Shares:
    """Each term lists its columns of the correlation matrix, whose last column is the target."""
    lifted = correlations + LIFT * np.eye(len(correlations))
    widest_first = sorted(range(len(terms)), key=lambda term: -len(terms[term]))
    ordered = [terms[term] for term in widest_first]
    if len(terms) > EXACT_TERMS or _exact_cells(ordered) > EXACT_CELLS:
        return Shares(_sampled(lifted, terms, np.random.default_rng(seed)), is_exact=False)
    shares = np.empty(len(terms))
    shares[widest_first] = _exact(lifted, ordered)
    return Shares(shares, is_exact=True)


def _exact_cells(terms: list[list[int]]) -> float:
    """After k terms there are 2ᵏ matrices, each over the columns that are left."""
    columns_left = np.cumsum([len(term) for term in reversed(terms)], dtype=float)[::-1]
    return float((2.0 ** np.arange(len(terms)) * columns_left**2)[1:].sum())


def _exact(correlations: Floats, terms: list[list[int]]) -> Floats:
    """Σ over subsets S without the term of |S|! (k − |S| − 1)! / k! times what it adds to S."""
    count = len(terms)
    explained = _explained_by_every_subset(correlations, terms)
    membership = np.arange(2**count)[:, None] >> np.arange(count) & 1
    sizes = membership.sum(axis=1)
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0.0])
    with_term = (explained * weights[sizes - 1]) @ membership
    without_term = (explained * weights[sizes]) @ (1 - membership)
    return with_term - without_term


def _explained_by_every_subset(correlations: Floats, terms: list[list[int]]) -> Floats:
    """R² of each subset, where bit k of its position says whether it has term k.

    Each term doubles a stack of matrices: one copy skips the term, and one has it projected out.
    """
    order = [column for term in terms for column in term] + [len(correlations) - 1]
    stack = correlations[np.ix_(order, order)][None]
    for size in map(len, terms):
        own = stack[:, :size, :size]
        mixed = stack[:, :size, size:]
        rest = stack[:, size:, size:]
        solved = mixed / own if size == 1 else np.linalg.solve(own, mixed)
        projected = np.einsum("kij,kil->kjl", mixed, solved, optimize=size > 8)
        stack = np.concatenate([rest, rest - projected])
    return 1 - stack[:, 0, 0]


def _sampled(correlations: Floats, terms: list[list[int]], random: np.random.Generator) -> Floats:
    """The mean over random orders, each also run backwards, which halves the noise."""
    owners = np.empty(len(correlations) - 1, np.intp)
    for position, term in enumerate(terms):
        owners[term] = position
    pairs = int(np.clip(SAMPLED_WORK / len(correlations) ** 3, 2, MOST_ORDERS) // 2)
    if len(terms) > MANY_TERMS:
        pairs = min(pairs, MOST_PAIRS_OF_MANY)
    ranks = random.random((pairs, len(terms)))
    orders = np.argsort(np.vstack([ranks, -ranks])[:, owners], axis=1, kind="stable")
    shares = np.zeros(len(terms))
    for order in orders:
        with_target = np.append(order, len(order))
        factor = np.linalg.cholesky(correlations.take(with_target, 0).take(with_target, 1))
        gains = factor[-1, :-1] ** 2  # what each column adds to those before it
        shares += np.bincount(owners[order], gains, len(terms))
    return shares / len(orders)
