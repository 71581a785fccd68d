"""How many observations are left to estimate the noise."""


def residual_degrees_of_freedom(observations: float, rank: int) -> float:
    """n − p, where p counts the intercept. Rounded, since a sum of weights may just miss p."""
    return round(observations - rank, 9)
