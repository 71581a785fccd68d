"""Absorbed effects, by Frisch, Waugh and Lovell: the fit sees rows with the effects taken out.

`panel` finds the levels and drops the singletons. `solving` finds every column's effects, from the
group sums of `sums`. `removal` takes them out of each block as it is encoded.
"""
