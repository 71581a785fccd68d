"""Huber, MM and quantile regression, which start from least squares and then read the rows."""
