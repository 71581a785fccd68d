"""Derived columns: variables such as `lag(x, 2)` and `month(d)`, which no table stores.

`definitions` holds them as data, and `reader` supplies their values, so that to the rest of a fit
each is a plain column that is named by its text.
"""
