"""M-estimates: fits that minimise a loss of each residual in units of a scale.

============  ===========================================================================
fit           the way in for Huber's loss
mm            the way in for MM, from the high-breakdown start that `s_estimate` finds
concomitant   the way in for Huber's loss as scikit-learn has it
basis         the coordinates that the solver works in
stretches     the rows in those coordinates, a few thousand at a time
objective     what is minimised at one scale; `curvature` saves work on wide rows
newton        its minimum
scales        rules that measure the scale of a fit's residuals
scale_search  the scale that such a rule gives back
rounding      how small a residual or a scale can be
tall          Huber's fit of many rows, of which `sides` sums most into `settled`
============  ===========================================================================
"""
