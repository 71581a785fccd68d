"""Folds: `splits` deals the rows, `time_folds` follows time, and `copies` finds rows not to part.

`fold_models` scores the fits that were made without a fold.
"""
