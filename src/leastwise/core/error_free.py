"""Error-free transformations: a rounded sum or product, and exactly what rounding took from it."""

from leastwise.core.arrays import Floats

# Multiplying by this cuts a 53-bit significand into two halves of 26 bits (Veltkamp).
SPLITTER = 2.0**27 + 1


def two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """a + b, and its rounding error (Knuth). Kernels compile this too, for floats and lanes."""
    total = a + b
    b_rounded = total - a
    a_rounded = total - b_rounded
    return total, (a - a_rounded) + (b - b_rounded)


def fast_two_sum(large: Floats, small: Floats) -> tuple[Floats, Floats]:
    """As `two_sum` in half the operations, given that |large| ≥ |small| (Dekker, 1971)."""
    total = large + small
    return total, small - (total - large)


def two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """a × b, and its rounding error (Dekker, 1971)."""
    product = a * b
    a_top, a_rest = _halves(a)
    b_top, b_rest = _halves(b)
    lost = ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest
    return product, lost


def _halves(a: Floats) -> tuple[Floats, Floats]:
    """Two numbers that sum to `a`, each short enough for products of them to be exact."""
    spread = a * SPLITTER
    top = spread - (spread - a)
    return top, a - top
