"""The arithmetic of a hypothesis: sums of multiples of coefficients, held exactly."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Linear:
    """Σ multiple · coefficient + constant. Fractions keep 0.1 + 0.2 − 0.3 at exactly zero."""

    multiples: dict[int, Fraction]  # by the coefficient's position
    constant: Fraction = Fraction(0)
    has_name: bool = False  # False for a plain number

    def times(self, number: Fraction) -> "Linear":
        multiples = {at: multiple * number for at, multiple in self.multiples.items()}
        return Linear(multiples, self.constant * number, self.has_name)

    def plus(self, other: "Linear") -> "Linear":
        multiples = self.multiples.copy()
        for at, multiple in other.multiples.items():
            multiples[at] = multiples.get(at, 0) + multiple
        return Linear(multiples, self.constant + other.constant, self.has_name or other.has_name)

    def minus(self, other: "Linear") -> "Linear":
        return self.plus(other.times(Fraction(-1)))


BASELINE = Linear({}, has_name=True)


def coefficient(position: int) -> Linear:
    """The intercept is at 0, and the slopes follow."""
    return Linear({position: Fraction(1)}, has_name=True)
