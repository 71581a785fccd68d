"""Least squares by the normal equations, as an expert in a hurry writes it in NumPy."""

import numpy as np

NUMPY = "NumPy by hand"


def errors_by_hand(X, y, hc3=False):
    """The slopes' standard errors, classical or HC3."""
    centred = X - X.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred)
    residuals = y - y.mean() - centred @ (inverse @ (y @ centred))
    if not hc3:
        variance = residuals @ residuals / (len(y) - X.shape[1] - 1)
        return np.sqrt(variance * np.diag(inverse))
    influence = centred @ inverse
    leverage = 1 / len(y) + np.einsum("ij,ij->i", influence, centred)
    influence *= (residuals / (1 - leverage))[:, None]
    return np.sqrt(np.einsum("ij,ij->j", influence, influence))


def shortest_slopes_by_hand(X, y):
    """The solution of least norm, where columns are exactly redundant."""
    centred = X - X.mean(axis=0)
    return np.linalg.pinv(centred.T @ centred, rcond=1e-10, hermitian=True) @ (y @ centred)
