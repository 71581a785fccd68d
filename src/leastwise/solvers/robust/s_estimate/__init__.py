"""The S estimate: the fit whose residuals have the least bisquare scale (Rousseeuw and Yohai, 1984).

Up to half of the rows cannot move it, however far they lie in the target or the features.
"""
