"""The normal equations of many features, factorised in float64 and never inverted.

`factorisation.py` judges a fit by the inverse of the Cholesky factor, which takes as long to find
as the factor itself. A few random vectors tell as much.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from leastwise.core.arrays import Floats, Mask
from leastwise.core.devices.decompositions import cholesky_on, device_for
from leastwise.core.factorisation import NOISE_MARGIN, gram_matrix, may_vary
from leastwise.core.moments import DenseMoments

# The mean of so many squared normal values is below half its expectation once in 3,000 times.
PROBES = 64
PROBE_MARGIN = 2.0


@dataclass(frozen=True, slots=True)
class Cholesky:
    """The factor of some features' cross-products, none of which is near to being redundant."""

    lower: Floats
    kept: Mask  # the features that are not constant
    # How far arithmetic may have moved what remains of each feature after those before it, as a
    # share of that remainder's sum of squares.
    relative_error: Floats

    @classmethod
    def of(cls, moments: DenseMoments, count: int, ridge: float) -> "Cholesky | None":
        """For the first `count` columns. None if their rank is in doubt."""
        error = moments.error[:count]
        noise = moments.noise[:count]
        kept = may_vary(moments, ridge, error, noise)
        lower = _lower_factor(gram_matrix(moments, ridge, kept))
        if lower is None:
            return None
        error = error * kept
        noise = NOISE_MARGIN * noise * kept
        relative_error = _carried(lower, error)
        is_above_noise = (noise * relative_error.max() <= error).all()  # which saves a solve
        if not (is_above_noise or _carried(lower, noise).max() < 1):
            return None
        return cls(lower=lower, kept=kept, relative_error=relative_error)

    def solve(self, products: Floats) -> Floats:
        """The slopes for each column of products with the features. A constant's are zero."""
        halfway = blas.dtrsm(1.0, self.lower, products * self.kept[:, None], lower=True)
        return np.asarray(blas.dtrsm(1.0, self.lower, halfway, lower=True, trans_a=True))


def _lower_factor(gram: Floats) -> Floats | None:
    if device := device_for(gram):
        return cholesky_on(device, gram)
    lower, failed = lapack.dpotrf(gram.T, lower=True, clean=False, overwrite_a=True)
    return None if failed else lower


def _carried(lower: Floats, variances: Floats) -> Floats:
    """A generous estimate of the diagonal of L⁻¹ diag(variances) L⁻ᵀ."""
    normal = np.random.default_rng(0).standard_normal((PROBES, len(lower)))
    solved = blas.dtrsm(1.0, lower, (normal * np.sqrt(variances)).T, lower=True, overwrite_b=True)
    return PROBE_MARGIN * np.einsum("ij,ij->i", solved, solved) / PROBES
