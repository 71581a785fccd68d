"""Covariances, tests, shares of R² and conformal quantiles, from moments and blocks of rows."""
