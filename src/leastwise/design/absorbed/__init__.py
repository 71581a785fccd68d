"""Absorbed effects, by Frisch, Waugh and Lovell: the fit sees rows with the effects taken out.

`panel` finds the levels and drops the singletons. `solving` finds every column's effects, from the
group sums of `sums`. `removal` takes them out of each block as it is encoded.

`panel_rows` gathers whole units in memory, and `within` takes their own effects out of them.
`fixed_effects` is what a fit keeps, and `settling` makes that ready to be shown and saved.
"""
