"""Fits on many features, corrected from the rows where the moments fall short.

`fit` makes the corrections, each from one read of the rows by `residual_products`. `corrected`
carries the result back into the moments, so that more rows can be added.
"""
