"""Least squares by the normal equations, as an expert in a hurry writes it in NumPy."""

import numpy as np
from scipy import sparse

NUMPY = "NumPy by hand"
BLOCK_ROWS = 4_096  # few enough to stay in the cache, which spares a centred copy of the table


def centred_blocks(X, y, means):
    for start in range(0, len(y), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        yield X[rows] - means, y[rows]


def column_means(X):
    return np.ones(len(X)) @ X / len(X)  # BLAS is faster at this than `mean`


def cross_products(X, y, means):
    """XᵀX and Xᵀy, with X centred."""
    gram = 0
    with_target = 0
    for block, targets in centred_blocks(X, y, means):
        gram += block.T @ block
        with_target += targets @ block
    return gram, with_target


def errors_by_hand(X, y, hc3=False):
    """The slopes' standard errors, classical or HC3."""
    means = column_means(X)
    y = y - y.mean()
    gram, with_target = cross_products(X, y, means)
    inverse = np.linalg.inv(gram)
    slopes = inverse @ with_target
    if not hc3:
        variance = (y @ y - with_target @ slopes) / (len(y) - len(slopes) - 1)
        return np.sqrt(variance * np.diag(inverse))
    variances = 0
    for block, targets in centred_blocks(X, y, means):
        influence = block @ inverse
        leverage = 1 / len(y) + np.einsum("ij,ij->i", influence, block)
        left_out_residuals = (targets - block @ slopes) / (1 - leverage)
        variances += left_out_residuals**2 @ influence**2
    return np.sqrt(variances)


def clustered_errors_by_hand(X, y, clusters):
    """The slopes' standard errors, as fixest gives them. The clusters are numbered from zero."""
    rows, columns = X.shape
    count = clusters.max() + 1
    means = column_means(X)
    y = y - y.mean()
    gram, with_target = cross_products(X, y, means)
    inverse = np.linalg.inv(gram)
    slopes = inverse @ with_target
    residuals = y - X @ slopes + means @ slopes
    by_cluster = sparse.csc_array((residuals, clusters, np.arange(rows + 1)), shape=(count, rows))
    scores = by_cluster @ X - np.outer(np.bincount(clusters, residuals), means)
    correction = count / (count - 1) * (rows - 1) / (rows - columns - 1)
    return np.sqrt(correction * np.square(scores @ inverse).sum(axis=0))


def shortest_slopes_by_hand(X, y):
    """The solution of least norm, where columns are exactly redundant."""
    gram, with_target = cross_products(X, y, column_means(X))
    return np.linalg.pinv(gram, rcond=1e-10, hermitian=True) @ with_target
