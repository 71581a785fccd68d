"""How many observations are left to estimate the noise."""

FULL_LEVERAGE = 1 - 1e-8  # past this, a row has a coefficient to itself, and its residual is zero


def residual_degrees_of_freedom(observations: float, rank: int) -> float:
    """n − p, where p counts the intercept. Rounded, since a sum of weights may just miss p."""
    return round(observations - rank, 9)
