"""Absorbed effects: the least-squares fit of several columns on the levels of some factors.

===================  =======================================================================
factors              each row's level of each factor, and its weight
groups, whole_rows   a block's group sums, and the taking of effects out of a block
singletons           the rows that an effect of their own fits exactly
linkage              which levels are connected, and so how many effects can be estimated
effects              from group sums to effects, and their normalisation
reduced              the system that is left once the largest factor is taken out
cross_table          that system for few levels, solved directly with NumPy
sorted_rows          that system for many, as compiled sweeps over the rows
conjugate_gradients  the iteration, and when it stops
preconditioners      what speeds it: the levels' weights, then the factors of `elimination`
===================  =======================================================================

Sums and effects are arrays of levels × columns, one for each factor.
"""
