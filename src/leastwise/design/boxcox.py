"""Box-Cox's lambda by maximum likelihood, from a bounded sample of the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.sampling import in_sample
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter, training_rows
from leastwise.design.terms import Factor, Step
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

SAMPLE_ROWS = 200_000
LIMIT = 5.0


@dataclass(frozen=True, slots=True)
class _LogSampler:
    encoding: Encoding  # whose target is the logarithm of the values
    row_filter: RowFilter
    training: tuple[bool, ...]

    def __call__(self, chunk: Chunk) -> tuple[int, Floats]:
        """The rows so far, and a table of position, logarithm and weight."""
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        logs = self.encoding.encode(chunk, self.row_filter.reader, rows).targets[:, 0]
        positions = chunk.first + (np.arange(chunk.count) if rows is None else rows)
        return chunk.first + chunk.count, np.column_stack(
            [positions, logs, np.ones(len(logs)) if weights is None else weights]
        )


def _merge(first: tuple[int, Floats], second: tuple[int, Floats]) -> tuple[int, Floats]:
    total, table = max(first[0], second[0]), np.vstack([first[1], second[1]])
    return total, table[in_sample(table[:, 0].astype(np.int64), SAMPLE_ROWS, total)]


def with_lambdas(
    encoding: Encoding, scan: Scan, row_filter: RowFilter, training: tuple[bool, ...]
) -> Encoding:
    """The encoding with each lambda that was left open filled in."""
    known: dict[Factor, Step] = {}

    def completed(factor: Factor) -> Factor:
        done = Factor(factor.column)
        for step in factor.steps:
            if step.fitted and done not in known:
                logs = replace(encoding, target=done.then(Step("log")), terms=())
                sample = scan.reduce(_LogSampler(logs, row_filter, training), _merge)
                _, table = _merge(sample, (0, sample[1][:0]))
                known[done] = replace(step, argument=_most_likely(table[:, 1], table[:, 2]))
            done = done.then(known[done] if step.fitted else step)
        return done

    terms = tuple(tuple(map(completed, term)) for term in encoding.terms)
    return replace(encoding, target=completed(encoding.target), terms=terms)


def _most_likely(logs: Floats, weights: Floats) -> float:
    """With the values divided by their geometric mean, the likeliest lambda leaves the least variance."""
    from scipy.optimize import minimize_scalar

    if not len(logs) or not np.ptp(logs):
        return 1.0
    mean = np.average(logs, weights=weights)

    def variance(power: float) -> float:
        transformed = np.expm1(power * (logs - mean)) / power if power else logs
        return float(
            np.average(
                (transformed - np.average(transformed, weights=weights)) ** 2, weights=weights
            )
        )

    # Far enough below zero, every value would round to -1 / lambda, and the column would be lost.
    reach = min(LIMIT, 100 / np.abs(logs - mean).max())
    bounds = max(-reach, -15 / max(logs.max(), 1e-9)), min(reach, 15 / max(-logs.min(), 1e-9))
    return float(minimize_scalar(variance, bounds=bounds, options={"xatol": 1e-10}).x)
