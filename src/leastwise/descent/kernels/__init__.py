"""Descent's compiled inner loops.

Both update kernels take a table of `constants`, which has a column for each feature and the rows
named here. Compiled code has these numbers built in, so delete its cache after changing them.
"""

CENTRE = 0  # a scaled feature is (x − centre) · factor
FACTOR = 1
DECAY = 2  # the ridge penalty on the feature's weight

ROW_OVERHEAD_CELLS = 16  # what a row costs beyond its own cells
