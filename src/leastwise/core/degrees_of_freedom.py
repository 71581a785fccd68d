"""How many observations are left to estimate the noise."""

FULL_LEVERAGE = 1 - 1e-8  # past this, a row has a coefficient to itself, and its residual is zero
FREEDOM_DECIMALS = 9  # degrees of freedom are rounded, since a sum of weights may just miss p


def residual_degrees_of_freedom(observations: float, rank: int) -> float:
    """n − p, where p counts the intercept."""
    return round(observations - rank, FREEDOM_DECIMALS)
