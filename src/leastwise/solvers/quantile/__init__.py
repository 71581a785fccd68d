"""Quantile regression, to the exact optimum of its linear programme.

==============  =========================================================================
fit             the way in: from rows to a `Solution`, in as many passes as it takes
penalised       the same with an L1 penalty, on any number of columns
level           a shortcut for a fit with no features
start           where to start without an earlier fit
problem         the rows and the quantile that are to be fitted
coordinates     the columns that the solver works on
programme       the linear programme of some rows in memory, and a point in it
fingerprints    a hash of each row, which finds copies and breaks ties
sides           one read of some rows, for their residuals and their sums on each side
draws           a sample of bounded size, mostly of the rows near a fit
moves           how far the optimum may yet move, which says what is near
reduction       a small programme that agrees with that of many rows near a point
optimum         a programme's optimum, by the next three
interior_point  quickly to near the optimum
basis           the rows that a vertex passes through
simplex         from a vertex to the optimum, and the proof that it is one
==============  =========================================================================
"""
