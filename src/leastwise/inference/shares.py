"""Each term's share of R²: what it adds, averaged over every order of adding the terms (its Shapley value)."""

import math

import numpy as np

from leastwise.core.arrays import Floats

EXACT_CELLS, EXACT_TERMS = 10_000_000, 15
SAMPLED_WORK, MOST_ORDERS = 2e7, 400


def shapley_shares(correlations: Floats, terms: list[list[int]], seed: int) -> tuple[Floats, bool]:
    """The target is the last column. Also returns whether the shares are exact, rather than from sampled orders."""
    lifted = correlations + 1e-13 * np.eye(len(correlations))
    widest_first = sorted(range(len(terms)), key=lambda term: -len(terms[term]))
    left = np.cumsum([len(terms[term]) for term in reversed(widest_first)], dtype=float)[::-1]
    if (
        len(terms) <= EXACT_TERMS
        and (2.0 ** np.arange(len(terms)) * left**2)[1:].sum() <= EXACT_CELLS
    ):
        shares = np.empty(len(terms))
        shares[widest_first] = _exact(lifted, [terms[term] for term in widest_first])
        return shares, True
    return _sampled(lifted, terms, np.random.default_rng(seed)), False


def _exact(correlations: Floats, terms: list[list[int]]) -> Floats:
    """Each term doubles the stack of matrices: one copy skips it, and one has it projected out."""
    order = [column for term in terms for column in term] + [len(correlations) - 1]
    stack = correlations[np.ix_(order, order)][None]
    for size in map(len, terms):
        own, mixed, rest = stack[:, :size, :size], stack[:, :size, size:], stack[:, size:, size:]
        solved = mixed / own if size == 1 else np.linalg.solve(own, mixed)
        stack = np.concatenate(
            [rest, rest - np.einsum("kij,kil->kjl", mixed, solved, optimize=size > 8)]
        )
    explained, count = 1 - stack[:, 0, 0], len(terms)
    members = np.arange(2**count)[:, None] >> np.arange(count) & 1
    sizes, weights = (
        members.sum(axis=1),
        np.array([1 / (count * math.comb(count - 1, k)) for k in range(count)] + [0.0]),
    )
    return (explained * weights[sizes - 1]) @ members - (explained * weights[sizes]) @ (1 - members)


def _sampled(correlations: Floats, terms: list[list[int]], random: np.random.Generator) -> Floats:
    """One Cholesky factor gives every step of an order. Each order is also run backwards, which halves the noise."""
    owners = np.empty(len(correlations) - 1, np.intp)
    for at, term in enumerate(terms):
        owners[term] = at
    shares, pairs = (
        np.zeros(len(terms)),
        int(np.clip(SAMPLED_WORK / len(correlations) ** 3, 2, MOST_ORDERS) // 2),
    )
    ranks = random.random((min(pairs, 32 if len(terms) > 24 else pairs), len(terms)))
    orders = np.argsort(np.vstack([ranks, -ranks])[:, owners], axis=1, kind="stable")
    for order in orders:
        with_target = np.append(order, len(order))
        factor = np.linalg.cholesky(correlations.take(with_target, 0).take(with_target, 1))
        shares += np.bincount(owners[order], factor[-1, :-1] ** 2, len(terms))
    return shares / len(orders)
