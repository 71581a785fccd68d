"""Absorbed effects: the least-squares fit of several columns on the levels of some factors.

=============  ==========================================================================
factors        each row's level of each factor, and its weight
groups         a block's group sums, and the taking of effects out of a block
effects        from group sums to effects, and their normalisation
singletons     the rows that an effect of their own fits exactly
linkage        which levels are connected, and so how many effects can be estimated
=============  ==========================================================================

Sums and effects are arrays of levels × columns, one for each factor.
"""
