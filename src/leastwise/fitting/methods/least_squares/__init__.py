"""Least squares, with or without a penalty. Start at `method.py`."""
