"""Solvers: from moments, or from rows too wide for them, to a `Solution`.

=============  ==========================================================================
direct         least squares and ridge, by factorising a cross-product matrix
refinement     the same on many features, corrected from the rows
wide           the same for dense rows that are fewer than their columns
iterative      the same for sparse or very many wide rows, by conjugate gradients
spectral       ridge at every strength, from one eigendecomposition
ridge_path     the same for many targets, in the columns' own units
leave_one_out  the errors of those fits, each row left out in turn
coordinate     lasso, elastic net and non-negative slopes, on a correlation matrix
screening      the same for wide rows, on a few likely columns at a time
trimmed        least trimmed squares, on rows: a fit that outliers cannot move
quantile       quantile regression, on rows: the exact optimum of a linear programme
robust         Huber's and other M-estimates, on rows, by Newton's steps
absorption     the effects of absorbed factors, from their group sums
stacks         least squares for every group
windows        least squares for every window of a sorted table
=============  ==========================================================================

`choice` picks among `direct`, `wide` and `iterative`. `paths` leads to `spectral`, `coordinate` and
`screening`.
"""
