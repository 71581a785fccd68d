"""M-estimates: fits that minimise a loss of each residual in units of a scale.

`fit.py` is the way in. It reads the rows in the coordinates of `basis.py`, as the stretches of
`stretches.py`. `newton.py` minimises the `objective.py` at one scale, and `scale_search.py` finds
the scale that one of the rules in `scales.py` gives back.
"""
