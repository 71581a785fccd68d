"""Compiled loops. Importing one loads numba, so callers import them only when the work repays it."""
