"""Loops that serve every factor while a row is at hand. The target is a row's last column."""

from numpy import uint64

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel

# So many rows, and the levels that they reach, stay in the nearest cache from column to column.
TILE = 256


@kernel
def add_shifted_rows(
    sums: tuple[Floats, ...],
    squares: Floats,
    features: Floats,
    target: Floats,
    origin: Floats,
    codes: tuple[Integers, ...],
    weights: Floats | None,
) -> None:
    """Add weight * (x − origin) to each factor's sums[code], and its square to the squares."""
    last = features.shape[1]
    for start in range(0, len(target), TILE):
        for column in range(last + 1):
            shift = origin[column]
            of_tile = 0.0
            for row in range(uint64(start), uint64(min(start + TILE, len(target)))):
                value = (features[row, column] if column < last else target[row]) - shift
                weighted = value if weights is None else value * weights[row]
                of_tile += weighted * value
                for factor in range(len(codes)):
                    sums[factor][codes[factor][row], column] += weighted
            squares[column] += of_tile


@kernel
def write_remainders(
    remainders: Floats,
    features: Floats,
    target: Floats,
    origin: Floats,
    codes: tuple[Integers, ...],
    effects: tuple[Floats, ...],
    means: Floats,
) -> None:
    """remainders[column, row] = x − origin − Σ effects[code] + mean, in that order."""
    last = features.shape[1]
    for start in range(0, len(target), TILE):
        for column in range(last + 1):
            shift = origin[column]
            mean = means[column]
            for row in range(uint64(start), uint64(min(start + TILE, len(target)))):
                value = (features[row, column] if column < last else target[row]) - shift
                for factor in range(len(codes)):
                    value -= effects[factor][codes[factor][row], column]
                remainders[column, row] = value + mean
