"""The S estimate: the fit with the least bisquare scale of residuals (Rousseeuw and Yohai, 1984).

Up to half of the rows cannot move it, however far they lie in the target or the features.
"""
