"""Compiled loops. Importing one loads numba, so callers do that only when the work repays it."""
