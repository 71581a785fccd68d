"""Box-Cox's lambda by maximum likelihood, from a bounded sample of the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sampling import in_sample
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter, table_positions, training_rows
from leastwise.design.terms import Factor, Step
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

SAMPLE_ROWS = 200_000  # ample for one parameter, and it bounds the memory that a large table takes
MAX_LAMBDA = 5.0  # the search runs from minus this to this, or over less

# The search takes the variance of exp(λ (log x − mean)), so that exponent is kept from overflowing.
MAX_EXPONENT = 100
# Were λ log x far below zero, every value would round to −1 / λ, and the column would be lost.
MIN_EXPONENT = -15
TINY_LOG = 1e-9  # stands in for the largest logarithm of a sign that no value has


def with_lambdas(
    encoding: Encoding, scan: Scan, row_filter: RowFilter, training: tuple[bool, ...]
) -> Encoding:
    """The encoding, with an estimate for each lambda that the formula left open."""
    lambdas: dict[Factor, float] = {}  # by what Box-Cox is applied to

    def lambda_for(inner: Factor) -> float:
        if inner not in lambdas:
            logs_only = replace(encoding, target=inner.then(Step("log")), terms=())
            sampler = _LogSampler(encoding=logs_only, row_filter=row_filter, training=training)
            sample = scan.reduce(sampler, _LogSample.merge).thinned()
            lambdas[inner] = _most_likely_lambda(sample.logs, sample.weights)
        return lambdas[inner]

    def completed(factor: Factor) -> Factor:
        so_far = Factor(factor.column)
        for step in factor.steps:
            if isinstance(step.operand, Factor):
                step = replace(step, operand=completed(step.operand))
            if step.fitted:
                step = replace(step, argument=lambda_for(so_far))
            so_far = so_far.then(step)
        return so_far

    terms = tuple(tuple(map(completed, term)) for term in encoding.terms)
    return replace(encoding, target=completed(encoding.target), terms=terms)


def _most_likely_lambda(logs: Floats, weights: Floats) -> float:
    """The lambda under which the transformed values are likeliest to be normal.

    With the values divided by their geometric mean, the Jacobian drops out of the likelihood, and
    the likeliest lambda is the one that leaves the least variance (Box and Cox, 1964).
    """
    from scipy.optimize import minimize_scalar

    if len(logs) == 0 or np.ptp(logs) == 0:
        return 1.0
    centred = logs - np.average(logs, weights=weights)

    def variance(power: float) -> float:
        transformed = np.expm1(power * centred) / power if power else logs
        deviations = transformed - np.average(transformed, weights=weights)
        return float(np.average(deviations**2, weights=weights))

    reach = min(MAX_LAMBDA, MAX_EXPONENT / np.abs(centred).max())
    lowest = max(-reach, MIN_EXPONENT / max(logs.max(), TINY_LOG))
    highest = min(reach, MIN_EXPONENT / min(logs.min(), -TINY_LOG))
    best = minimize_scalar(variance, bounds=(lowest, highest), options={"xatol": 1e-10})
    return float(best.x)


@dataclass(frozen=True, slots=True)
class _LogSample:
    """The logarithms of a factor's values in some training rows."""

    logs: Floats
    weights: Floats
    positions: Integers  # in the table
    table_rows: int  # read so far

    def merge(self, other: "_LogSample") -> "_LogSample":
        joined = _LogSample(
            logs=np.concatenate([self.logs, other.logs]),
            weights=np.concatenate([self.weights, other.weights]),
            positions=np.concatenate([self.positions, other.positions]),
            table_rows=max(self.table_rows, other.table_rows),
        )
        return joined.thinned()

    def thinned(self) -> "_LogSample":
        kept = in_sample(self.positions, SAMPLE_ROWS, self.table_rows)
        return replace(
            self, logs=self.logs[kept], weights=self.weights[kept], positions=self.positions[kept]
        )


@dataclass(frozen=True, slots=True)
class _LogSampler:
    encoding: Encoding  # whose target is the logarithm of the values
    row_filter: RowFilter
    training: tuple[bool, ...]  # for each fold, whether it trains

    def __call__(self, chunk: Chunk) -> _LogSample:
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        block = self.encoding.encode(chunk, self.row_filter.reader, rows)
        return _LogSample(
            logs=block.targets[:, 0],
            weights=np.ones(len(block)) if weights is None else weights,
            positions=table_positions(chunk, rows),
            table_rows=chunk.first + chunk.count,
        )
